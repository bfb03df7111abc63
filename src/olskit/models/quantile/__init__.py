"""Quantile regression (Koenker and Bassett, 1978), solved exactly."""
