"""Dynamic systems."""

PUBLISHED = ["accuracy --data {data}"]
