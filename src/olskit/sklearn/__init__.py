"""scikit-learn's linear models, solved by olskit.

Each class is scikit-learn's own with `fit` replaced, so parameters, `predict` and `score` are as
its users know them. Solutions are exact, so the settings of iterative solvers have no effect.
`result_` is the `Fit`, or a list of them if `y` has several columns.
"""

from olskit.errors import import_extra

import_extra("sklearn", "sklearn", "olskit.sklearn")

from olskit.sklearn.formula import FormulaRegressor  # noqa: E402
from olskit.sklearn.plain import ElasticNet, Lasso, LinearRegression, Ridge  # noqa: E402
from olskit.sklearn.tuned import LassoCV, RidgeCV  # noqa: E402

__all__ = [
    "ElasticNet",
    "FormulaRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
]
