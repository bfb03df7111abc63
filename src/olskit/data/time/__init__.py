"""Dates as columns hold them: written as text, in a zone, or as periods."""
