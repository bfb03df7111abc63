"""The estimators whose penalty, if any, is given."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import check_is_fitted

from olskit.api.fit import Fit
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector
from olskit.models.penalised.details import penalty_of
from olskit.sklearn.problem import TrainingSet
from olskit.sklearn.wrapper import Wrapper


class LinearRegression(Wrapper, linear_model.LinearRegression):  # type: ignore[misc]
    """Least squares. `result_` has classical errors; `result_.with_vcov("HC3")` gives others.

    >>> LinearRegression().fit([[1], [2], [3]], [3, 5, 7]).coef_
    array([2.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        problem = TrainingSet.of(self, X, y, sample_weight)
        fit = partial(TrainingSet.least_squares, positive=bool(self.positive))
        first, *others = problem.targets
        fits = [fit(first)]
        if self.positive or not problem.store_shared(self, fit, fits[0]):
            problem.store(self, [*fits, *map(fit, others)], squeeze=False)
        # Over the slopes, L·Lᵀ is the pseudoinverse of the centred cross-product.
        solution = fits[0]._begun.estimate.solution
        self._r_inverse = problem.in_order(fits[0], solution.r_inverse)[1:]
        self._shape = problem.x.shape
        self.__dict__.pop("rank_", None)
        if not (self.positive or fits[0]._begun.estimate.withheld):
            self.rank_ = max(solution.rank - problem.intercept, 0)
        return self

    @property
    def singular_(self) -> Vector:
        """The singular values of X, centred and weighted as in the fit."""
        check_is_fitted(self, "rank_")
        inverses = np.linalg.svd(self._r_inverse, compute_uv=False)[: self.rank_]
        return np.pad(1 / inverses[::-1], (0, min(self._shape) - self.rank_))


class Ridge(Wrapper, linear_model.Ridge):  # type: ignore[misc]
    """Minimise RSS + alpha·‖w‖², in the columns' own units. `alpha` may be one for each target."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        problem = TrainingSet.of(self, X, y, sample_weight)
        targets, alphas = problem.targets, np.ravel(self.alpha).astype(np.float64)
        if len(alphas) not in (1, len(targets)):
            raise OlskitError(
                "Number of targets and number of penalties do not correspond: "
                f"{len(targets)} != {len(alphas)}. Give one alpha, or one for each target."
            )
        positive, alphas = bool(self.positive), np.resize(alphas, len(targets))
        fit = partial(TrainingSet.ridge, alpha=float(alphas[0]), positive=positive)
        first = fit(targets[0])
        if positive or np.ptp(alphas) or not problem.store_shared(self, fit, first, alphas[0]):
            pairs = zip(targets[1:], alphas[1:].tolist(), strict=True)
            problem.store(self, [first, *(target.ridge(a, positive) for target, a in pairs)])
        self.n_iter_, self.solver_ = np.ones(len(targets), int), first.solver
        return self


class _ElasticNetFit(Wrapper):
    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Any:
        problem = TrainingSet.of(self, X, y, sample_weight)
        settings = float(self.alpha), float(self.l1_ratio), bool(self.positive)
        store_lasso(self, problem, [target.lasso(*settings) for target in problem.targets])
        return self


class ElasticNet(_ElasticNetFit, linear_model.ElasticNet):  # type: ignore[misc]
    """Minimise RSS/(2n) + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖²/2)."""


class Lasso(_ElasticNetFit, linear_model.Lasso):  # type: ignore[misc]
    """Minimise RSS/(2n) + alpha·‖w‖₁."""


def store_lasso(model: Any, problem: TrainingSet, fits: list[Fit]) -> None:
    problem.store(model, fits)
    gaps = [penalty.duality_gap for fit in fits if (penalty := penalty_of(fit._begun.estimate))]
    model.dual_gap_ = gaps[0] if len(fits) == 1 else np.array(gaps)
    model.n_iter_ = 1 if len(fits) == 1 else [1] * len(fits)
