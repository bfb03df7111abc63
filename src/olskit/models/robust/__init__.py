"""Regression that resists outliers: Huber's M-estimate, and the MM-estimate."""
