"""The benchmarks that drive a server over HTTP: bench/replay, bench/overhead and bench/soak."""
