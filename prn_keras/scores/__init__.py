"""Distances, the ROC, all pairs, calibration and the judge, in NumPy."""
