"""Least squares, and the transformations and penalties built on it."""
