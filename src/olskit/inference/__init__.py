"""Covariances, tests, intervals and influence."""
