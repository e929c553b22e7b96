"""Speed measurement on generated workloads."""
