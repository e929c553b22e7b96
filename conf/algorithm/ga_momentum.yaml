# The default for a function.
defaults:
  - ga
  - _self_

momentum: 0.8
