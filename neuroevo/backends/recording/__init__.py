"""A step's tensor ops, recorded once and grouped into a few loops that a backend compiles."""
