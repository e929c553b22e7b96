# @package algorithm
# Clone the best tenth, and breed the rest from the whole population.
selection: tournament
tournament: 2
elites: 0.1
