"""The estimators. Each makes a `Spec` of its arguments, and fits it."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, TypeVar

import numpy as np

from olskit.api.fit import Fit, present
from olskit.errors import OlskitError
from olskit.habits import advising
from olskit.models.catalogue import MODELS
from olskit.results.fitting import begin
from olskit.results.many.responses import response_specs
from olskit.results.spec import Spec, keywords

F = TypeVar("F", bound=Callable[..., Any])


def with_keywords(function: F) -> F:
    """Show the model's options in the signature, for `help` and for completion.

    That imports the model, so `olskit` does it when an estimator is first asked for.
    Two threads may both do so, which gives the same signature.
    """
    declared = signature(function)
    named = [p for p in declared.parameters.values() if p.kind is Parameter.POSITIONAL_OR_KEYWORD]
    for name, default in (keywords(MODELS[function.__name__]) | {"by": None}).items():
        named.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
    function.__signature__ = declared.replace(parameters=named)  # type: ignore[attr-defined]
    return function


def _fit(model: str, formula: Any, data: Any, options: dict[str, Any]) -> Fit | Any:
    """With `by` or several responses, `Fits`."""
    by = options.pop("by", None)
    spec = Spec.of(MODELS[model], formula, data, options)
    if by is None and not response_specs(spec):
        return present(begin(spec))
    return _fit_many(spec, by, {})


def _fit_many(spec: Spec, by: Any, models: dict[str, Any]) -> Any:
    from olskit.api.fits import fit_many
    from olskit.results.many.splitting import split

    return fit_many(split(spec, by, models))


def ols(formula: Any, data: Any, **options: Any) -> Fit | Any:
    """Ordinary or weighted least squares, from `(formula, data)` or `(X, y)`.

    `weights` are precisions and `freq` counts of repeated rows. Standard errors are the jackknife,
    over clusters or else rows. `y ~ x | firm + year` absorbs fixed effects, and clusters on the
    first. As in every estimator, `by` or several responses, `c(y1, y2) ~ x`, give `Fits`.

    >>> ols("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 7, 10]}).coef["x"]
    2.3
    """
    return _fit("ols", formula, data, options)


def iv(formula: str, data: Any, **options: Any) -> Fit | Any:
    """Two-stage least squares: `y ~ x | educ ~ nearc4`, or `y ~ x | firm | educ ~ nearc4`.

    Standard errors are chosen as for `ols`.

    >>> data = {"z": [0, 0, 0, 1, 1, 1], "x": [1, 2, 3, 5, 6, 7], "y": [2, 5, 5, 9, 13, 14]}
    >>> round(iv("y ~ 1 | x ~ z", data).coef["x"], 9)  # the rise in y over that in x
    2.0
    """
    return _fit("iv", formula, data, options)


def gls(formula: Any, data: Any, **options: Any) -> Fit | Any:
    """Generalised least squares, by one of three descriptions of the errors.

    `sigma` is their covariance, known up to scale. `ar=p` makes them autoregressive in `time`,
    fitted by `method` "ml", "reml" or "prais". `variance` is a formula for their log variance.

    >>> round(gls("y ~ 1", {"y": [1, 4, 7]}, sigma=[1, 4, 4]).coef["Intercept"], 9)
    2.5
    """
    return _fit("gls", formula, data, options)


def ridge(formula: Any, data: Any, **options: Any) -> Fit | Any:
    """Minimise RSS + alpha·‖w‖². `alpha` is a number, a list to choose from, "loo" or "gcv".

    >>> data = {"x": [-1, 0, 1], "y": [-2, 0, 2]}
    >>> round(ridge("y ~ x", data, alpha=2, standardize=False).coef["x"], 9)  # Σxy/(Σx² + 2)
    1.0
    """
    return _fit("ridge", formula, data, options)


def lasso(formula: Any, data: Any, **options: Any) -> Fit | Any:
    """Minimise RSS/(2n) + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖²/2).

    `alpha` is a number, a list to choose from, or "cv". `folds` is how many to make, or a column
    or vector that gives each row's fold. `positive` keeps every slope at or above zero.

    >>> data = {"x": [-1, -1, 1, 1], "z": [-1, 1, -1, 1], "y": [-2.2, -1.8, 1.8, 2.2]}
    >>> lasso("y ~ x + z", data, alpha=0.5).coef[["x", "z"]].round(9).tolist()
    [1.5, 0.0]
    """
    return _fit("lasso", formula, data, options)


def glm(formula: Any, data: Any, **options: Any) -> Fit | Any:
    """A GLM, whose `family` is "binomial", "poisson", "negative_binomial" or "gamma".

    A binomial's `link` is "logit", "probit" or "cloglog", and its response may count the events in
    `trials`. The others have the log link. `firth` keeps the estimates finite under separation.

    >>> data = {"x": [0, 0, 1, 1], "y": [1, 3, 5, 7]}
    >>> round(glm("y ~ x", data, family="gamma").coef["x"], 6)  # log(6/2)
    1.098612
    """
    return _fit("glm", formula, data, options)


def logit(formula: Any, data: Any, **options: Any) -> Fit | Any:
    """Logistic regression, of 0 and 1, text with two levels, a share, or a count with `trials`.

    >>> data = {"x": [0, 0, 1, 1, 1, 1], "y": ["no", "yes", "no", "yes", "yes", "yes"]}
    >>> logit("y ~ x", data).predict({"x": [0, 1]}).round(9).tolist()
    [0.5, 0.75]
    """
    return _fit("logit", formula, data, options)


def poisson(formula: Any, data: Any, **options: Any) -> Fit | Any:
    """Poisson regression, of counts or of any response that is not negative.

    >>> data = {"x": [0, 0, 1, 1], "y": [0, 4, 5, 7]}
    >>> poisson("y ~ x", data).predict({"x": [0, 1]}).round(9).tolist()
    [2.0, 6.0]
    """
    return _fit("poisson", formula, data, options)


def robust(formula: Any, data: Any, **options: Any) -> Fit | Any:
    """A fit that outliers cannot drag. `robust_weights` shows which rows it set aside.

    `method="mm"` resists up to half of the rows, wherever they lie, as R's `lmrob` does. `seed`
    fixes its search. `method="huber"`, as R's `rlm`, resists outliers in the response alone.

    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2.1, 3.9, 6.2, 7.8, 10.1, 12, 13.9, 99]}
    >>> round(robust("y ~ x", data).coef["x"], 1)
    2.0
    """
    return _fit("robust", formula, data, options)


def quantile(formula: Any, data: Any, **options: Any) -> Any:
    """The `q` quantile of the response: the exact optimum, as R's `rq`. A list gives `Fits`.

    >>> data = {"x": [1, 2, 3, 4, 5], "y": [2, 4, 6, 8, 99]}
    >>> round(quantile("y ~ x", data, q=0.5).coef["x"], 9)
    2.0
    """
    q: Any = options.get("q")
    if not isinstance(q, list | tuple | range) and not np.ndim(q):
        return _fit("quantile", formula, data, options)
    by = options.pop("by", None)
    specs = [Spec.of(MODELS["quantile"], formula, data, options | {"q": each}) for each in q]
    models = {float(each): spec.model for each, spec in zip(q, specs, strict=True)}
    if not specs or len(models) < len(specs):
        raise OlskitError("q must list at least one quantile, and each only once.")
    return _fit_many(specs[0], by, {"q": models})


@advising("keyword of rolling")
def rolling(
    formula: Any,
    data: Any,
    *,
    window: int | str,
    time: Any,
    unit: Any = None,
    min_rows: int | None = None,
    weights: Any = None,
) -> Any:
    """For each row, least squares on its `unit`'s last `window` periods, or all if "expanding".

    A table of `nobs`, `r2`, `coef[name]` and classical `se[name]`, in the order of the data. It is
    NaN until a whole window has passed, or with `min_rows`, wherever a window has fewer rows.

    >>> data = {"t": [1, 2, 3, 4], "y": [1, 2, 6, 4]}
    >>> rolling("y ~ t", data, window=3, time="t")["coef[t]"].round(9).to_list()
    [nan, nan, 2.5, 1.0]
    """
    from olskit.results.many import rolling as windows

    spec = Spec.of(MODELS["ols"], formula, data, {"time": time, "unit": unit, "weights": weights})
    if response_specs(spec):
        raise OlskitError("rolling takes one response. Stack them, and name the stacks by unit=.")
    return windows.rolling(spec, window, min_rows)
