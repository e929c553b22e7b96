"""Dynamic systems."""

PUBLISHED = []
