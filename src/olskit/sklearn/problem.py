"""What `fit(X, y, sample_weight)` was given, and olskit's fits to it by scikit-learn's rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import (
    _check_sample_weight,
    assert_all_finite,
    check_array,
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from olskit import limits
from olskit.api.fit import Fit
from olskit.data.memory.columns import is_instance
from olskit.data.rereading import changed_error
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.threads import serial_blas
from olskit.models.model import Model
from olskit.models.ols import OLS
from olskit.models.penalised.lasso import Lasso
from olskit.models.penalised.ridge import Ridge
from olskit.results import fitting
from olskit.results.arrays import default_names
from olskit.results.many.batch import AGREEMENT, fit_batch
from olskit.results.spec import Spec


class _Ridge(Ridge):
    """To scikit-learn, a constant column is one like any other, and is penalised."""

    spares_constant = False


class _Lasso(Lasso):
    spares_constant = False


@dataclass(frozen=True)
class TrainingSet:
    x: Any  # an array, or a CSR matrix
    y: Any  # one column for each target, or a vector
    weights: Vector | None
    names: list[str]
    intercept: bool

    @classmethod
    def of(cls, model: Any, x: Any, y: Any, weights: Any, several: bool = True) -> "TrainingSet":
        """Nothing here reads all of X. The fit itself finds what is not finite."""
        model._validate_params()
        y = y.to_numpy() if is_instance(y, "pandas", "Series") else y
        if _is_ready(x, (2,)) and y is not None:
            vars(model).pop("feature_names_in_", None)
        else:
            validate_data(model, x, y, skip_check_array=True)
            x = check_array(x, "csr", ensure_all_finite=False, estimator=model, input_name="X")
        if not _is_ready(y, (1, 2)):
            y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        if len(y) != x.shape[0]:
            check_consistent_length(x, y)
        if weights is not None:
            weights = _check_sample_weight(weights, x, dtype=np.float64, ensure_non_negative=True)
        model.n_features_in_ = x.shape[1]
        names = list(getattr(model, "feature_names_in_", default_names(x.shape[1])))
        y = y if several else column_or_1d(y, warn=True)
        return cls(x, y, weights, _distinct(names), bool(model.fit_intercept))

    @property
    def targets(self) -> list["TrainingSet"]:
        return [self] if self.y.ndim == 1 else [replace(self, y=column) for column in self.y.T]

    @property
    def total_weight(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())

    def take(self, rows: Indices) -> "TrainingSet":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], weights=weights)

    def check_finite(self) -> None:
        assert_all_finite(self.x, input_name="X")
        assert_all_finite(self.y, input_name="y")

    def least_squares(self, positive: bool) -> Fit:
        if positive:
            return self._fit(_Lasso, alpha=0.0, positive=True)
        rows = len(self.y) if self.weights is None else np.count_nonzero(self.weights)
        beyond = issparse(self.x) and len(self.names) > limits.COLUMNS
        if beyond or rows < len(self.names) + self.intercept:
            return self.ridge(0.0)  # whose limit is the shortest slopes
        return self._fit(OLS, vcov="classical")

    def ridge(self, alpha: Any, positive: bool = False) -> Fit:
        if positive:
            return self.lasso(alpha / self.total_weight, 0.0, True)
        return self._penalised(_Ridge, alpha=alpha, vcov="classical")

    def lasso(self, alpha: Any, l1_ratio: float, positive: bool, **options: Any) -> Fit:
        options |= {"alpha": alpha, "l1_ratio": l1_ratio, "positive": positive}
        return self._penalised(_Lasso, **options)

    def _penalised(self, estimator: type[Model], **options: Any) -> Fit:
        return self._fit(estimator, standardize=False, **options)

    def _fit(self, estimator: type[Model], **options: Any) -> Fit:
        options |= {"weights": self.weights, "intercept": self.intercept, "names": self.names}
        try:
            fit = _quietly(estimator, self.x, self.y, options)
        except OlskitError:
            self.check_finite()
            raise
        if fit._begun.estimate.moments.dropped:
            self.check_finite()
        return fit

    def coefficients(self, fit: Fit) -> tuple[Vector, float]:
        """The slopes and the intercept. With an intercept, a constant column gets no slope."""
        vectors = self.in_order(fit, fit._begun.estimate.solution.coef[:, None])[:, 0]
        return vectors[1:], float(vectors[0])

    def in_order(self, fit: Fit, vectors: Matrix) -> Matrix:
        """Vectors over the fit's coefficients, as vectors over the intercept and X's columns.

        Where columns are dependent, the slopes are made the shortest that fit as well.
        """
        solution, design = fit._begun.estimate.solution, fit._begun.estimate.design
        count = vectors.shape[1]
        if solution.aliased:
            assert design.shift is not None
            vectors = np.hstack([vectors, solution.null_space(design.shift)])
        result = np.zeros((len(self.names) + 1, vectors.shape[1]))
        result[len(result) - len(vectors) :] = vectors
        if self.intercept and len(vectors) < len(result):
            at, value = self._constant(fit)
            result[0], result[at] = result[at] * value, 0
        result, null = result[:, :count], result[:, count:]
        if solution.aliased:
            result -= null @ np.linalg.lstsq(null[1:], result[1:], rcond=1e-300)[0]
        return result

    def _constant(self, fit: Fit) -> tuple[int, float]:
        design = fit._begun.estimate.design
        if design.constant_column is not None:
            return design.constant_column, design.constant_value
        assert issparse(self.x)
        least, most = (np.ravel(v.toarray()) for v in (self.x.min(axis=0), self.x.max(axis=0)))
        at = int(np.flatnonzero((least == most) & (least != 0))[0])
        return at + 1, float(least[at])

    def store(self, model: Any, fits: Sequence[Fit], squeeze: bool = True) -> None:
        """`squeeze`: a `y` of one column gives a vector of slopes, as in most of scikit-learn."""
        slopes, intercepts = zip(*map(self.coefficients, fits), strict=True)
        alone = len(fits) == 1
        vars(model).pop("_make_result", None)
        model.result_ = fits[0] if alone else list(fits)
        model.coef_ = slopes[0] if alone and (squeeze or self.y.ndim == 1) else np.array(slopes)
        vector = self.y.ndim == 2 and self.intercept
        model.intercept_ = np.array(intercepts) if vector else np.float64(intercepts[0])

    def store_shared(
        self, model: Any, fit: Callable[["TrainingSet"], Fit], first: Fit, alpha: float = 0.0
    ) -> bool:
        """Solve all targets from one decomposition, unless the `first` fit shows it unsafe."""
        if self.y.ndim == 1 or self.y.shape[1] == 1 or issparse(self.x) or first.aliased:
            return False
        options = {"weights": self.weights, "intercept": self.intercept, "vcov": "classical"}
        spec = Spec.of(OLS, self.x, self.y[:, 0], options)
        with serial_blas(), np.errstate(all="ignore"):
            batch = fit_batch(spec, fitting.open_problem(spec), None, self.y, alpha)
        if batch is None:
            return False
        table = np.zeros((self.y.shape[1], len(self.names) + 1))
        table[:, 1 - self.intercept :] = batch.coef
        for at in np.flatnonzero(~batch.solved):
            target = replace(self, y=self.y[:, at])
            table[at, 1:], table[at, 0] = self.coefficients(fit(target))

        def make_result() -> list[Fit]:
            fits = [fit(target) for target in self.targets]
            for row, (slopes, level) in zip(table, map(self.coefficients, fits), strict=True):
                if np.abs(row - [level, *slopes]).max() > AGREEMENT * np.abs(row).max():
                    raise changed_error("its rows now give other coefficients")
            return fits

        vars(model).pop("result_", None)
        model.coef_, model._make_result = table[:, 1:].copy(), make_result
        model.intercept_ = table[:, 0].copy() if self.intercept else np.float64(0)
        return True


def _is_ready(array: Any, dimensions: tuple[int, ...]) -> bool:
    """Whether scikit-learn's checks, which cost as much as a small fit, would change nothing."""
    return (
        type(array) is np.ndarray
        and array.dtype.kind == "f"
        and array.ndim in dimensions
        and array.size > 0
    )


def _distinct(names: list[str]) -> list[str]:
    """The features' names, unless they could not tell coefficients apart."""
    usable = len({"Intercept", *names}) > len(names)
    return names if usable else default_names(len(names))


def _quietly(model: type[Model], first: Any, data: Any, options: dict[str, Any]) -> Fit:
    """The fit, without its warnings, which are about inference. They remain in its notes."""
    return Fit(fitting.begin(Spec.of(model, first, data, options)))
