"""Compares the speed of neuroevo with other evolution libraries."""
