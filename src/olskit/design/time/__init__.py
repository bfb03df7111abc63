"""The period of a time column, and the order of the rows."""
