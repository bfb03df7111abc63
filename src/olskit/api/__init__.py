"""The estimators. Each checks its options, opens the data, and hands over."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import Any, ParamSpec

import numpy as np

from olskit import limits
from olskit.design.building import learn_sample
from olskit.errors import OlskitError, unknown_name
from olskit.models.gls import ar_likelihood as ar_errors
from olskit.solve.absorbing.demeaning import absorb
from olskit.models.iv.two_stage import two_stage
from olskit.models.gls.known import whiten
from olskit.models.penalised.lasso import Settings, fit_lasso
from olskit.solve.least_squares import SOLVERS
from olskit.solve.regression import regress
from olskit.models.penalised.ridge import fit_ridge
from olskit.models.gls.feasible import reweight
from olskit.inference.covariance import Covariance
from olskit.models.iv.instrument_tests import instrument_tests
from olskit.inference.vcov.choice import choose, covariance
from olskit.linalg.threads import serial_blas
from olskit.results.assembly import assemble, structural_tss
from olskit.results.context import Call, Context
from olskit.api.fit import Fit, present
from olskit.results.problem import open_problem

P = ParamSpec("P")


class UnknownOption(OlskitError, TypeError):
    """A keyword that the estimator does not take."""


def _estimator(function: Callable[P, Fit]) -> Callable[P, Fit]:
    """Name the nearest option for a misspelt one, and let the fit remember its call."""
    known = list(signature(function).parameters)

    @wraps(function)
    def run(*args: P.args, **options: P.kwargs) -> Fit:
        for key in options:
            if key not in known:
                raise UnknownOption(
                    unknown_name(f"{function.__name__}() option", key, known).args[0]
                )
        with serial_blas():
            fit = function(*args, **options)
            rest = dict(zip(known, args, strict=False)) | options
            call = Call(run, rest.pop("formula"), rest.pop("data"), rest)
            assert fit._context is not None
            return present(fit._estimate, replace(fit._context, call=call))

    return run


# Stands for the call until `_estimator`, which knows it, puts it in the context.
_PENDING = Call(print, None, None, {})


@_estimator
def ols(
    formula: Any,
    data: Any,
    *,
    weights: Any = None,
    freq: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    time: Any = None,
    unit: Any = None,
    lags: int | None = None,
    solver: str = "auto",
    intercept: bool = True,
    names: Any = None,
    drop_rows: Any = None,
) -> Fit:
    """Ordinary or weighted least squares, from `(formula, data)` or `(X, y)`.

    `weights` are precisions and `freq` counts of repeated rows. Standard errors are HC3, or CR1
    with `cluster`. `y ~ x | firm + year` absorbs fixed effects, and clusters on the first.

    >>> ols("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 7, 10]}).coef["x"]
    2.3
    """
    _check_choice("solver", solver, SOLVERS)
    given = {"weights": weights, "freq": freq, "cluster": cluster, "time": time, "unit": unit}
    problem = open_problem(formula, data, given, intercept, names, drop_rows)
    problem = problem.clustered_by_default(vcov, lags)
    kind = choose(vcov, lags, problem.roles, "HC3")
    sample, panel = problem.sample()
    sample, absorbed = (sample, None) if panel is None else absorb(sample, panel)
    regression = regress(sample, solver, absorbed)
    method = "OLS" if weights is None else "WLS"
    estimate = assemble(method, regression, covariance(regression, kind, lags), problem.table)
    return Fit(estimate, Context(_PENDING, problem.table, regression, sample))


@_estimator
def iv(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    freq: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    time: Any = None,
    unit: Any = None,
    lags: int | None = None,
    solver: str = "auto",
    drop_rows: Any = None,
) -> Fit:
    """Two-stage least squares: `y ~ x | educ ~ nearc4`, or `y ~ x | firm | educ ~ nearc4`.

    Standard errors are HC1, or CR1 with `cluster` or absorbed effects.
    """
    _check_choice("solver", solver, SOLVERS[:3])
    given = {"weights": weights, "freq": freq, "cluster": cluster, "time": time, "unit": unit}
    problem = open_problem(formula, data, given, drop_rows=drop_rows, instrumented=True)
    problem = problem.clustered_by_default(vcov, lags)
    kind = choose(vcov, lags, problem.roles, "HC1")
    sample, panel = problem.sample()
    sample, absorbed = (sample, None) if panel is None else absorb(sample, panel)
    second, stages = two_stage(sample, solver, absorbed)
    spread = covariance(second, kind, lags)
    estimate = assemble(
        "2SLS",
        second,
        spread,
        problem.table,
        moments=stages[0].moments,
        tss=structural_tss(second, stages[0]) if absorbed is None else absorbed.tss,
        instruments=instrument_tests(second, stages, kind, spread.lags),
    )
    return Fit(estimate, Context(_PENDING, problem.table, second, second.sample, stages))


@_estimator
def gls(
    formula: Any,
    data: Any,
    *,
    sigma: Any = None,
    ar: int | None = None,
    variance: str | None = None,
    method: str | None = None,
    weights: Any = None,
    freq: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    time: Any = None,
    unit: Any = None,
    lags: int | None = None,
    solver: str = "auto",
    intercept: bool = True,
    names: Any = None,
    drop_rows: Any = None,
) -> Fit:
    """Generalised least squares, by one of three descriptions of the errors.

    `sigma` is their covariance, known up to scale. `ar=p` makes them autoregressive in `time`,
    fitted by `method` "ml", "reml" or "prais". `variance` is a formula for their log variance.
    """
    _check_gls(sigma, ar, variance, method, weights, freq)
    _check_choice("solver", solver, SOLVERS[:3])
    given = {"weights": weights, "freq": freq, "cluster": cluster, "time": time, "unit": unit}
    problem = open_problem(formula, data, given, intercept, names, drop_rows, variance=variance)
    if problem.formula.absorbed:
        raise OlskitError("gls does not absorb effects. Write them as C(factor), or use ols.")
    kind = choose(vcov, lags, problem.roles, "classical" if variance is None else "HC3")
    plain, _ = problem.sample(ordered=ar is not None)
    extras: dict[str, Any] = {}
    if ar is not None:
        regression, errors = ar_errors.fit_ar(plain, int(ar), method or "ml", solver)
        extras = {"ar": errors, "log_det": errors.log_det}
    elif sigma is not None:
        whitened, extras["log_det"] = whiten(plain, sigma, getattr(problem.table, "index", None))
        regression = regress(whitened, solver)
    else:
        assert problem.variance is not None
        spread = learn_sample(problem.variance, plain.source, plain.selection, plain.timeline)
        weighted, extras["variance"] = reweight(regress(plain, solver), spread)
        regression = regress(weighted, solver)
    name = "GLS" if variance is None else "Feasible WLS"
    estimate = assemble(
        name, regression, covariance(regression, kind, lags), problem.table, **extras
    )
    return Fit(estimate, Context(_PENDING, problem.table, regression, plain))


@_estimator
def ridge(
    formula: Any,
    data: Any,
    *,
    alpha: Any = "loo",
    standardize: bool = True,
    weights: Any = None,
    freq: Any = None,
    time: Any = None,
    unit: Any = None,
    intercept: bool = True,
    names: Any = None,
    drop_rows: Any = None,
) -> Fit:
    """Minimise RSS + alpha·‖w‖². `alpha` is a number, a list to choose from, "loo" or "gcv"."""
    given = {"weights": weights, "freq": freq, "time": time, "unit": unit}
    problem = open_problem(formula, data, given, intercept, names, drop_rows, penalised=True)
    regression, penalty, core = fit_ridge(problem.sample()[0], alpha, bool(standardize))
    df = regression.nobs - penalty.df
    noise = regression.solution.rss / df if df > 1e-9 else np.nan
    spread = Covariance("classical", "classical, of the shrunken estimates", core * noise, df)
    fields = {"penalty": penalty, "parameters": penalty.df, "tss": penalty.tss}
    estimate = assemble("Ridge", regression, spread, problem.table, **fields)
    return Fit(estimate, Context(_PENDING, problem.table, regression, regression.sample))


@_estimator
def lasso(
    formula: Any,
    data: Any,
    *,
    alpha: Any = "cv",
    l1_ratio: float = 1.0,
    standardize: bool = True,
    folds: Any = 10,
    seed: int = 0,
    positive: bool = False,
    weights: Any = None,
    freq: Any = None,
    time: Any = None,
    unit: Any = None,
    intercept: bool = True,
    names: Any = None,
    drop_rows: Any = None,
) -> Fit:
    """Minimise RSS/(2n) + alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖²/2).

    `alpha` is a number, a list to choose from, or "cv". `folds` is how many to make, or a column
    or vector that gives each row's fold. `positive` keeps every slope at or above zero.
    """
    if not isinstance(l1_ratio, Real) or not 0 <= l1_ratio <= 1:
        raise OlskitError(f"l1_ratio must lie between 0 and 1, not {l1_ratio!r}.")
    _check_whole("seed", seed, 0, 2**63)
    made = isinstance(folds, Real)
    if made:
        _check_whole("folds", folds, 2, 10_000)
    given = {"weights": weights, "freq": freq, "time": time, "unit": unit}
    given["folds"] = None if made else folds
    problem = open_problem(formula, data, given, intercept, names, drop_rows, penalised=True)
    count = int(folds) if made else 10
    settings = Settings(float(l1_ratio), bool(standardize), count, int(seed), bool(positive))
    regression, penalty = fit_lasso(problem.sample()[0], alpha, settings)
    fields = {"penalty": penalty, "parameters": penalty.df, "tss": penalty.tss}
    method = "Lasso" if l1_ratio == 1 else "Elastic net"
    estimate = assemble(method, regression, None, problem.table, **fields)
    return Fit(estimate, Context(_PENDING, problem.table, regression, regression.sample))


def _check_gls(sigma: Any, ar: Any, variance: Any, method: Any, weights: Any, freq: Any) -> None:
    if sum(option is not None for option in (sigma, ar, variance)) != 1:
        raise OlskitError("gls needs exactly one of sigma=, ar= and variance=.")
    if sigma is not None and (weights is not None or freq is not None):
        raise OlskitError("`sigma` holds each row's variance already, so drop weights= and freq=.")
    if ar is not None:
        _check_whole("ar", ar, 1, limits.AR_ORDER)
        _check_choice("method", method or "ml", ar_errors.METHODS)
        if method == "prais" and ar != 1:
            raise OlskitError('Prais-Winsten is for ar=1. For higher orders use method="ml".')
        if freq is not None:
            raise OlskitError("freq repeats rows, but AR errors need one row for each period.")
    elif method not in (None, "ml"):
        raise OlskitError("method= chooses how AR errors are fitted, so it belongs with ar=.")
    if variance is not None and not isinstance(variance, str):
        raise OlskitError(
            'variance= takes terms, such as "log(income)". For known variances, use sigma=.'
        )


def _check_choice(option: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise unknown_name(option, str(value), choices)


def _check_whole(option: str, value: Any, least: int, most: int) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise OlskitError(
            f"{option} must be a whole number from {least} to {most:,}, not {value!r}."
        )
