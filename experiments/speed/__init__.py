"""The parts of benchmark.py. Each has `measure`, which yields lines of results."""
