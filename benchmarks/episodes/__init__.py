"""Policies in simulators."""

PUBLISHED = ["speed --seconds 0.2"]
