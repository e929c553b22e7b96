"""From forecasts and stock to orders: a rule, a simulator of the shelf, and their evolution."""
