"""The working covariance: a shock to each cell that is autoregressive in time, and row noise.

The shocks follow (1 − ρ·L)·(1 − Φ·Lˢ)·f = white noise, where Φ is 0 unless some lag s stands out.
Residuals are less persistent than errors, so the parameters are those at which the residuals'
*expected* autocovariances are the observed ones. The model sets only a correction and the degrees
of freedom: the variance itself comes from the scores.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from olskit.inference.vcov.cosines.cells import CellSums
from olskit.inference.vcov.cosines.shocks import ShockCovariance
from olskit.linalg.arrays import Indices, Matrix

ROUNDS = 4  # of matching the autocovariances; each leaves a fraction of the last one's error
LONGEST_SEASON = 60  # which covers weeks in a year, and minutes in an hour
FEWEST_SEASONS = 4
FALSE_SEASON = 0.05  # the chance of finding a season where there is none
MOST_SEASONAL = 0.9
# Standard errors added to ρ, which gives its upper quartile: too low a value costs more coverage
# than too high a one gains.
CAUTION = 0.67


@dataclass(frozen=True)
class WorkingCovariance:
    shocks: ShockCovariance  # the covariance of `CellSums.e` that the shocks make
    noise: float  # the variance of a row's own error


def fit_working(
    cells: CellSums, positions: Indices, df_resid: float, demeaned: bool
) -> WorkingCovariance:
    """`demeaned` says that each series' mean was absorbed, and so is not among the regressors."""
    e, filled = cells.e, cells.size > 0
    # The rows' spread about their cell's mean measures the noise. A cell of one row has none.
    df_cells = filled.sum() - (cells.q**2).sum() - demeaned * len(e)
    within, df_within = cells.rss - (e**2).sum(), df_resid - df_cells
    noise = within / df_within if df_within >= 1 and within > 1e-9 * cells.rss else 0.0
    means = cells.size / np.linalg.norm(cells.size, axis=1, keepdims=True) if demeaned else None
    shocks = partial(ShockCovariance, positions, cells.size, means)
    white = replace(shocks(), size=1.0 * filled)

    def matched(season: int) -> tuple[float, float, float]:
        """ρ, Φ and the shocks' variance."""
        pairs = [_pairs(positions, lag) for lag in (0, 1, season)[: 3 if season else 2]]
        counts = [(cells.size[:, a] * cells.size[:, b]).sum() or np.inf for a, b in pairs]
        seen = np.array([(e[:, a] * e[:, b]).sum() for a, b in pairs])
        seen -= noise * _expected(white, cells.q, pairs)
        if seen[0] <= 1e-9 * cells.rss:
            return 0.0, 0.0, 0.0
        seen, most = seen / counts, 1 - 2 / len(positions)
        rho = phi = 0.0
        for turn in range(ROUNDS + 1):
            expected = _expected(shocks(rho, phi, season), cells.q, pairs) / counts
            if expected[0] < 1e-9:  # the regressors take all of any shock
                return 0.0, 0.0, 0.0
            if turn < ROUNDS:
                short = seen / seen[0] - expected / expected[0]
                before, rho = rho, float(np.clip(rho + short[1], -most, most))
                if season:  # less what the step in ρ has added at that lag
                    step = short[2] - (rho**season - before**season)
                    phi = float(np.clip(phi + step, -MOST_SEASONAL, MOST_SEASONAL))
        error = np.sqrt((1 - rho**2) / filled.sum())
        return min(rho + CAUTION * error, most), phi, float(seen[0] / expected[0])

    season = _season(e, positions)
    rho, phi, variance = matched(season)
    return WorkingCovariance(
        shocks(rho, phi, season, variance), noise if variance else noise or 1.0
    )


def _pairs(positions: Indices, lag: int) -> tuple[Indices, Indices]:
    """The cells that are `lag` apart: the earlier ones, and the later."""
    later = np.minimum(np.searchsorted(positions, positions + lag), len(positions) - 1)
    earlier = np.flatnonzero(positions[later] == positions + lag)
    return earlier, later[earlier]


def _expected(omega: ShockCovariance, q: Matrix, pairs: list[tuple[Indices, Indices]]) -> Matrix:
    """For each set of pairs, the sum of their entries in M·Ω·M, where M = I − q·qᵀ."""
    spread = omega @ q
    half = spread - q @ (q.mT @ spread).sum(axis=0) / 2  # M·Ω·M = Ω − q·halfᵀ − half·qᵀ
    return np.array(
        [omega.total(a, b) - (q[:, a] * half[:, b] + half[:, a] * q[:, b]).sum() for a, b in pairs]
    )


def _season(e: Matrix, positions: Indices) -> int:
    """The lag, if any, at which what an AR(1) leaves of the residuals is clearly correlated."""
    lags = np.arange(2, min(LONGEST_SEASON, len(positions) // FEWEST_SEASONS) + 1)
    earlier, later = _pairs(positions, 1)
    if not len(lags) or not e[:, earlier].any():
        return 0
    rho = (e[:, earlier] * e[:, later]).sum() / (e[:, earlier] ** 2).sum()
    left, times = e[:, later] - rho * e[:, earlier], positions[later]
    ahead = np.minimum(np.searchsorted(times, times + lags[:, None]), len(times) - 1)
    products = left[:, None] * left[:, ahead] * (times[ahead] == times + lags[:, None])
    norms = np.sqrt(np.einsum("slt,slt->l", products, products))
    scores = products.sum(axis=(0, 2)) / np.where(norms > 0, norms, 1)
    best = int(np.argmax(np.abs(scores)))
    clear = abs(scores[best]) > -special.ndtri(FALSE_SEASON / 2 / len(lags))
    return int(lags[best]) if clear else 0
