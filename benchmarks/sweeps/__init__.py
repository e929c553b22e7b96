"""Whole sweeps."""

PUBLISHED = [f"{name} {{data}}/pharmacy/salesweekly.csv" for name in ("jobs", "outside")]
