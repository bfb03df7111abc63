"""From flags to a call of one estimator."""

from collections.abc import Callable
from dataclasses import asdict
from inspect import signature
from typing import Any

from olskit import api
from olskit.cli.files import data_of, read_sigma
from olskit.cli.options import Model, ScanFlags, items
from olskit.errors import OlskitError, listing
from olskit.formula.syntax import parse_formula
from olskit.api.fit import Fit
from olskit.results.roles import ROW_ORDER

_CHOOSERS: dict[str, Callable[..., Fit]] = {
    "ridge": api.ridge,
    "lasso": api.lasso,
    "ar": api.gls,
    "variance": api.gls,
    "sigma": api.gls,
}
_KEYWORDS = {
    "ridge": "alpha",
    "lasso": "alpha",
    "row_order": "time",
    "no_standardize": "standardize",
}
_BELONGS_WITH = {
    **dict.fromkeys(("l1_ratio", "folds", "seed", "positive"), "--lasso"),
    "no_standardize": "--ridge or --lasso",
    "method": "--ar",
}


def fit_model(data: str, formula: str, model: Model, reading: ScanFlags) -> Fit:
    if "~" not in formula and "~" in data[1:]:
        raise OlskitError("The data comes first, as in: olskit fit homes.csv 'price ~ sqft'")
    given = {
        name: value
        for name, value in asdict(model).items()
        if value is not None and value is not False and value != []
    }
    estimator, chosen_by = _estimator(formula, given)
    accepted = signature(estimator).parameters
    for name in given:
        if _KEYWORDS.get(name, name) not in accepted:
            why = f"does not apply with {chosen_by}"
            why = f"belongs with {_BELONGS_WITH[name]}" if name in _BELONGS_WITH else why
            raise OlskitError(f"--{name.replace('_', '-')} {why}.")
    options = {_KEYWORDS.get(name, name): _value(name, value) for name, value in given.items()}
    if model.row_order:
        options["time"] = time_of(model.time, model.row_order)
    return estimator(formula, data_of(data, reading), **options)


def time_of(column: str | None, row_order: bool) -> Any:
    if row_order and column is not None:
        raise OlskitError("--time and --row-order each give the order of the rows. Choose one.")
    return ROW_ORDER if row_order else column


def _estimator(formula: str, given: dict[str, Any]) -> tuple[Callable[..., Fit], str]:
    chosen = {f"--{name}": estimator for name, estimator in _CHOOSERS.items() if name in given}
    if parse_formula(formula)[1] is not None:
        chosen["instruments"] = api.iv
    if len(chosen) > 1:
        raise OlskitError(f"{listing(chosen)} ask for different estimators. Choose one.")
    return next(((estimator, why) for why, estimator in chosen.items()), (api.ols, "OLS"))


def _value(name: str, value: Any) -> Any:
    match name:
        case "ridge" | "lasso":
            return _alpha(name, value)
        case "cluster":
            columns = items(value)
            if len(columns) not in (1, 2):
                raise OlskitError(f"--cluster takes one column or two, not {len(columns)}.")
            return columns[0] if len(columns) == 1 else columns
        case "drop_rows":
            if not all(item.isdecimal() and len(item) < 19 for item in items(value)):
                raise OlskitError("--drop-rows takes positions counted from 0, such as 4,17.")
            return [int(item) for item in items(value)]
        case "folds":
            return int(value) if value.isdecimal() else value
        case "sigma":
            return read_sigma(value)
        case "no_standardize":
            return False
    return value


def _alpha(name: str, text: str) -> Any:
    rules = ("loo", "gcv") if name == "ridge" else ("cv",)
    if text in rules:
        return text
    try:
        alphas = [float(item) for item in text.split(",")]
    except ValueError:
        choices = listing(["a number", "several such as 0.1,1,10", *rules], last="or")
        raise OlskitError(f"--{name} takes {choices}, not {text!r}.") from None
    return alphas[0] if len(alphas) == 1 else alphas
