"""What users call from Python: training, searches and estimators."""
