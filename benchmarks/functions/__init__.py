"""Functions with one loss."""

PUBLISHED = ["speed", "evaluations"]
