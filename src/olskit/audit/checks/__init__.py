"""One check for each assumption. Each measures, then judges, and returns data."""
