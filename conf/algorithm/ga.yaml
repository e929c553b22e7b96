name: ga
population: 256
children: null # null breeds as many as the next generation needs
selection: tournament # truncation, roulette, rank, universal
tournament: 16
breeders: 0.1 # for truncation: a count, or a share below 1
crossover: blend # one_point, two_point, uniform, simulated_binary
crossover_rate: 1.0
crossover_spread: null # blend's α or simulated_binary's η; null takes the crossover's default
mutation: multiscale # gaussian, creep, proportional, reset
mutation_rate: 0.03 # per gene
mutation_step: null # null takes the mutation's default
replacement: elitist # plus, children
elites: 1 # a count, or a share below 1
adaptive: false # true lets each individual evolve its own mutation_step
islands: 1 # the population splits evenly, and the counts above are then per island
migrants: 1 # from each island to the next
migration_interval: 20 # generations
start_range: [-1.0, 1.0]
bounds: null
