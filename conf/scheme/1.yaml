# @package algorithm
# Breed from the whole population, and keep nobody.
selection: tournament
tournament: 2
elites: 0
