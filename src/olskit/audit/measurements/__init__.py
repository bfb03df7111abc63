"""The passes over the rows that the checks share, and the searches made on their sums."""
