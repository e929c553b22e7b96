"""Large networks."""

PUBLISHED = ["speed"]
