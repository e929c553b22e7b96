# The default for a simulator.
defaults:
  - cmaes
  - _self_

separable: true
