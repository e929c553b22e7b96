"""Functions with one loss."""

PUBLISHED = ["speed", "evaluations", "bbob targets", "bbob speed", "bbob kinds", "choices"]
