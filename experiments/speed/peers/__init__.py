"""Other implementations, which the benchmarks time beside ours."""
