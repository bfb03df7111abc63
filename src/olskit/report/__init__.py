"""Text, HTML, LaTeX and plots. Nothing here computes a statistic."""
