"""Large networks."""

PUBLISHED = ["speed", "digits"]
