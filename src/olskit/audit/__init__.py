"""The Gauss-Markov audit: one file for each assumption. Findings are data."""
