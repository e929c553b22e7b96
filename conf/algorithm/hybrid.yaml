name: hybrid
population: 16
elites: 0.75 # a count, or a share below 1; children replace the rest
rank_by: validation # where there are such rows; or training

learners: null # how many of the best backpropagate; null is all
optimizer: adam # momentum
steps: 10 # per generation
rows_per_step: 128 # null is all
learning_rate: 0.01
learning_rate_spread: 3.0 # individuals start within this factor, and evolve; 1 fixes the rate
half_life: null # generations in which the learning rate halves
momentum: 0.9
weight_decay: 0.1
weight_decay_spread: 10.0
input_share: 1.0 # the chance that an individual starts with an input in use
input_flips: 0.0 # the chance that a child takes up or drops an input

# As in the GA. With both rates at 0, a child starts with its parent's weights.
selection: truncation
tournament: 4
breeders: 0.25
crossover: blend
crossover_rate: 0.0
crossover_spread: null
mutation: multiscale
mutation_rate: 0.0
mutation_step: null
start_range: [-1.0, 1.0] # divided by the root of each unit's number of inputs
bounds: null
