"""What deleting each row would do, in closed form (Belsley, Kuh and Welsch, 1980)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from olskit.design.block import Block
from olskit.estimators.regression import Regression
from olskit.estimators.scores import Scores
from olskit.inference.leverage import absorbed_leverage, free_share
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import times

MEASURES = ("leverage", "std_resid", "student_resid", "cooks_d", "dffits")


@dataclass(frozen=True)
class Deletion:
    """With `freq`, deleting a row means deleting one of its repeats."""

    scores: Scores
    extra: Callable[[Block], Vector] | None
    unit_loadings: Matrix  # each coefficient's, scaled to length 1; NaN if it is aliased
    rss: float
    df: float
    parameters: int

    @classmethod
    def of(cls, regression: Regression, purpose: str = "Influence") -> "Deletion":
        solution = regression.solution
        lengths = np.linalg.norm(solution.loadings, axis=1, keepdims=True)
        return cls(
            Scores.of(solution, with_bread=True),
            absorbed_leverage(regression, purpose),
            solution.loadings / np.where(lengths > 0, lengths, np.nan),
            solution.rss,
            regression.df_resid,
            regression.parameters,
        )

    def leverage(self, block: Block, q: Matrix | None = None) -> Vector:
        leverage = self.scores.leverage(block, q)
        return leverage if self.extra is None else leverage + self.extra(block)

    def press(self, block: Block) -> float:
        """Σ w·(e/(1 − h))²: the sum of squares of the errors in predicting each row without it."""
        errors = self.scores.residuals(block) / free_share(self.leverage(block))
        return float(errors @ (errors if block.weight is None else errors * block.weight))

    def measures(self, block: Block) -> Matrix:
        """The columns in `MEASURES`, then DFBETAS for each coefficient, as R defines them."""
        rotated = self.scores.rotated(block)
        q, residual = rotated[:, :-1], rotated[:, -1]
        result = np.empty((len(MEASURES) + len(self.unit_loadings), block.size))
        result[0] = leverage = self.leverage(block, q)
        root = 1.0 if block.precision is None else np.sqrt(block.precision)
        with np.errstate(divide="ignore", invalid="ignore"):
            free = free_share(leverage)
            variance = self.rss / self.df if self.rss and self.df > 0 else np.nan
            result[1] = standard = residual * root / np.sqrt(free * variance)
            remaining = (self.df - standard**2) / (self.df - 1 if self.df > 1 else np.nan)
            result[2] = student = standard / np.sqrt(np.maximum(remaining, 0))
            odds = leverage / free
            result[3] = standard**2 * odds / self.parameters
            result[4] = student * np.sqrt(odds)
            scale = student * root / np.sqrt(free)
            np.multiply(times(q, self.unit_loadings.T).T, scale, out=result[len(MEASURES) :])
        return result.T
