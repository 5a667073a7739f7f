"""The tiny checkpoints of the numeric tests."""
