"""Rows that arrive in batches, on this machine."""
