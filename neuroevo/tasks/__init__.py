"""What a population is scored on."""
