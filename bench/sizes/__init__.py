"""The parts of bench/limits."""
