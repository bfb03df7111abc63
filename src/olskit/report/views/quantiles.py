"""The normal Q-Q plot in one pass: both tails exactly, and narrow bins between them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from olskit.diagnostics.row_values import RowValues
from olskit.linalg.arrays import Vector
from olskit.report.views.cloud import EVERY_ROW
from olskit.report.views.input import PlotInput
from olskit.report.views.points import Least, Points

TAIL = EVERY_ROW // 2
# Bins are even in asinh(z): 0.004 wide near zero, and reaching past z = 1,000.
BINS, REACH = 4096, 8.0


@dataclass(frozen=True)
class Quantiles:
    expected: Vector  # normal quantiles, rising
    observed: Vector
    position: Vector  # of the row; −1 for a bin of rows
    count: float
    undefined: int


def normal_quantiles(plotted: PlotInput) -> Quantiles:
    """Standardised residuals against R's `ppoints`. Repeats share their middle rank."""
    plotted.check_normal_residuals()
    lowest, highest, counts, sums, rows, undefined = plotted.reduce(_summarise)
    total = float(counts.sum())
    low, high = lowest.in_order(), highest.in_order()
    if rows <= 2 * TAIL:
        both = low + high[~np.isin(high.position, low.position)]
        both = both[np.lexsort((both.position, both.y))]
        ranks, observed, position = _middle_ranks(both.count), both.y, both.position
    else:
        reached = np.cumsum(counts)
        inside = (reached - counts >= low.count.sum()) & (reached <= total - high.count.sum())
        inside &= counts > 0
        upper = total + 1 - _middle_ranks(high.count)
        ranks = np.concatenate(
            [_middle_ranks(low.count), _middle_ranks(counts)[inside], upper[::-1]]
        )
        observed = np.concatenate([low.y, sums[inside] / counts[inside], high.y[::-1]])
        position = np.concatenate([low.position, np.full(inside.sum(), -1), high.position[::-1]])
    edge = _edge(total)
    expected = ndtri((ranks - edge) / (total + 1 - 2 * edge))
    return Quantiles(expected, observed, position, total, undefined)


def envelope(expected: Vector, count: float) -> tuple[Vector, Vector]:
    """Bounds that hold all the points of about 95% of normal samples.

    Each order statistic gets an exact beta interval, all at one level (Aldor-Noiman and others,
    2013). The level is fitted to simulations of standardised samples: simulations/qq_envelope.py.
    """
    level, edge = 0.9 / np.log(max(count, 10)) ** 2.5, _edge(count)
    ranks = np.clip(ndtr(expected) * (count + 1 - 2 * edge) + edge, 1, count)
    lower = ndtri(betaincinv(ranks, count + 1 - ranks, level / 2))
    return lower, -ndtri(betaincinv(count + 1 - ranks, ranks, level / 2))


def _edge(count: float) -> float:
    return 3 / 8 if count <= 10 else 1 / 2


def _middle_ranks(counts: Vector) -> Vector:
    ranks: Vector = np.cumsum(counts) - (counts - 1) / 2
    return ranks


def _summarise(rows: RowValues) -> tuple[Least, Least, Vector, Vector, int, int]:
    z = rows.normal
    points = Points.of(rows, z, z, z).finite()
    z, count = points.y, points.count
    bins = np.clip((np.arcsinh(z) + REACH) * (BINS / 2 / REACH), 0, BINS - 1).astype(np.intp)
    return (
        Least.of(points, z, TAIL),
        Least.of(points, -z, TAIL),
        np.bincount(bins, count, BINS),
        np.bincount(bins, count * z, BINS),
        len(points),
        rows.raw.size - len(points),
    )
