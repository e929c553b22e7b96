"""Files in, rows to train on out."""
