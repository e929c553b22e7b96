# @package _global_
defaults:
  - override /algorithm: cmaes_separable

problem:
  name: simulator
  # A dotted name, such as mine.Heater, or cartpole, acrobot, mountain_car, pendulum, swingup,
  # swingup_hard, lost_sales or perishable.
  simulator: null
  options: {} # go to its class by name, as in +problem.options.leak=0.2
  episodes: 32 # that score a generation, drawn anew for each
  test_episodes: null # that score the result; null is 256 times as many
  memory: 0 # outputs that are fed back as inputs
  validation: null # another simulator, which chooses the result

algorithm:
  population: 64
