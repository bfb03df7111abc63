"""R² on new rows."""

from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.learned.polynomials import Recurrence
from olskit.design.parts import multiply
from olskit.design.selection import not_finite_error
from olskit.errors import OlskitError
from olskit.models.estimate import Feature
from olskit.results.predict.original import observed_original
from olskit.results.predict.preparing import prepare, read_new
from olskit.results.result import Result


def score(
    result: Result, new: Any, y: Any, given: dict[str, Any], unseen: str, scale: str
) -> float:
    """1 − Σw(y − ŷ)²/Σw(y − ȳ)² over the new rows, about their own mean."""
    source, predictor = read_new(
        *prepare(result, new, given, unseen=unseen, y=y, scoring=True, scale=scale)
    )
    estimate, trials = predictor.estimate, predictor.selection.roles.trials
    design, observed = estimate.design, partial(estimate.details.observed, estimate.design)
    if predictor.scale == "original":
        observed = partial(observed_original, estimate)
    elif predictor.scale == "link" and estimate.supports(Feature.DEVIANCE):
        raise OlskitError("An outcome has no link scale, so leave scale= out of its score.")

    def sums(chunk: Chunk) -> tuple[float, Any] | None:
        fit, rows = predictor(chunk)[0][0], predictor.selection.rows(chunk)
        y, at = observed(trials, chunk), rows.of(np.arange(chunk.size))
        weight = multiply(rows.weight, rows.freq)
        used = ~np.isnan(fit[at])
        at, weight = at[used], np.ones(used.sum()) if weight is None else weight[used]
        if not len(at):
            return None
        if not np.isfinite(y[at]).all():
            row = at[np.isfinite(y[at]).argmin()]
            raise not_finite_error(design.layout.names[-1], y[row], chunk.locate(row))
        return weight @ (y[at] - fit[at]) ** 2, Recurrence.of(y[at], weight, 1)

    found = source.reduce(sums)
    if found is None:
        raise OlskitError("No new row has every column, so there is nothing to score.")
    errors, spread = found[0], found[1].recurrence
    return float(1 - errors / (spread.count * spread.beta[0] ** 2)) if len(spread.beta) else np.nan
