"""Remedies: changes to the call that made a fit, as data."""
