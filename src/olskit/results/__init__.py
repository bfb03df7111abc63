"""From a `Spec` to an estimate, and what is then done with it: tests, predictions, saving."""
