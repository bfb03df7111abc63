"""Fixed effects, taken out of the rows ahead of the solver."""
