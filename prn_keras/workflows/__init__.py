"""A file for each command that spans the folders above."""
