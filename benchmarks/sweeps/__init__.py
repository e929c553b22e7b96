"""Whole sweeps."""

PUBLISHED = []
