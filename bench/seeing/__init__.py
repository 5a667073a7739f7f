"""The benchmark of the vision encoder."""
