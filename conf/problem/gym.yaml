# @package _global_
defaults:
  - override /algorithm: cmaes

problem:
  name: gym
  env: null # such as CartPole-v1
  options: {} # go to gymnasium.make, as in +problem.options.g=9.81
  episodes: 2 # that score a generation, drawn anew for each
  test_episodes: 50 # that score the result
  steps: null # the longest episode; null is the environment's own limit, or 1000

stop:
  generations: 100 # its steps run in Python, one at a time
