"""Variances that are near zero only because a few rows happen to agree.

If all the rows of a small level say "no", their residuals vanish, and the jackknife with them. That
happens far more often than a t distribution allows, and one such level would decide a joint test.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from olskit.design.block import Block
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.tiles import cholesky

SHARE = 0.2  # of the classical variance, below which one is in doubt
# With more degrees of freedom it is believed. Rows that can take only two values agree for longer.
MOST_DF, MOST_DF_TWO_VALUES = 15.0, 200.0
MOST_COLUMNS = 500  # with more, the axes of a variance take too long to find

DfOf = Callable[[Matrix], Vector]  # the degrees of freedom of each row, as a contrast


@dataclass(frozen=True)
class Ties:
    pooled: float  # the classical variance, for each unit of aᵀa
    two_valued: bool  # the response

    @classmethod
    def of(cls, model: Linearised, meat: Matrix, df_of: DfOf) -> "Ties | None":
        """None if no direction is in doubt."""
        pooled = float(model.solution.rss / model.df_resid)  # measured, even where a model fixes it
        if not cholesky(meat - SHARE * pooled * np.eye(len(meat)))[1]:
            return None
        sizes, axes = np.linalg.eigh(meat)
        if not cls(pooled, two_valued=True).doubts(sizes, df_of(axes.T)).any():
            return None
        values = model.sample.before_steps().reduce(_some_responses)
        return cls(pooled, len(set(values)) == 2)

    def doubts(self, variances: Vector, df: Vector) -> Mask:
        """`variances` are for each unit of aᵀa."""
        few = df < (MOST_DF_TWO_VALUES if self.two_valued else MOST_DF)
        return few & (variances < SHARE * self.pooled)

    def raised(self, variance: Matrix, df_of: DfOf) -> Matrix:
        """With each doubtful eigenvalue drawn towards the pooled one, the more as it nears zero."""
        sizes, axes = np.linalg.eigh(variance)
        added = (self.pooled - sizes / SHARE) * self.doubts(sizes, df_of(axes.T))
        return variance + axes * added @ axes.T  # type: ignore[no-any-return]


def _some_responses(block: Block) -> list[float]:
    """The least, the greatest, and one between them if there is one."""
    y = block.dense[:, -1]
    low, high = y.min(), y.max()
    return [low, high, y[((low < y) & (y < high)).argmax()]]
