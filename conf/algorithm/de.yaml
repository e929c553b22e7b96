name: de
population: 64
strategy: current_to_best # best, random
weight: 0.7 # of the difference between two individuals
weight_dither: 0.2 # each generation's weight is within this of `weight`
crossover_rate: 0.9 # per gene
start_range: [-1.0, 1.0]
bounds: null
