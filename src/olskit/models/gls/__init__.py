"""Generalised least squares: a known covariance, AR errors, or a model of the variance."""
