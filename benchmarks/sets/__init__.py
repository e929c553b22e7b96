"""Fronts and archives."""

PUBLISHED = []
