"""A network's shape, and the trained model with its scaling."""
