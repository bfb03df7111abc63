"""An interval's ends, from the error of the mean and that of one new row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.inference.prediction.noise import Noise
from olskit.inference.wald import critical_t
from olskit.linalg.arrays import Vector


@dataclass(frozen=True)
class RowError:
    """A new row's own error, at weight 1: its sd, and its interval in those units."""

    sd: Any
    lower: Any
    upper: Any


@dataclass(frozen=True)
class MeanError:
    """The error of a new row's fitted mean."""

    variance: Any
    multiplier: Any
    least: Any = 0.0  # the margin of its confidence interval, which a prediction interval holds


@dataclass(frozen=True)
class Errors:
    """The errors at one level: as `noise` has learned them, or else normal and even."""

    sigma: float
    student: float
    noise: Noise | None = None
    limits: tuple[Vector, Vector] | None = None  # at the knots of `noise`

    @classmethod
    def at(cls, level: float, sigma: float, df: float, noise: Noise | None) -> "Errors":
        student = float(critical_t(level, df))
        return cls(sigma, student, noise, noise.shape.limits(level) if noise else None)

    def of(self, block: Block, fit: Vector, weight: Vector | float, newest: Any) -> RowError:
        """`newest` is the share of the variance that is one shock's.

        The residuals show the shape of one shock. A forecast sums several, and is nearer normal.
        """
        if self.noise is None or self.limits is None:
            return RowError(self.sigma, -self.student, self.student)
        spread = self.noise.spread
        # As one complex number, so that the knots are searched once for both ends.
        ends = np.interp(fit, spread.features.knots, self.limits[0] + 1j * self.limits[1])
        normal = (1 - newest) * self.student
        sd = spread.sd(block, fit, weight)
        return RowError(sd, newest * ends.real - normal, newest * ends.imag + normal)


def prediction_interval(
    fit: Vector, error: RowError, scale: Any, mean: MeanError
) -> tuple[Vector, Vector, Vector, Vector]:
    """`fit`, `se`, `lower` and `upper`. `scale` multiplies the variance of the row's error.

    On each side the margins of the row and of the mean add in squares, which for normal errors is
    the textbook's t·√(xᵀVx + σ²/w).
    """
    own, margin = error.sd**2 * scale, mean.multiplier**2 * mean.variance
    below, above = (
        np.maximum(np.sqrt(end**2 * own + margin), mean.least) for end in (error.lower, error.upper)
    )
    return fit, np.broadcast_to(np.sqrt(mean.variance + own), fit.shape), fit - below, fit + above
