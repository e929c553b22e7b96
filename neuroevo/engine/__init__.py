"""The loop: generations, stopping, history and checkpoints."""
