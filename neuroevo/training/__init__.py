"""From arrays in the user's units to a trained model, and how good it is."""
