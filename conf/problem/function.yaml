# @package _global_
defaults:
  - override /algorithm: ga_momentum

problem:
  name: function
  function: null # a dotted name, such as mine.rastrigin for a function in mine.py
  genes: null
  options: {} # go to the function by name, as in +problem.options.scale=2
  noisy: false # true chooses and scores the result on new calls
  validation: null # the dotted name of a function that chooses the result
  repeats: 64 # calls that score a noisy result
