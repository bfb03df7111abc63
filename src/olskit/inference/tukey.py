"""The studentised range, to which Tukey's comparisons of all pairs of means refer.

It is W/s, for the range W of `count` standard normals and an independent s² ~ χ²(df)/df. Both
integrals are by the trapezoid rule, which converges geometrically for such smooth, fading curves.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from olskit.linalg.arrays import Vector

WIDEST_RANGE, STEP = 50.0, 0.04  # the chance of a wider range is below 1e-260
NODES = 192  # in log s. With 2 df and 200 means they leave an error near 1e-7.
NORMAL_DF = 1e12  # beyond it, s is 1
PAIRS_AT_ONCE = 2_000
# With more distinct degrees of freedom than this, critical values are interpolated in log df.
EXACT_QUANTILES = 40


@lru_cache(maxsize=8)
def _log_range_tail(count: int) -> Callable[[Vector], Vector]:
    """log P(W > w), from P = count·∫ φ(z)·[Φ(z)ᵐ − (Φ(z) − Φ(z − w))ᵐ] dz, with m = count − 1."""
    from scipy.interpolate import CubicSpline

    w = np.arange(0, WIDEST_RANGE + STEP, STEP / 2)
    z = w[:, None] / 2 + np.arange(-8, 9, 0.1)  # the largest of the normals
    below = special.ndtr(z)
    with np.errstate(divide="ignore"):
        wider = -np.expm1((count - 1) * np.log1p(-special.ndtr(z - w[:, None]) / below))
    density = np.exp(-(z**2) / 2) * below ** (count - 1) * wider
    tail = density.sum(axis=1)
    return CubicSpline(w, np.log(tail / tail[0]))  # type: ignore[no-any-return]


def tukey_p(t: Vector, count: int, df: Vector) -> Vector:
    """The chance that any pair of `count` equal means has a t statistic this far from zero."""
    q, df = np.sqrt(2) * np.abs(t), np.minimum(df, NORMAL_DF)
    p, usable = np.full(len(q), np.nan), np.flatnonzero(np.isfinite(q) & (df > 0))
    for at in range(0, len(usable), PAIRS_AT_ONCE):
        rows = usable[at : at + PAIRS_AT_ONCE]
        p[rows] = _tail(q[rows, None], count, df[rows, None])
    return p


def _tail(q: Vector, count: int, df: Vector) -> Vector:
    peak = -np.log1p(q**2 / (2 * df)) / 2  # of the integrand, were there two means
    low, high = peak - 18 / df - 5 / np.sqrt(df), peak + np.log1p(10 / np.sqrt(df))
    log_s = low + (high - low) * np.linspace(0, 1, NODES)
    half = df / 2
    stirling = special.gammaln(half) - half * np.log(half) + half
    stirling = np.where(half > 1e4, np.log(2 * np.pi / half) / 2 + 1 / (12 * half), stirling)
    log_density = np.log(2) - stirling + half * (2 * log_s - np.expm1(2 * log_s))
    log_tail = _log_range_tail(count)(np.minimum(q * np.exp(log_s), WIDEST_RANGE))
    total = np.exp(log_density + log_tail).sum(axis=1) * (high - low)[:, 0] / (NODES - 1)
    return np.minimum(total, 1)  # type: ignore[no-any-return]


def critical_tukey(level: float, count: int, df: Vector) -> Vector:
    """The number of standard errors in half of intervals that all hold together at `level`."""
    df, result = np.minimum(df, NORMAL_DF), np.full(len(df), np.nan)
    usable = df > 0
    distinct, at = np.unique(df[usable], return_inverse=True)
    if len(distinct) <= EXACT_QUANTILES:
        found = _bisect(level, count, distinct)
    else:
        curve = Chebyshev.interpolate(
            lambda log_df: np.log(_bisect(level, count, np.exp(log_df))),
            EXACT_QUANTILES,
            np.log(distinct[[0, -1]]) + np.array([0, 0.01]),
        )
        found = np.exp(curve(np.log(distinct)))
    result[usable] = found[at]
    return result


def _bisect(level: float, count: int, df: Vector) -> Vector:
    """It lies between the critical value of one pair and Bonferroni's for them all."""
    low, high = (-special.stdtrit(df, (1 - level) / n) for n in (2, count * (count - 1)))
    for _ in range(36):
        middle = np.sqrt(low * high)
        short = tukey_p(middle, count, df) > 1 - level
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.sqrt(low * high)  # type: ignore[no-any-return]
