# @package _global_
defaults:
  - override /algorithm: cmaes

problem:
  name: system
  target: null # the output, or several: [a,b]
  inputs: null # null takes all other columns of numbers; [] is none
  time: null # null finds the time column
  validation: 0 # with 0, each member leaves out an eighth of the training rows
  test: 0
  split_column: null # a column that says train, validation or test, in place of the shares
  warm_up: null # rows of outputs that a free run starts from; null is 50, or a fifth of the rows
  order: null # states per output; null chooses from 2 to 6
  members: 16 # networks whose median is the model

network:
  activation: relu

algorithm:
  population: 16 # of each member

stop:
  generations: 2000
