"""When a row's leverage counts as 1, and the part of it that absorbed effects account for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.errors import OlskitError, listing
from olskit.linalg.arrays import Vector
from olskit.linalg.products import row_dots
from olskit.solve.absorbing.trends import entries, reciprocal
from olskit.solve.effect_basis import MOST_LEVELS, EffectBasis
from olskit.solve.regression import Regression

# Nearer to 1 than this, 1 − h is mostly rounding.
LEVERAGE_ONE = 1e-9
# Leaving out a row or cluster with less leverage moves a variance by under 1%, and an estimate
# that rests on such groups has over 200 degrees of freedom.
NEGLIGIBLE_LEVERAGE = 0.005


def one_minus_leverage(leverage: Vector) -> Vector:
    """1 − h, or NaN for a row that fits itself."""
    return np.where(leverage > 1 - LEVERAGE_ONE, np.nan, 1 - leverage)


@dataclass(frozen=True)
class AbsorbedLeverage:
    """A row's share of its level of the largest factor, and its leverage on any others."""

    factor: Groups
    weights: Vector  # of its levels
    others: EffectBasis | None

    def __call__(self, block: Block) -> Vector:
        share = level_share(self.factor, self.weights, block)
        if self.others is None:
            return share
        pieces = map(self.others.rows, block.pieces(width=self.others.rank + 1))
        squares = np.concatenate([row_dots(rows, rows) for rows in pieces])
        return share + (squares if block.precision is None else squares * block.precision)  # type: ignore[no-any-return]


def absorbed_leverage(regression: Regression, purpose: str) -> AbsorbedLeverage | None:
    absorbed = regression.absorbed
    if absorbed is None:
        return None
    major, *minors = absorbed.factors
    others = effect_basis(regression, major, minors, purpose) if minors else None
    return AbsorbedLeverage(major, absorbed.weights[0], others)


def effect_basis(
    regression: Regression, major: Groups | None, minors: Sequence[Groups], purpose: str
) -> EffectBasis:
    levels = sum(factor.width for factor in minors)
    if levels > MOST_LEVELS:
        raise OlskitError(
            f"{purpose} needs the leverage of the effects of "
            f"{listing(f'`{factor.label}`' for factor in minors)}, whose {levels:,} levels are "
            f"above the limit of {MOST_LEVELS:,}. Standard errors by default, CR1 and "
            "HC1 do without it."
        )
    return EffectBasis.of(regression.sample, major, minors)


def level_share(factor: Groups, weights: Vector, block: Block) -> Vector:
    """A row's leverage on the mean of its level, and on any trend."""
    total = weights.take(block.of(factor.codes(block.chunk)))
    share = (1 if block.precision is None else block.precision) / total
    return share if factor.trend is None else share + trend_basis(factor, block) ** 2


def trend_basis(factor: Groups | None, block: Block, whitened: bool = True) -> Vector:
    """A row's entry in its level's trend, scaled to length 1. Zero if there is no trend."""
    if factor is None or factor.trend is None:
        return np.zeros(block.size)
    (levels, _), (_, times) = entries(factor, block.chunk, block.kept)
    precision = block.precision if whitened and block.precision is not None else 1
    return times * np.sqrt(precision * reciprocal(factor.trend.squares[levels]))  # type: ignore[no-any-return]
