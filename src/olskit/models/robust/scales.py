"""The scale of the residuals: their MAD, an M-scale, or one that is held fixed.

Each summarises a block's standardised residuals, and from the merged summary mends the scale.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from olskit.linalg.arrays import Vector
from olskit.models.robust.losses import RESISTANT

NORMAL_MAD = 0.6745  # as MASS rounds it
# A pass keeps about this many residuals, those nearest to the last median.
KEPT_RESIDUALS = 100_000
# Newton's method for the M-scale may change it by no more than this factor at once.
LARGEST_CHANGE = 4.0


def total(values: Vector, freq: Vector | None) -> float:
    return float(values.sum() if freq is None else values @ freq)


@dataclass(frozen=True)
class Fixed:
    def summary(self, u: Vector, freq: Vector | None) -> None:
        return None

    def factor(self, summary: None, median: Callable[[], float]) -> float:
        return 1.0


@dataclass(frozen=True)
class MScale:
    """The s at which Σρ(e/s) is half of its ceiling times n − k, as in R's `lmrob`."""

    df: float

    def summary(self, u: Vector, freq: Vector | None) -> tuple[float, float]:
        return total(RESISTANT.rho(u), freq), total(RESISTANT.psi(u) * u, freq)

    def factor(self, summary: tuple[float, float], median: Callable[[], float]) -> float:
        """One step of Newton's method in log s."""
        loss, fall = summary
        excess, most = loss - RESISTANT.ceiling * self.df / 2, np.log(LARGEST_CHANGE)
        return float(np.exp(excess / fall if abs(excess) < most * fall else np.sign(excess) * most))


@dataclass(frozen=True)
class MAD:
    """median |e| / 0.6745, about zero, as in R's `rlm`."""

    nobs: float

    def summary(self, u: Vector, freq: Vector | None) -> tuple[float, list[Any]]:
        """How many lie below a window about the last median, and those within it."""
        sizes = np.abs(u)
        if self.nobs <= KEPT_RESIDUALS:
            return 0.0, [(sizes, freq)]
        reach = NORMAL_MAD * KEPT_RESIDUALS / self.nobs
        below = sizes < NORMAL_MAD - reach
        within = np.flatnonzero((sizes <= NORMAL_MAD + reach) & ~below)
        count = np.count_nonzero(below) if freq is None else freq @ below
        return float(count), [(sizes[within], None if freq is None else freq[within])]

    def factor(self, summary: tuple[float, list[Any]], median: Callable[[], float]) -> float:
        """`median` finds it by further passes, if it lies outside the window."""
        below, pieces = summary
        sizes, half = np.concatenate([piece for piece, _ in pieces]), self.nobs / 2 - below
        if pieces[0][1] is None:
            sizes.sort()
            counts = np.arange(1.0, len(sizes) + 1)
        else:
            order = sizes.argsort()
            sizes, counts = sizes[order], np.concatenate([f for _, f in pieces])[order].cumsum()
        if half <= 0 or not len(sizes) or half >= counts[-1]:
            return median() / NORMAL_MAD
        # Where exactly half the count lies on each side of a gap, the median is its middle.
        slack = 1e-12 * self.nobs
        ends = counts.searchsorted([half - slack, half + slack]).clip(max=len(sizes) - 1)
        return float(sizes[ends].mean()) / NORMAL_MAD


Scale: TypeAlias = Fixed | MScale | MAD
