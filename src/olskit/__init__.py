"""olskit."""
