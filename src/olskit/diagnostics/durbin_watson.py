"""The test of Durbin and Watson (1950), with its p given X and normal errors, as R's `dwtest`."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from olskit.diagnostics.autocorrelation import Lagged
from olskit.diagnostics.row_values import Sums
from olskit.inference.wald import Test
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.products import cross, row_dots

#: With fewer rows the distribution is computed exactly, and with more it is as good as normal.
EXACT_ROWS = 100
_STEP = 0.08


@dataclass(frozen=True)
class Differences(Sums):
    """Of the residuals e and the basis Q, from one period to the next."""

    squares: float  # Σ (Δe_t)²
    gram: Matrix  # ΔQᵀΔQ
    turns: float  # Σ Δq_tᵀΔq_{t−1}
    pairs: int
    triples: int

    @classmethod
    def of(cls, q: Lagged, e: Lagged) -> "Differences":
        steps = (q.now - q.lag1) * q.paired[:, None]
        squares = float((e.now - e.lag1) ** 2 @ e.paired)
        turns = float(row_dots(steps, q.lag1 - q.lag2) @ q.triple)
        return cls(squares, cross(steps, steps), turns, int(e.paired.sum()), int(e.triple.sum()))


def durbin_watson(
    sums: Differences, rss: float, df: float, rows: tuple[Indices, Matrix] | None
) -> Test:
    """d = Σ (e_t − e_{t−1})² / Σ e_t². Given every row's clock and Q, p is exact."""
    d = float(sums.squares / rss)
    p = _approximate_p(d, sums, df) if rows is None else _exact_p(d, *rows)
    return Test(d, p, note="against positive autocorrelation")


def _approximate_p(statistic: float, sums: Differences, df: float) -> float:
    """From the exact mean and variance. The traces are of MA and (MA)², where d = eᵀAe/eᵀe."""
    trace = 2 * sums.pairs - np.trace(sums.gram)
    along = 2 * np.trace(sums.gram) - 2 * sums.turns
    trace_of_square = 4 * sums.pairs + 2 * sums.triples - 2 * along + (sums.gram**2).sum()
    mean = trace / df
    variance = 2 * (trace_of_square - trace * mean) / (df * (df + 2))
    return float(special.ndtr((statistic - mean) / np.sqrt(variance))) if variance > 0 else np.nan


def _exact_p(statistic: float, clock: Indices, q: Matrix) -> float:
    complement = np.linalg.qr(q, mode="complete")[0][:, q.shape[1] :]
    differences = np.diff(complement, axis=0)[np.diff(clock) == 1]
    weights = np.linalg.eigvalsh(differences.T @ differences) - statistic
    if weights[0] >= 0 or weights[-1] <= 0:
        return float(weights[0] < 0)
    return _below_zero(weights) if weights.sum() > 0 else 1 - _below_zero(-weights)


def _below_zero(weights: Vector) -> float:
    """P(Σ λχ²₁ < 0), by inverting the moment generating function along a line through its saddle.

    Unlike Imhof's integral along the axis, this keeps the digits of a tiny probability.
    """
    edge = 0.5 / weights.min()
    trials = edge * np.linspace(0.01, 0.99, 50)
    logs = -0.5 * np.log1p(-2 * np.outer(trials, weights)).sum(axis=1) - np.log(-trials)
    saddle = trials[logs.argmin()]
    scale = min(-saddle, saddle - edge)
    t = np.arange(0, 8 + 70 / len(weights), _STEP)
    y = scale * np.sinh(t)
    ratios = np.outer(y, 2 * weights / (1 - 2 * saddle * weights))
    size = -0.25 * np.log1p(ratios**2).sum(axis=1) - 0.5 * np.log1p((y / saddle) ** 2)
    angle = 0.5 * np.arctan(ratios).sum(axis=1) - np.arctan(y / saddle)
    values = np.exp(size) * np.cos(angle) * np.cosh(t)
    return float(np.exp(logs.min()) * scale * _STEP * (values.sum() - values[0] / 2) / np.pi)
