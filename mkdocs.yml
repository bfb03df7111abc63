site_name: olskit
site_description: Linear regression that is right, fast, and honest about its assumptions
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Tutorial: index.md
  - When OLS breaks: when-ols-breaks.md
  - Examples: examples.md
  - Models:
      - formulas.md
      - standard-errors.md
      - time-series.md
      - weights.md
      - effects.md
      - inference.md
      - resampling.md
      - remedies.md
      - robust.md
      - many-fits.md
      - fixed-effects-and-iv.md
      - glm.md
      - prediction.md
      - plots.md
      - tables.md
  - Data:
      - files.md
      - large-data.md
      - limits.md
  - Other ways in:
      - command.md
      - scikit-learn.md
      - coming-from.md
  - Reference:
      - api.md
      - numerics.md
      - benchmarks.md
      - architecture.md
