"""Values for each row, and named tests: numbers only, one statistic to a file."""
