"""Rows whose leverage is so near 1 that subtraction cannot tell how near.

The hat matrix H is idempotent and H·e = 0. So over the other rows j, Σ H_ij² = h·(1 − h) and
Σ H_ij·e_j = −h·e_i, and neither sum cancels.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.inference.leverage import AbsorbedLeverage, trend_basis
from olskit.linalg import extended
from olskit.linalg.arrays import Matrix, Vector
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

EXTREME = 1e-6  # with 1 − h below this, subtraction leaves it fewer than 10 digits
# The basis is good to about 1e-11, so below its square a row has been fitted exactly.
FITTED_EXACTLY = 1e-21


@dataclass(frozen=True)
class ExtremeRow:
    position: int
    where: str
    q: Vector  # whitened
    root: float  # of its weight
    level: int  # of the largest absorbed factor
    trend: float  # its entry in that level's trend, whitened
    others: Vector  # its row of the basis of any other factors, whitened


def extreme_rows(
    projector: Projector, effects: AbsorbedLeverage | None, rows: Block
) -> list[ExtremeRow]:
    assert rows.kept is not None
    roots = np.ones(rows.size) if rows.precision is None else np.sqrt(rows.precision)
    q = projector.rotated(rows)[:, :-1] * roots[:, None]
    levels, others = np.zeros(rows.size, int), np.zeros((rows.size, 0))
    if effects is not None:
        levels = rows.of(effects.factor.codes(rows.chunk))
        others = effects.others.rows(rows) * roots[:, None] if effects.others else others
    places = map(rows.chunk.locate, rows.kept)
    trends = trend_basis(effects.factor if effects else None, rows)
    return list(map(ExtremeRow, rows.positions(), places, q, roots, levels, trends, others))


def leverage_gaps_and_residuals(
    regression: Regression,
    projector: Projector,
    effects: AbsorbedLeverage | None,
    rows: list[ExtremeRow],
) -> tuple[Vector, Vector]:
    """Each row's 1 − h and its whitened residual, by one pass."""
    basis, q, within = regression.solution.basis, np.array([row.q for row in rows]).T, None
    reach = extended.matmul(basis, q) if projector.exact else extended.extend(basis.hi @ q)
    if effects is not None:
        levels = np.array([row.level for row in rows])
        shares = np.array([row.root for row in rows]) / effects.weights[levels]
        trends, others = np.array([row.trend for row in rows]), [row.others for row in rows]
        within = effects, levels, shares, trends, np.array(others).T
    sums = partial(_sums, projector, reach, within)
    squares, products = regression.sample.reduce(sums, projector.exact)
    leverage = (1 + np.sqrt(1 - 4 * squares)) / 2
    return squares / leverage, -products / leverage


def _sums(
    projector: Projector,
    reach: extended.Extended,
    within: tuple[AbsorbedLeverage, Vector, Vector, Vector, Matrix] | None,
    whole: Block,
) -> Matrix:
    total = np.zeros((2, reach.hi.shape[1]))
    for block in whole.pieces(width=total.shape[1] + (len(within[-1]) if within else 0)):
        hat = block.exact_times(reach) if projector.exact else block.times(reach.hi)
        if within is not None:
            effects, levels, shares, trends, others = within
            if effects.factor.trend is not None:
                shares = shares + np.outer(
                    trend_basis(effects.factor, block, whitened=False), trends
                )
            hat += (block.of(effects.factor.codes(block.chunk))[:, None] == levels) * shares
            if effects.others is not None:
                hat += effects.others.rows(block) @ others
        precision = np.ones(block.size) if block.precision is None else block.precision
        hat[hat**2 * precision[:, None] > 0.5] = 0  # only a row's own entry is this large
        weight = precision if block.freq is None else precision * block.freq
        total += [weight @ hat**2, (weight * projector.residuals(block)) @ hat]
    return total
