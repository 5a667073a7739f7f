"""llama.cpp's programs print from a thread that they do not wait for, so on a busy machine their last lines can be lost."""

import re

ATTEMPTS = 20


def await_output(program, arguments, pattern):
    """Runs the program until its stdout, or else its stderr, matches the pattern. Returns the first group."""
    for _ in range(ATTEMPTS):
        result = program(*arguments)
        if found := re.search(pattern, result.stdout) or re.search(pattern, result.stderr):
            return found[1]
    raise AssertionError(f"no run printed {pattern}; the last printed:\n{result.stdout}{result.stderr}")
