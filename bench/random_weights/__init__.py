"""GGUF files of random weights, for timing engines on the shapes of real models."""
