"""Search algorithms, one per file. Each is a named tuple of settings with pure methods."""
