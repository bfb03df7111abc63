"""Local linear regression with tricube weights (Cleveland, 1979), from sums over narrow bins.

There are no robustness iterations, because the assumptions are about the mean and not the median.
"""

from dataclasses import dataclass

import numpy as np

from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.report.views.points import Points

KNOTS = 81
# With so few distinct values of x, each has its own mean and nothing is smoothed.
FEW_VALUES = 12
FEWEST_ROWS = 10
# The curve stops short of this share of the rows at each end, where it would only join the dots.
TRIMMED = 0.005
# A straight line through squares can dip below zero; it is held above this share of their mean.
VARIANCE_FLOOR = 0.15


@dataclass(frozen=True)
class LocalMean:
    x: Vector
    mean: Vector
    spread: Vector  # the standard deviation of y about the mean
    guide: Vector
    stepped: bool  # one value for each distinct x


def span(count: float) -> float:
    """The share of the rows in each window. It narrows at the rate that minimises error."""
    return float(np.clip(2 * count**-0.2, 0.1, 0.75))


def bin_sums(points: Points, bins: Indices, size: int, origin: tuple[float, float]) -> Matrix:
    """For each bin: rows, Σw, Σwx, Σwy, Σwy² and Σw·guide, with x and y taken from `origin`."""
    w, x, y = points.weight, points.x - origin[0], points.y - origin[1]
    terms = (points.count, w, w * x, w * y, w * y * y, w * points.guide)
    return np.array([np.bincount(bins, term, size) for term in terms])


def smooth(sums: Matrix, origin: tuple[float, float], levels: bool = False) -> LocalMean | None:
    """`levels` says that x numbers the levels of a factor."""
    count, weight, *moments = sums[:, sums[0] > 0]
    x, y, squares, guide = (moment / weight for moment in moments)
    within = np.maximum(squares - y**2, 0)
    if levels or (len(x) <= FEW_VALUES and count.sum() >= 3 * len(x)):
        return LocalMean(x + origin[0], y + origin[1], np.sqrt(within), guide, True)
    if count.sum() < FEWEST_ROWS:
        return None
    below, total = np.cumsum(count), count.sum()
    ends = max(TRIMMED * total, 1.5)
    shares = np.linspace(ends, total - ends + 0.5, KNOTS)
    knots = x[np.searchsorted(below, shares)]
    knots = np.union1d(knots, np.linspace(knots[0], knots[-1], KNOTS // 2))
    kernel = _tricube(x, count, knots) * weight
    mean, slope = _local_line(kernel, x, knots, y)
    expected = np.interp(x, knots, mean)
    expected += slope[0] * np.minimum(x - knots[0], 0) + slope[-1] * np.maximum(x - knots[-1], 0)
    squares = within + (y - expected) ** 2
    level = kernel @ squares / kernel.sum(axis=1)
    variance = np.maximum(_local_line(kernel, x, knots, squares)[0], VARIANCE_FLOOR * level)
    guide = np.interp(knots, x, guide)
    return LocalMean(knots + origin[0], mean + origin[1], np.sqrt(variance), guide, False)


def _tricube(x: Vector, count: Vector, knots: Vector) -> Matrix:
    """Knot × bin. Each window reaches the nearest `span` of the rows."""
    distance = np.abs(x - knots[:, None])
    order = np.argsort(distance, axis=1, kind="stable")
    wanted = np.floor(span(count.sum()) * count.sum())
    # One much-repeated value could fill a window alone, so each reaches at least a third bin.
    last = np.maximum((np.cumsum(count[order], axis=1) < wanted).sum(axis=1), min(2, len(x) - 1))
    each = np.arange(len(knots))
    reach = distance[each, order[each, last]][:, None]
    near = 1 - np.minimum(distance / np.where(reach > 0, reach, 1), 1) ** 3
    kernel: Matrix = near**3
    kernel[each, order[:, 0]] += 1e-12
    return kernel


def _local_line(kernel: Matrix, x: Vector, knots: Vector, y: Vector) -> tuple[Vector, Vector]:
    """The height and the slope at each knot."""
    share = kernel / kernel.sum(axis=1, keepdims=True)
    middle, level = share @ x, share @ y
    offset = x - middle[:, None]
    variance = (share * offset**2).sum(axis=1)
    varies = variance > (1e-9 * np.ptp(knots)) ** 2
    slope = (share * offset * (y - level[:, None])).sum(axis=1) / np.where(varies, variance, np.inf)
    return level + slope * (knots - middle), slope
