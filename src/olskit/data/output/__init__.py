"""Writing tables and other output."""
