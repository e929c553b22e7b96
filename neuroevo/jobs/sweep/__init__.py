"""Many jobs as a few packs, and what they found."""
