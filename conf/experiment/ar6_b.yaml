# @package _global_
defaults:
  - ar6_a

network:
  hidden: [2, 2, 2]
algorithm:
  population: 500
