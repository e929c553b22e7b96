"""Results for people: scores beside baselines, tables, plots and pages."""
