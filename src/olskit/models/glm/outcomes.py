"""The distribution of one outcome: prediction intervals, and quantile residuals.

A new row's variance is its own, φ·V(μ)/w, plus that of its fitted mean. Its interval is between
quantiles of a distribution with that mean and variance, and with the family's own support.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from olskit.linalg.arrays import Vector
from olskit.linalg.extended import EPS
from olskit.models.glm.families import Binomial, Family, Gamma

# A variance above the Poisson's by less than this share of it is taken as the Poisson's.
NO_EXCESS = 1e-9

Cdf = Callable[[Any], Any]


def outcome_interval(
    family: Family, linear: Vector, variance: Any, dispersion: float, prior: Any, level: float
) -> tuple[Vector, Vector, Vector]:
    """A new outcome's sd, and its interval's ends. `variance` is that of `linear`."""
    prior = np.where(prior > 0, prior, np.nan)  # a row with no trials has no outcome
    mean, tail = family.link.mean(linear), (1 - level) / 2
    total = dispersion * family.variance(mean) / prior + family.link.slope(linear) ** 2 * variance
    if isinstance(family, Gamma):
        shape = mean**2 / total
        low, high = (special.gammaincinv(shape, p) * mean / shape for p in (tail, 1 - tail))
        return np.sqrt(total), low, high
    if isinstance(family, Binomial):
        total = np.minimum(total, family.variance(mean))  # which is one trial's
        cdf, most = _share_cdf(mean, total, prior), np.broadcast_to(np.ceil(prior), mean.shape)
    else:
        cdf = _count_cdf(mean * prior, total * prior**2)
        most = np.ceil((mean + np.sqrt(total / tail)) * prior)  # by Chebyshev's inequality
    low, high = (_quantile(cdf, p, most) / prior + 0 * total for p in (tail, 1 - tail))
    return np.sqrt(total), low, high


def _quantile(cdf: Cdf, p: float, most: Vector) -> Vector:
    """The least count at which the distribution function reaches p, by bisection."""
    below, above = np.full(len(most), -1.0), np.nan_to_num(most, posinf=0)
    for _ in range(int(np.log2(above.max(initial=0) + 1)) + 1):
        middle = np.ceil((below + above) / 2)
        reached = cdf(middle) >= p
        below, above = np.where(reached, below, middle), np.where(reached, middle, above)
    return above


def _count_cdf(mean: Vector, variance: Vector) -> Cdf:
    """The negative binomial's, or the Poisson's where the variance is no more than the mean."""
    wider = variance > mean * (1 + NO_EXCESS)
    excess = np.where(wider, variance - mean, np.nan)
    size, chance = mean**2 / excess, excess / variance
    return lambda k: np.where(
        wider, special.betaincc(k + 1, size, chance), special.gammaincc(k + 1, mean)
    )


def _share_cdf(mean: Vector, variance: Vector, trials: Any) -> Cdf:
    """That of events in `trials`, whose share varies as a binomial's in fewer trials would."""
    with np.errstate(invalid="ignore"):
        fewer = np.fmin(mean * (1 - mean) / variance, trials)

    def cdf(k: Any) -> Any:
        at = (k + 0.5) * fewer / trials + 0.5  # each count stands for the half unit on either side
        return np.where(k >= trials, 1.0, special.betaincc(at, fewer + 1 - at, mean))

    return cdf


def normal_scores(
    family: Family, y: Vector, linear: Vector, dispersion: float, prior: Any, uniform: Vector
) -> Any:
    """Φ⁻¹(F(y)), with a count spread evenly over its step of F (Dunn and Smyth, 1996)."""
    mean = family.link.mean(linear)
    variance = dispersion * family.variance(mean) / prior
    if isinstance(family, Gamma):
        shape = prior / dispersion
        return _normal(special.gammainc(shape, shape * y / mean))
    if isinstance(family, Binomial):
        cdf = _share_cdf(mean, variance, prior)
    else:
        cdf = _count_cdf(mean * prior, variance * prior**2)
    count = np.rint(y * prior)
    below = np.where(count > 0, cdf(np.maximum(count - 1, 0)), 0)
    return _normal(below + uniform * (cdf(count) - below))


def _normal(chance: Vector) -> Any:
    """Held within ±8.1, beyond which a probability near 1 has no digits left."""
    return special.ndtri(np.clip(chance, EPS, 1 - EPS))
