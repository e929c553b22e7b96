"""Selection, crossover, mutation and replacement as tensor ops. None reads a value on the host."""
