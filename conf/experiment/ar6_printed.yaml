# @package _global_
# The first coefficient as it was printed. The signal then grows to about 10⁶⁷, past float32.
defaults:
  - ar6_a

dtype: float64
problem:
  coefficients: [5.10, 0.05, -0.34, -0.01, 0.01, 0.01]
