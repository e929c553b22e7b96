name: cmaes
population: 32
separable: false # true learns no correlations, and suits thousands of weights
step: 0.1 # the first standard deviation
start_range: [-0.5, 0.5] # the best of generation 0 is the first mean
bounds: null
