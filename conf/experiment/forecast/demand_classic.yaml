# @package _global_
# The classic recipe: a sigmoid network per product, from a genetic algorithm alone.
recipe: classic
classical: false
