"""Each model's error on rows that it has not seen."""
