"""Any formula, and any estimator, as a step of a pipeline."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from olskit.api.estimators import ols
from olskit.data.memory.tables import MemoryTable, memory_table
from olskit.errors import OlskitError
from olskit.formula.arguments import references
from olskit.formula.syntax import parse_formula
from olskit.results.arrays import as_frame, columns_of, default_names, is_matrix
from olskit.results.many.responses import listed_responses


class FormulaRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`estimator(formula, X, **options)`, where `y` is the column that the response names.

    `predict` is on the scale of `y`, also after `log(y) ~ ...`, so that scores compare.

    >>> model = FormulaRegressor("y ~ I(x^2)").fit({"x": [1, 2, 3, 4]}, [3, 9, 19, 33])
    >>> model.predict({"x": [5]}).round(9).tolist()
    [51.0]
    """

    def __init__(self, formula: str, estimator: Callable[..., Any] = ols, **options: Any):
        self.formula, self.estimator, self._options = formula, estimator, options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"formula": self.formula, "estimator": self.estimator} | self._options

    def set_params(self, **params: Any) -> Self:
        """Any option of the estimator may be set. `fit` refuses those that it does not take."""
        options = self.get_params() | params
        self.formula, self.estimator = options.pop("formula"), options.pop("estimator")
        self._options = options
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.required = False
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Without `y`, the response is read from `X`. `sample_weight` is passed as `weights`."""
        if (table := _named(X)) is None:
            x = _checked(X)
            table = columns_of(x, default_names(x.shape[1]))
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(table.names, object)
        self.n_features_in_, options = len(table.names), dict(self._options)
        if sample_weight is not None:
            if options.get("weights") is not None:
                raise OlskitError("Give weights= or sample_weight, not both.")
            options["weights"] = np.asarray(sample_weight)
        if listed_responses(self.formula) or np.ndim(options.get("q", 0.5)):
            raise OlskitError("FormulaRegressor predicts one response, or one quantile of it.")
        data = table if y is None else _with_response(table, self.formula, y)
        self.result_ = self.estimator(self.formula, data, **options)
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        if (table := _named(X)) is None:  # an array has the fit's columns, by position
            x = _checked(X)
            if x.shape[1] != self.n_features_in_:
                raise OlskitError(
                    f"X has {x.shape[1]} features, but FormulaRegressor is expecting "
                    f"{self.n_features_in_} features as input."
                )
            names = getattr(self, "feature_names_in_", default_names(x.shape[1]))
            table = columns_of(x, list(names))
        return self.result_.predict(table, scale="original")


def _named(x: Any) -> MemoryTable | None:
    return None if is_matrix(x) else memory_table(as_frame(x))


def _checked(x: Any) -> Any:
    return check_array(x, "csc", ensure_all_finite=False, input_name="X")


def _with_response(table: MemoryTable, formula: str, y: Any) -> MemoryTable:
    """`y` is matched by position, as scikit-learn does."""
    response = parse_formula(formula)[0][0]
    name, *others = {name for name, _ in references(response)} or [None]
    if name is None or others:
        raise OlskitError(f"`{response.text}` must be a function of one column, which y supplies.")
    y = column_or_1d(y, warn=True)
    names = list(dict.fromkeys([*table.names, name]))
    return replace(table, names=names, fetch=lambda n: y if n == name else table.fetch(n))
