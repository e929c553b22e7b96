"""Fronts and archives."""

PUBLISHED = [
    *("fronts quality", "fronts speed", "fronts memory"),
    *("archives quality", "archives speed"),
]
