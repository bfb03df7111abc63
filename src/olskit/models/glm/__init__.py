"""Generalised linear models (Nelder and Wedderburn, 1972)."""
