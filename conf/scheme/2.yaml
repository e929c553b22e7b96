# @package algorithm
# Only the best tenth breed, and they also pass to the next generation.
selection: truncation
breeders: 0.1
elites: 0.1
