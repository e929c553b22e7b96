# @package _global_
# The classic recipe for forecasting sales: sigmoid units, roulette, two-point crossover and MSE.
defaults:
  - override /problem: series

loss: mse
start: random
scaling: range
network:
  activation: sigmoid
  output: sigmoid
algorithm:
  selection: roulette
  crossover: two_point
  crossover_rate: 0.9
  mutation: proportional
  mutation_rate: 0.1
