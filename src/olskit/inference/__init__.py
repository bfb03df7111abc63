"""Covariances, and the tests that rest on them."""
