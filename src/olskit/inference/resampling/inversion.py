"""Resampled statistics as functions of the hypothesis, and the interval that inverts the test.

A hypothesis is a distance z from the estimate. The residuals under it are e + z·u, so each draw's
estimate is linear in z and its variance quadratic, and no hypothesis needs new draws (Roodman,
MacKinnon, Nielsen and Webb, 2019).
"""

from dataclasses import dataclass

import numpy as np

from olskit.linalg.arrays import Matrix

TIE = 1e-9  # statistics this close are equal but for rounding, as when a draw repeats the data
FARTHEST = 2.0**16  # standard errors: a hypothesis this far off that stands leaves no bound
BISECTIONS = 36


@dataclass(frozen=True)
class Draws:
    estimates: Matrix  # 2 × draws: the terms in 1 and z
    variances: Matrix  # 3 × draws: the terms in 1, z and z²
    variance: float  # the data's own statistic is z/√variance
    complete: bool  # every possible draw is there once, and so the data itself is among them

    @property
    def count(self) -> int:
        return int(self.estimates.shape[1])

    def p(self, z: float, imposed: bool = True) -> float:
        """The share of statistics, with the data's own, that are as large in size as that one."""
        powers = (z if imposed else 0.0) ** np.arange(3)
        estimates, variances = powers[:2] @ self.estimates, powers @ self.variances
        larger = np.count_nonzero(estimates**2 * self.variance >= (1 - TIE) * z**2 * variances)
        return (int(larger) + (not self.complete)) / (self.count + (not self.complete))

    def reach(self, level: float, step: float) -> float:
        """The z at which p falls to 1 − level, going out from the estimate in doubling steps."""
        near, far, alpha = 0.0, step, 1 - level + 1e-12
        while self.p(far) > alpha:
            if far / step > FARTHEST:
                return float(np.copysign(np.inf, step))
            near, far = far, 2 * far
        for _ in range(BISECTIONS):
            middle = (near + far) / 2
            near, far = (middle, far) if self.p(middle) > alpha else (near, middle)
        return near
