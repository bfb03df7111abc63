"""Dask and Spark, whose rows stay on other machines."""
