"""What a prediction interval knows of the errors, and the passes that learn it.

An error is sd(row)·z/√w. `Spread` is the first factor, and `Shape` the distribution of z.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.design.sample import Sample
from olskit.inference.prediction.histogram import BINS, bin_of, centres_at
from olskit.inference.prediction.ranges import (
    Extremes,
    Ranges,
    RangeSums,
    range_sums,
    regressor_mask,
    repeats,
)
from olskit.inference.prediction.residuals import Residuals, Scaling
from olskit.inference.prediction.shape import Shape, learn_shape, shape_counts
from olskit.inference.prediction.spread import Features, NewtonStep, Spread, learn_spread
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector

# The quantiles of the fit at which the spread may bend and the shape may change.
KNOT_SHARES = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
# The spread follows at most this many columns, which bounds its cost and its record.
MOST_COLUMNS = 40
# Fits that vary by less than this share of the errors' size differ only by rounding.
FLAT_FIT = 1e-6
# Likewise for log weights.
EVEN_WEIGHTS = 1e-6
# The bounds of log sd are rounded outwards to this, so that they are no row's value.
BOUND_STEP = 1 / 16


@dataclass(frozen=True)
class Noise:
    spread: Spread
    shape: Shape
    includes_mean: bool  # whether the error of the fitted mean is counted in these errors


def learn_noise(sample: Sample, scaling: Scaling, ranges: Ranges, df: float) -> Noise | None:
    """Four passes, and up to five more if the spread varies. None if every residual is zero."""
    design, over = sample.design, partial(scaling.over, sample)
    assert design.shift is not None
    origin = float(design.shift[-1] + ranges.mean[-1])
    found = over(partial(_sizes, origin))
    if found is None or not found[1] > 0:
        return None
    sizes, count = Ranges.of(found[0]), found[0][0]
    typical, centre, width = found[1] / count, origin + sizes.mean[0], sizes.sd[0]
    if width < FLAT_FIT * typical * np.exp(-sizes.mean[1] / 2):
        width = 0.0
    candidates = regressor_mask(design) & (ranges.sd > 0)
    many = bool(candidates.sum() > MOST_COLUMNS)
    counts, *association = over(partial(_survey, centre, width, typical, many))
    knots = centre + width * centres_at(counts, KNOT_SHARES)
    columns = np.flatnonzero(candidates)
    if many:
        columns = _strongest(ranges, candidates, count, *association)
    weighted = int(sizes.sd[1] > EVEN_WEIGHTS)
    features = Features(knots, columns, ranges[columns], sizes[1 : 1 + weighted])

    step = learn_spread(over, features, typical, df)
    histograms, squares, extremes = over(partial(_standardised, step))
    sd = float(np.sqrt(squares / count))
    coef = step.coef + np.log(sd) * np.eye(1, len(step.coef))[0]
    middle = float(np.log(typical))
    low = middle + BOUND_STEP * np.floor((extremes.least[0] - middle) / BOUND_STEP) + np.log(sd)
    high = middle + BOUND_STEP * np.ceil((extremes.greatest[0] - middle) / BOUND_STEP) + np.log(sd)
    spread = Spread(features, coef, (float(low), float(high)))
    return Noise(spread, learn_shape(histograms, sd, df), scaling.includes_mean)


def _sizes(origin: float, rows: Residuals) -> tuple[RangeSums, float]:
    """The ranges of the fit and of the log weight, and the sum of the absolute residuals."""
    both = np.stack([rows.fit - origin, np.broadcast_to(np.log(rows.weight), rows.fit.shape)])
    return range_sums(rows.block.holding(both.T)), float(repeats(rows.block) @ np.abs(rows.scaled))


def _survey(
    centre: float, width: float, typical: float, many: bool, rows: Residuals
) -> tuple[Vector, Vector | None, float, float]:
    """A histogram of the fit, and the sums that say which columns go with the residuals' size."""
    freq = repeats(rows.block)
    counts = np.bincount(bin_of((rows.fit - centre) / (width or np.inf)), freq, BINS)
    if not many:
        return counts, None, 0.0, 0.0
    size = np.log1p(np.abs(rows.scaled) / typical)
    return counts, rows.block.sums(freq * size), float(freq @ size), float(freq @ size**2)


def _strongest(
    ranges: Ranges, candidates: Mask, count: float, products: Vector, total: float, squares: float
) -> Indices:
    """The columns most correlated with the residuals' size, of those that chance does not explain.

    The largest of p standard normals is about √(2·log p).
    """
    columns = np.flatnonzero(candidates)
    covariance = (products - ranges.mean * total)[columns] / ranges.sd[columns]
    chance = np.sqrt(2 * np.log(len(columns)) * max(squares - total**2 / count, 0))
    best = np.argsort(-np.abs(covariance), kind="stable")[:MOST_COLUMNS]
    return np.sort(columns[best[np.abs(covariance[best]) > chance]])


def _standardised(step: NewtonStep, rows: Residuals) -> tuple[Matrix, float, Extremes]:
    place, freq = step.features.place(rows.fit), repeats(rows.block)
    fitted, left_out = step.left_out(rows, place)
    values = rows.scaled * np.exp(-left_out)
    counts = shape_counts(values, place, freq, len(step.features.knots))
    return counts, freq @ values**2, Extremes(fitted.min(keepdims=True), fitted.max(keepdims=True))
