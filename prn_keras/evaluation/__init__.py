"""Metrics and scoring, in NumPy."""
