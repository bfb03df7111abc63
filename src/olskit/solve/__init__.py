"""The one least-squares solver."""
