# @package _global_
# Identify an AR(6) signal with a linear network. Choose who breeds with scheme=1, 2 or 3.
defaults:
  - override /problem: ar
  - override /scheme: "1"

scaling: none
network:
  hidden: [3, 3]
algorithm:
  population: 200
  crossover: two_point
  crossover_rate: 0.9
  mutation: reset
  mutation_rate: 0.1
stop:
  generations: 2000
