"""When a row's leverage counts as 1, and the part of it that absorbed effects account for."""

from collections.abc import Callable
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector
from olskit.solve.regression import Regression

# Nearer to 1 than this, 1 − h is mostly rounding.
LEVERAGE_ONE = 1e-9


def one_minus_leverage(leverage: Vector) -> Vector:
    """1 − h, or NaN for a row that fits itself."""
    return np.where(leverage > 1 - LEVERAGE_ONE, np.nan, 1 - leverage)


def absorbed_leverage(regression: Regression, purpose: str) -> Callable[[Block], Vector] | None:
    """A row's share of its level's weight. With several factors there is no closed form."""
    absorbed = regression.absorbed
    if absorbed is None:
        return None
    if len(absorbed.factors) > 1:
        raise OlskitError(
            f"{purpose} needs the leverage of the whole model, which is not computed when several "
            "factors are absorbed. Use CR1 or HC1, or absorb one factor and write the others as "
            "C(factor)."
        )
    return partial(level_share, absorbed.factors[0], absorbed.weights[0])


def level_share(factor: Groups, weights: Vector, block: Block) -> Vector:
    total = weights.take(block.of(factor.codes(block.chunk)))
    return (1 if block.precision is None else block.precision) / total
