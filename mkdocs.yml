site_name: olskit
site_description: Linear regression that is right, fast, and honest about its assumptions
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Tutorial: index.md
  - Tasks:
      - tasks/messy-table.md
      - tasks/experiment.md
      - tasks/difference-in-differences.md
      - tasks/time-series.md
      - tasks/yes-or-no.md
      - tasks/least-squares.md
      - examples.md
  - Models:
      - formulas.md
      - weights.md
      - fixed-effects-and-iv.md
      - glm.md
      - robust.md
      - remedies.md
      - many-fits.md
  - Uncertainty:
      - standard-errors.md
      - time-series.md
      - resampling.md
      - inference.md
  - Reading a fit:
      - when-ols-breaks.md
      - effects.md
      - prediction.md
      - prediction-intervals.md
      - saved-models.md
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
      - glossary.md
      - api.md
      - numerics.md
      - benchmarks.md
      - architecture.md
