"""The prepared set: its store, filling it, and augmenting its faces."""
