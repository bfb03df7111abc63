"""How residuals go together: through time, and within clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from operator import attrgetter

import numpy as np

from olskit import limits
from olskit.audit.views.cloud import Scatter
from olskit.audit.views.points import Points
from olskit.audit.views.subject import Model, Stages, Subject
from olskit.design.block import Block
from olskit.design.groups import Groups, learn_groups
from olskit.design.sample import Sample
from olskit.design.selection import ROW_ORDER_NAME
from olskit.design.timeline import MARGIN
from olskit.design.times import read_times
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector

DAY = 86_400e6  # microseconds


@dataclass(frozen=True)
class Correlogram:
    """From lag 1. A lag that no two rows are apart by has NaN."""

    correlation: Vector
    se: Vector  # if the errors are independent


def autocorrelation(subject: Subject, lags: int | None = None) -> Correlogram:
    """Σ e_t·e_{t−k} / Σ e_t² about the mean, as R's `acf`, within units and keeping gaps."""
    sample, model = _timed(subject).ordered(), subject.model
    assert sample.timeline is not None
    longest = sample.timeline.span - MARGIN - 1
    if lags is None:
        lags = int(10 * np.log10(subject.estimate.nobs))
    elif isinstance(lags, bool) or not isinstance(lags, Integral) or not 0 < lags <= limits.LAGS:
        raise OlskitError(f"lags must be a whole number from 1 to {limits.LAGS:,}, not {lags!r}.")
    lags = max(min(lags, longest), 1)
    sample = sample.then(partial(_whitened, model))
    history = sample.history(attrgetter("dense"), lags, model.scores.exact)
    pairs, sums, products = sample.reduce(partial(_lagged, history, lags), model.scores.exact)
    mean = sums[0] / pairs[0] / 2
    centred = products - mean * sums + mean**2 * pairs
    correlation = np.where(pairs > 0, centred / centred[0], np.nan)
    # Ljung and Box's (n − k)/(n·(n + 2)), with the pairs that there are in place of n − k.
    return Correlogram(correlation[1:], np.sqrt(pairs[1:] / (pairs[0] * (pairs[0] + 2))))


def _timed(subject: Subject) -> Sample:
    if subject.estimate.roles.time is None:
        raise OlskitError(
            'This plot needs the order of the rows. Use fit.refit(time="year"), with the column '
            "of times, or time=ok.ROW_ORDER if the rows are consecutive periods."
        )
    subject.check_residuals()
    return subject.sample


def _whitened(model: Model, block: Block) -> Block:
    return block.holding(Stages(model, block).whitened[:, None])


def _lagged(history: Callable[[Block], tuple[Indices, Matrix]], lags: int, block: Block) -> Matrix:
    """For each lag from 0: the number of pairs, the sum of their members, and of their products."""
    clock, rows = history(block)
    e, first, result = rows[:, 0], len(clock) - block.size, np.zeros((3, lags + 1))
    for back in range(min(lags, len(clock) - 1) + 1):
        later = slice(max(first, back), len(clock))
        earlier = slice(later.start - back, len(clock) - back)
        gap = clock[later] - clock[earlier]
        if gap.max() == back:
            a, b = e[later], e[earlier]
            result[:, back] += np.array([len(gap), a.sum() + b.sum(), a @ b])
        else:
            near = gap <= lags
            a, b = e[later][near], e[earlier][near]
            result += [np.bincount(gap[near], each, lags + 1) for each in (None, a + b, a * b)]
    return result


def through_time(subject: Subject) -> tuple[Scatter, bool]:
    """Residuals against time, and whether that is a date, given in days since 1970."""
    sample, time = _timed(subject), str(subject.estimate.roles.time)
    head = sample.source.head()
    dates = time != ROW_ORDER_NAME and read_times(time, head.values[time])[0].kind == "dates"
    return Scatter(partial(_in_time, time, dates), whole=True), dates


def _in_time(time: str, dates: bool, rows: Stages) -> Points:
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
    label: str
    z: Vector  # each cluster's mean residual over its standard error under independence, rising


def cluster_means(subject: Subject) -> ClusterMeans:
    """For the first dimension of clustering that is not absorbed, which would make them zero."""
    estimate = subject.estimate
    if not estimate.roles.cluster:
        raise OlskitError('This plot needs clusters. Use fit.with_vcov(cluster="firm").')
    absorbed = [set(names) for names in estimate.design.formula.absorbed]
    free = [c for c in estimate.roles.cluster if not any(set(c) <= names for names in absorbed)]
    if not free:
        raise OlskitError(
            "The clusters' effects are absorbed, so each cluster's mean residual is zero. With "
            'time= and unit=, plot("acf") shows what is left.'
        )
    subject.check_residuals()
    groups, model = learn_groups(subject.sample.source, free[0]), subject.model
    add = partial(_add_clusters, model, groups)
    counts, sums = subject.sample.fold(lambda: np.zeros((2, groups.count)), add, model.scores.exact)
    z = sums[counts > 0] / np.sqrt(counts[counts > 0]) / model.sigma
    return ClusterMeans(groups.label, np.sort(z))


def _add_clusters(model: Model, groups: Groups, totals: Matrix, block: Block) -> None:
    rows, codes = Stages(model, block), block.of(groups.codes(block.chunk))
    np.add.at(totals[0], codes, rows.count)
    np.add.at(totals[1], codes, rows.count * rows.whitened)
