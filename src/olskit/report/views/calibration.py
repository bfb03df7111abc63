"""Observed against predicted, in bins of the prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.evaluate import floats_of
from olskit.design.learned.groups import Groups, learn_groups
from olskit.design.learned.quantiles import quantiles
from olskit.design.sample import Blocks
from olskit.diagnostics.row_values import RowDiagnostics, RowValues
from olskit.errors import OlskitError, check_choice, check_whole
from olskit.inference.prediction.retransformation import Retransformation
from olskit.inference.wald import critical_t
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.estimate import Estimate
from olskit.report.views.cloud import SAME_VALUE, Scatter
from olskit.report.views.curves import observed
from olskit.report.views.input import PlotInput
from olskit.report.views.outcomes import predicted, quantile_of
from olskit.report.views.points import Points

MOST_BINS = 100
ROWS_PER_BIN = 10  # the fewest, where the number of bins is left to the plot
ROUNDING = 1000 * SAME_VALUE  # a prediction is a response less a residual, so ties are not exact


@dataclass(frozen=True)
class Bins:
    predicted: Vector
    observed: Vector  # the mean; for a quantile, the share of rows below the prediction
    lower: Vector
    upper: Vector


@dataclass(frozen=True)
class Pairing:
    """Gives each row's prediction and response."""

    estimate: Estimate
    scale: str
    back: Retransformation | None
    linked: bool

    def __call__(self, rows: RowValues) -> tuple[Vector, Vector]:
        mean = self.estimate.details.mean(rows.fitted) if self.linked else rows.fitted
        if self.back is not None:
            mean = self.back.at(rows.raw, mean).mean
        return mean, observed(self.estimate, self.scale, rows)


def pairing(plotted: PlotInput, scale: str) -> Pairing:
    check_choice("scale", scale, ("response", "original"))
    if plotted.facts.instrument_tests:
        raise OlskitError(
            f"A {plotted.facts.name} fit's errors move with its regressors, so it would look "
            'miscalibrated even if it were right. Use plot("residuals").'
        )
    back = plotted.result.learner.retransformation if scale == "original" else None
    return Pairing(plotted.estimate, scale, back, plotted.by_family)


def against_predicted(pair: Pairing) -> Scatter:
    return Scatter(partial(_placed, pair), whole=True)


def _placed(pair: Pairing, rows: RowValues) -> Points:
    return Points.of(rows, *pair(rows), np.abs(rows.whitened))


def binned(plotted: PlotInput, pair: Pairing, bins: int | None, level: float) -> Bins:
    """Bins hold equal numbers of rows, and equal predictions share one.

    With r = observed − predicted, a bin's variance is Σ(Σw·(r − r̄))²/(Σw)² over its rows, or over
    the fit's clusters. A share's is at least the binomial's, since it may have no event to show.
    """
    estimate, sample, diagnostics = plotted.estimate, plotted.sample, plotted.diagnostics
    if bins is None:
        bins = int(np.clip(estimate.nobs // ROWS_PER_BIN, 1, 10))
    check_whole("bins", bins, 1, MOST_BINS)
    read = partial(_predictions, sample.blocks, diagnostics, pair)
    edges = quantiles(sample.source, read, np.linspace(0, 1, bins + 1))
    cuts = edges[1:-1] + ROUNDING * np.abs(edges).max()
    clusters = estimate.roles.cluster
    groups = learn_groups(sample.source, clusters[0]) if clusters else None
    shape = bins, groups.count if groups else 0
    totals, by_cluster = sample.fold(
        lambda: (np.zeros((9, bins)), np.zeros((2, *shape))),
        partial(_add, diagnostics, pair, cuts, groups),
        diagnostics.projector.exact,
    )
    filled = totals[0] > 0
    count, weight, across, up, gap, *squares, binomial = totals[:, filled]
    gap, mean = gap / weight, up / weight
    meat = squares[2] - 2 * gap * squares[1] + gap**2 * squares[0]
    if groups is not None:
        weights, gaps = by_cluster[:, filled]
        meat, count = ((gaps - gap[:, None] * weights) ** 2).sum(axis=1), (weights > 0).sum(axis=1)
    df = np.where(count > 1, count - 1, np.nan)
    variance = np.maximum(meat * count / df, binomial)
    half = critical_t(level, df) * np.sqrt(variance) / weight
    limits = (0, 1) if _is_share(estimate) else (-np.inf, np.inf)
    return Bins(across / weight, mean, *np.clip([mean - half, mean + half], *limits))


def _is_share(estimate: Estimate) -> bool:
    return quantile_of(estimate) is not None or predicted(estimate, "response").is_chance


def _predictions(
    blocks: Blocks,
    diagnostics: RowDiagnostics,
    pair: Callable[..., tuple[Vector, Vector]],
    chunk: Chunk,
) -> tuple[Vector, Vector]:
    each = [diagnostics.of(block) for block in blocks.of(chunk, diagnostics.projector.exact)]
    values = np.concatenate([np.zeros(0), *(pair(rows)[0] for rows in each)])
    return values, np.concatenate([np.zeros(0), *(rows.count for rows in each)])


def _add(
    diagnostics: RowDiagnostics,
    pair: Pairing,
    cuts: Vector,
    groups: Groups | None,
    sums: tuple[Matrix, Matrix],
    block: Block,
) -> None:
    rows, estimate = diagnostics.of(block), pair.estimate
    (across, up), count = pair(rows), rows.count
    at, expected = np.searchsorted(cuts, across), across
    if (q := quantile_of(estimate)) is not None:  # a row on the fit is half below it
        on_the_fit = np.abs(up - across) <= ROUNDING * np.abs(across)
        up, expected = np.where(on_the_fit, 0.5, up < across), np.full(len(up), q)
    own = np.ones(block.size) if block.precision is None else block.precision
    trials = block.of(floats_of(estimate.roles.trials, block.chunk)) if estimate.roles.trials else 1
    weight, gap = count * own * trials, up - expected
    square = weight * own * trials
    binomial = square / trials * expected * (1 - expected) * _is_share(estimate)
    terms = (count, weight, weight * across, weight * up, weight * gap)
    for total, term in zip(
        sums[0], (*terms, square, square * gap, square * gap**2, binomial), strict=True
    ):
        np.add.at(total, at, term)
    if groups is not None:
        cell = at, block.of(groups.codes(block.chunk))
        np.add.at(sums[1][0], cell, weight)
        np.add.at(sums[1][1], cell, weight * gap)
