"""The cases and the stopwatch of bench/grammar."""
