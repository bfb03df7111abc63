"""Leverage, Cook's distance and what else deleting a row would do (Belsley, Kuh and Welsch, 1980).

The conventions are R's. With `freq`, deleting a row means deleting one of its repeats.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.inference.leverage import absorbed_leverage, level_share, one_minus_leverage
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import times
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

MEASURES = ("leverage", "std_resid", "student_resid", "cooks_d", "dffits")


def standardised_residuals(whitened: Vector, leverage: Vector, sigma: float) -> Vector:
    """r = e/(σ·√(1 − h)). NaN for a row that fits itself."""
    return whitened / (sigma * np.sqrt(one_minus_leverage(leverage)))


def studentised_residuals(standardised: Vector, df: float) -> Vector:
    """t = r·√((df − 1)/(df − r²)), which is r with σ taken from the other rows."""
    if df == np.inf:  # σ is known
        return standardised
    remaining = (df - standardised**2) / (df - 1 if df > 1 else np.nan)
    return np.asarray(standardised / np.sqrt(np.maximum(remaining, 0)))


def cooks_distance(standardised: Vector, leverage: Vector, parameters: float) -> Vector:
    """D = r²·h/(k·(1 − h)) (Cook, 1977). Absorbed effects count among the k parameters."""
    return np.asarray(standardised**2 * leverage / (parameters * one_minus_leverage(leverage)))


@dataclass(frozen=True)
class Influence:
    projector: Projector
    level_share: Callable[[Block], Vector] | None  # the leverage of the effects, or the largest's
    other_factors: float  # the mean leverage of any others, which stands in for each row's own
    unit_loadings: Matrix  # each coefficient's, scaled to length 1; NaN if it is aliased
    sigma: float
    df: float
    parameters: float

    @classmethod
    def of(cls, regression: Regression, purpose: str = "Influence") -> "Influence":
        """Exact, and so refused if the smaller absorbed factors have too many levels."""
        effects = absorbed_leverage(regression, purpose)
        return replace(cls.approximate(regression), level_share=effects, other_factors=0.0)

    @classmethod
    def approximate(cls, regression: Regression) -> "Influence":
        solution, absorbed, df = regression.solution, regression.absorbed, regression.df_resid
        sigma = np.sqrt(solution.rss / df) if solution.rss and df > 0 else np.nan
        if isinstance(regression, Linearised) and regression.dispersion_df == np.inf:
            sigma, df = np.sqrt(regression.dispersion), np.inf
        lengths = np.linalg.norm(solution.r_inverse, axis=1, keepdims=True)
        return cls(
            Projector.of(solution, with_bread=True),
            partial(level_share, absorbed.factors[0], absorbed.weights[0]) if absorbed else None,
            (absorbed.df - absorbed.rank([0])) / regression.nobs if absorbed else 0.0,
            solution.r_inverse / np.where(lengths > 0, lengths, np.nan),
            sigma,
            df,
            regression.parameters,
        )

    def leverage(self, block: Block, q: Matrix | None = None) -> Vector:
        """h = w·qᵀq, plus the row's share of its absorbed level's weight."""
        leverage = self.projector.leverage(block, q)
        if self.level_share is not None:
            leverage += self.level_share(block)
        if self.other_factors:
            leverage += np.minimum(self.other_factors, (1 - leverage) / 2)
        return leverage

    def press(self, block: Block) -> float:
        """Σ w·(e/(1 − h))²: the sum of squares of the errors in predicting each row without it."""
        errors = self.projector.residuals(block) / one_minus_leverage(self.leverage(block))
        return float(errors @ (errors if block.weight is None else errors * block.weight))

    def measures(self, block: Block) -> Matrix:
        """The columns in `MEASURES`, then DFBETAS for each coefficient."""
        rotated = self.projector.rotated(block)
        q, residual = rotated[:, :-1], rotated[:, -1]
        result = np.empty((len(MEASURES) + len(self.unit_loadings), block.size))
        root = 1.0 if block.precision is None else np.sqrt(block.precision)
        with np.errstate(divide="ignore", invalid="ignore"):
            result[0] = h = self.leverage(block, q)
            result[1] = r = standardised_residuals(residual * root, h, self.sigma)
            result[2] = t = studentised_residuals(r, self.df)
            result[3] = cooks_distance(r, h, self.parameters)
            result[4] = t * np.sqrt(h / one_minus_leverage(h))
            scale = t * root / np.sqrt(one_minus_leverage(h))
            np.multiply(times(q, self.unit_loadings.T).T, scale, out=result[len(MEASURES) :])
        return result.T
