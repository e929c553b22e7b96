name: pgpe
population: 128 # even
step: 0.1 # the first standard deviation
learning_rate: 0.2 # of the mean, in steps; it is scaled down where genes outnumber samples
momentum: 0.9
step_learning_rate: 0.1
start_range: [-0.5, 0.5] # the best of generation 0 is the first mean
bounds: null
