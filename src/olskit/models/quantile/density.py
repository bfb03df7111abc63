"""The sandwich of a quantile fit: its bread is the errors' density at the fit (Powell, 1991).

Cov(b) = B⁻¹·Var(Σ w·ψ·x)·B⁻¹ with B = Σ w·fᵢ·xxᵀ and ψ = q − [e < 0]. Here fᵢ is a uniform
kernel of the residual. Rows on the fit were put there by the optimum and say nothing of the
density, so they take the mean of the others, which also keeps B regular for a rare level.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from olskit.design.block import Block
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.quantile.optimum import Optimum, Plane
from olskit.solve.row_quantiles import row_quantiles

# The optimum passes through k rows. More than this many times k means that the response has ties.
TIED = 4
# So that at least this many rows lie within the bandwidth, however extreme the quantile.
FEWEST_ROWS = 4


@dataclass(frozen=True)
class Score:
    """ψ over the mean density, which has the response's units as a residual does."""

    plane: Plane
    q: float
    on_the_fit: float  # ψ there
    density: float

    def __call__(self, block: Block) -> Block:
        projector, tie = self.plane.projector, self.plane.tie
        residuals = projector.residuals(block)
        psi = np.where(np.abs(residuals) <= tie, self.on_the_fit, self.q - (residuals < 0))
        return projector.with_residuals(block, psi / self.density)


def hall_sheather(q: float, rows: float) -> float:
    """The bandwidth, as a share of the rows, for a 95% interval (Hall and Sheather, 1988)."""
    z = ndtri(q)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    return float((ndtri(0.975) ** 2 * 1.5 * density**2 / (2 * z * z + 1) / rows) ** (1 / 3))


def sandwich(found: Optimum, q: float) -> tuple[Score, Matrix] | None:
    """The score, and the bread in Q over the mean density. None if every row is on the fit."""
    plane, (below, on, above) = found.plane, found.counts
    rank, exact = len(plane.step), plane.projector.exact
    if not below + above:
        return None
    half = max(hall_sheather(q, below + on + above), FEWEST_ROWS / 2 / (below + above))
    shares = (below / (below + above) + np.array([-half, half])).clip(0, 1)
    low, high = row_quantiles(found.rows, partial(_off_the_fit, plane), shares, exact)
    window = _Window(plane, min(low, 0.0), max(high, 0.0))
    kernel, tied, total = found.rows.reduce(partial(_kernel_sums, window), exact)
    density = total / (found.masses[0] + found.masses[2])
    bread = plane.projector.to_basis(kernel / density + tied)
    return Score(plane, q, _on_the_fit(found, q, rank), density), bread


def has_ties(on_the_fit: float, rank: int) -> bool:
    return on_the_fit > TIED * rank


def _on_the_fit(found: Optimum, q: float, rank: int) -> float:
    """The k basis rows count with the smaller tail, from which the optimum mostly took them.

    Many tied rows instead share the value at which the scores sum to zero.
    """
    below, on, above = found.masses
    if has_ties(found.counts[1], rank):
        return float(np.clip(((1 - q) * below - q * above) / on, q - 1, q))
    return q - 1 if q < 0.5 else q


@dataclass(frozen=True)
class _Window:
    plane: Plane
    low: float
    high: float


def _off_the_fit(plane: Plane, block: Block) -> tuple[Vector, Vector | None]:
    residuals = plane.projector.residuals(block)
    off = np.abs(residuals) > plane.tie
    return residuals[off], None if block.freq is None else block.freq[off]


def _kernel_sums(window: _Window, block: Block) -> tuple[Matrix, Matrix, float]:
    """Σ w·f·xxᵀ and Σ w·f over the rows off the fit, and between them Σ w·xxᵀ over those on it."""
    projector, tie = window.plane.projector, window.plane.tie
    residuals = projector.residuals(block)
    near = np.flatnonzero((residuals >= window.low - tie) & (residuals <= window.high + tie))
    columns, residuals = projector.columns(block[near]), residuals[near]
    weight = np.ones(len(near)) if columns.weight is None else columns.weight
    on = np.abs(residuals) <= tie
    kernel = weight * ~on / (window.high - window.low)
    return columns.gram(kernel), columns.gram(weight * on), float(kernel.sum())
