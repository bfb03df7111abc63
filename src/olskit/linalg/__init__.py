"""Extended precision, factorisation, threads and compiled loops."""
