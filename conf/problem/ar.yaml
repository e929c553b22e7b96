# @package _global_
problem:
  name: ar
  coefficients: [0.51, 0.05, -0.34, -0.01, 0.01, 0.01]
  initial: [-1.0, 3.0, 6.0, -1.0, -4.0, -3.0]
  points: 100
  noise: 1.0
  seed: 0 # of the signal
  lags: 6
  validation: 0.0
  test: 0.0

start: random
network:
  activation: identity # a linear network has coefficients to compare with the true ones
