"""Benchmarks' figures and their intervals, in NumPy."""
