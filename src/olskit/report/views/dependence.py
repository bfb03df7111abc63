"""How residuals go together: through time, and within clusters."""

from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np

from olskit import limits
from olskit.data.time.zones import DAY
from olskit.design.block import Block
from olskit.design.learned.groups import Groups, learn_groups
from olskit.design.sample import History, Sample
from olskit.design.selection import ROW_ORDER_NAME
from olskit.design.time.timeline import MARGIN
from olskit.design.time.times import read_times
from olskit.diagnostics.autocorrelation import Autocovariances
from olskit.diagnostics.row_values import RowDiagnostics, RowValues
from olskit.errors import OlskitError, check_whole
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.report.views.cloud import Scatter
from olskit.report.views.input import PlotInput
from olskit.report.views.points import Points

ROUNDED_TO_ZERO = 1e-6  # standard errors


def autocorrelation(plotted: PlotInput, lags: int | None = None) -> Autocovariances:
    sample, diagnostics = _timed(plotted).ordered(), plotted.diagnostics
    assert sample.timeline is not None
    longest = sample.timeline.span - MARGIN - 1
    if lags is None:
        lags = int(10 * np.log10(plotted.estimate.nobs))
    else:
        check_whole("lags", lags, 1, limits.LAGS)
    lags = max(min(lags, longest), 1)
    sample = sample.then(partial(_whitened, diagnostics))
    history = sample.history(attrgetter("dense"), lags, diagnostics.projector.exact)
    return sample.reduce(partial(_lagged, history, lags), diagnostics.projector.exact)


def _timed(plotted: PlotInput) -> Sample:
    if plotted.estimate.roles.time is None:
        raise OlskitError(
            'This plot needs the order of the rows. Use fit.refit(time="year"), with the column '
            "of times, or time=ok.ROW_ORDER if the rows are consecutive periods."
        )
    plotted.check_residuals()
    return plotted.sample


def _whitened(diagnostics: RowDiagnostics, block: Block) -> Block:
    return block.holding(diagnostics.of(block).whitened[:, None])


def _lagged(history: History, lags: int, block: Block) -> Autocovariances:
    clock, rows = history(block)
    return Autocovariances.of(clock, rows[:, 0], block.size, lags)


def through_time(plotted: PlotInput) -> tuple[Scatter, bool]:
    """Residuals against time, and whether that is a date, given in days since 1970."""
    sample, time = _timed(plotted), str(plotted.estimate.roles.time)
    head = sample.source.head()
    dates = time != ROW_ORDER_NAME and read_times(time, head.values[time])[0].kind == "dates"
    return Scatter(partial(_in_time, time, dates), whole=True), dates


def _in_time(time: str, dates: bool, rows: RowValues) -> Points:
    chunk = rows.raw.chunk
    times = (
        chunk.row_positions()
        if time == ROW_ORDER_NAME
        else read_times(time, chunk.values[time])[0].wall
    )
    across = rows.raw.of(times) / (DAY if dates else 1)
    return Points.of(rows, across, rows.whitened, np.abs(rows.whitened))


@dataclass(frozen=True)
class ClusterMeans:
    groups: Groups
    codes: Indices  # of each of `z`
    z: Vector  # each cluster's mean residual over its standard error under independence, rising

    def names(self, at: Indices) -> list[str]:
        return self.groups.texts(self.codes[at])


def cluster_means(plotted: PlotInput) -> ClusterMeans:
    """For the first dimension of clustering that is not absorbed, which would make them zero."""
    estimate = plotted.estimate
    if not estimate.roles.cluster:
        raise OlskitError('This plot needs clusters. Use fit.with_vcov(cluster="firm").')
    absorbed = [set(names) for names in estimate.design.formula.absorbed]
    free = [c for c in estimate.roles.cluster if not any(set(c) <= names for names in absorbed)]
    if not free:
        raise OlskitError(
            "The clusters' effects are absorbed, so each cluster's mean residual is zero. With "
            'time= and unit=, plot("acf") shows what is left.'
        )
    plotted.check_residuals()
    groups, diagnostics = learn_groups(plotted.sample.source, free[0]), plotted.diagnostics
    add = partial(_add_clusters, diagnostics, groups)
    counts, sums, squares = plotted.sample.fold(
        lambda: np.zeros((3, groups.count)), add, diagnostics.projector.exact
    )
    sigma, codes = diagnostics.sigma, np.flatnonzero(counts)
    if plotted.by_family or estimate.details.bounds_scores:
        # The model's own scale leaves out overdispersion and outliers, which are not clustering.
        sigma = np.sqrt(squares.sum() / estimate.df_resid)
    z = sums[codes] / np.sqrt(counts[codes]) / sigma
    if np.abs(z).max() < ROUNDED_TO_ZERO:
        raise OlskitError(
            f"The model has a term for each `{groups.label}`, so each one's mean residual is zero."
        )
    order = np.argsort(z, kind="stable")
    return ClusterMeans(groups, codes[order], z[order])


def _add_clusters(
    diagnostics: RowDiagnostics, groups: Groups, totals: Matrix, block: Block
) -> None:
    rows, codes = diagnostics.of(block), block.of(groups.codes(block.chunk))
    np.add.at(totals[0], codes, rows.count)
    np.add.at(totals[1], codes, rows.count * rows.whitened)
    np.add.at(totals[2], codes, rows.count * rows.whitened**2)
