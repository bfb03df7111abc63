"""HAC and Driscoll-Kraay without `lags`: cosine sums, corrected under a working autoregression."""
