"""Scoring a benchmark. Nothing here imports TensorFlow until a model is loaded."""
