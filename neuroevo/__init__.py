"""Batched neuroevolution."""
