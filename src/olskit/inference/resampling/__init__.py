"""Tests that refit the model under a hypothesis, many times over, from sums by cluster."""
