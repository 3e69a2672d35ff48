"""A photo, and its pixels."""
