"""A fit read by variable, in the units of the question."""
