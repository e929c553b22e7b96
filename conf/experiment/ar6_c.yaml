# @package _global_
defaults:
  - ar6_a

network:
  hidden: [3]
algorithm:
  population: 100
