"""Policies in simulators."""

PUBLISHED = ["speed --seconds 0.2", "policies control", "policies lost-sales"]
