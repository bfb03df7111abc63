"""Sums over rows that are so many periods apart, the correlogram, and the Ljung-Box test.

Rows are paired by their clock, so a pair never spans two units and gaps are kept.
"""

from dataclasses import dataclass

import numpy as np

from olskit.diagnostics.row_values import Sums
from olskit.inference.wald import Test, chi_squared_test
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector


@dataclass(frozen=True)
class Autocovariances(Sums):
    """For each lag from 0."""

    pairs: Vector
    members: Vector  # Σ (e_t + e_{t−k})
    products: Vector  # Σ e_t·e_{t−k}

    @classmethod
    def of(cls, clock: Indices, e: Vector, size: int, lags: int) -> "Autocovariances":
        """Of the pairs whose later row is among the last `size`."""
        first, sums = len(clock) - size, np.zeros((3, lags + 1))
        for back in range(min(lags, len(clock) - 1) + 1):
            later = slice(max(first, back), len(clock))
            earlier = slice(later.start - back, len(clock) - back)
            gap = clock[later] - clock[earlier]
            if gap.max() == back:
                a, b = e[later], e[earlier]
                sums[:, back] += np.array([len(gap), a.sum() + b.sum(), a @ b])
            else:
                near = gap <= lags
                a, b = e[later][near], e[earlier][near]
                sums += [np.bincount(gap[near], each, lags + 1) for each in (None, a + b, a * b)]
        return cls(*sums)

    @property
    def correlation(self) -> Vector:
        """From lag 1: Σ e_t·e_{t−k} / Σ e_t² about the mean, as R's `acf`. NaN with no pair."""
        mean = self.members[0] / self.pairs[0] / 2
        centred = self.products - mean * self.members + mean**2 * self.pairs
        return np.where(self.pairs > 0, centred / centred[0], np.nan)[1:]

    @property
    def se(self) -> Vector:
        """Of each correlation, for independent errors: √((n − k)/(n·(n + 2))), with n − k pairs."""
        return np.asarray(np.sqrt(self.pairs[1:] / (self.pairs[0] * (self.pairs[0] + 2))))


def ljung_box(sums: Autocovariances, ar_order: int) -> Test:
    """Q = n·(n + 2)·Σ r_k²/(n − k), on the lags less those fitted (Ljung and Box, 1978)."""
    seen = sums.pairs[1:] > 0
    df = int(seen.sum()) - ar_order
    statistic = ((sums.correlation[seen] / sums.se[seen]) ** 2).sum()
    return chi_squared_test(statistic, df if df > 0 else np.nan)


@dataclass(frozen=True)
class Lagged:
    """Some columns now, and one and two periods before: zero where there is no such row."""

    now: Matrix
    lag1: Matrix
    lag2: Matrix
    paired: Mask  # the row one period before is there
    triple: Mask  # and so is the one before that

    @classmethod
    def of(cls, clock: Indices, columns: Matrix, size: int) -> "Lagged":
        """For the last `size` rows."""
        times, unbroken = clock[-size:], clock[-1] - clock[0] == len(clock) - 1

        def earlier(lag: int) -> tuple[Matrix, Mask]:
            at = times - lag - clock[0] if unbroken else np.searchsorted(clock, times - lag)
            present = clock[np.maximum(at, 0)] == times - lag
            return (columns.T.take(at, axis=-1, mode="clip") * present).T, present

        (lag1, paired), (lag2, two_back) = earlier(1), earlier(2)
        return cls(columns[-size:], lag1, lag2, paired, paired & two_back)

    def __getitem__(self, at: int | slice) -> "Lagged":
        return Lagged(self.now[:, at], self.lag1[:, at], self.lag2[:, at], self.paired, self.triple)


@dataclass(frozen=True)
class Autoregression(Sums):
    """What a regression of one series on its last two values needs."""

    product: float  # Σ e_t·e_{t−1}
    squared_products: float
    later_squares: float  # Σ e_t², over the rows that are paired
    lagged_squares: float  # Σ e_{t−1}²
    triples: float
    gram: Matrix  # of [e_t, e_{t−1}, e_{t−2}], over the triples

    @classmethod
    def of(cls, e: Lagged) -> "Autoregression":
        products, complete = e.now * e.lag1, np.array([e.now, e.lag1, e.lag2]) * e.triple
        return cls(
            products.sum(),
            float(products @ products),
            float(e.now**2 @ e.paired),
            float(e.lag1 @ e.lag1),
            float(e.triple.sum()),
            complete @ complete.T,
        )

    @property
    def rho(self) -> float:
        return float(self.product / np.sqrt(self.later_squares * self.lagged_squares))
