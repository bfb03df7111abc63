"""From flags to a call of one estimator."""

from typing import TYPE_CHECKING, Any

from olskit.api import estimators
from olskit.api.fit import Fit
from olskit.cli.files import data_of, read_sigma
from olskit.cli.options import ModelFlags, ScanFlags, declared_flags, flag_for, given_flags, items
from olskit.errors import OlskitError, listing
from olskit.formula.syntax import parse_formula
from olskit.models.catalogue import MODELS
from olskit.options import OWN_OPTIONS, Flag, Options
from olskit.results.roles import ROW_ORDER

if TYPE_CHECKING:
    from olskit.api.fits import Fits


def fit_model(data: str, formula: str, model: ModelFlags, reading: ScanFlags) -> "Fit | Fits":
    if "~" not in formula and "~" in data[1:]:
        raise OlskitError("The data comes first, as in: olskit fit homes.csv 'price ~ sqft'")
    given = given_flags(model)
    name, chosen_by = _chosen_model(formula, given)
    flags, options = flags_of(name), {}
    for key, value in given.items():
        if key in flags:
            options[flags[key][0]] = _value(flags[key][1], value)
        elif key not in ("row_order", "by"):
            raise OlskitError(f"{flag_for(key)} {_misplaced(key, chosen_by)}.")
    if model.by:
        options["by"] = list(dict.fromkeys(items(model.by)))
    if model.row_order:
        options["time"] = time_of(model.time, model.row_order)
    return getattr(estimators, name)(formula, data_of(data, reading), **options)  # type: ignore[no-any-return]


def only_fit(result: "Fit | Fits", command: str) -> Fit:
    if not isinstance(result, Fit):
        raise OlskitError(f"{command} takes one fit, but these flags make {len(result):,}.")
    return result


def flags_of(name: str) -> dict[str, tuple[str, Flag]]:
    """The flags that a model takes, each with its keyword."""
    shared = {k: pair for k, pair in declared_flags(Options).items() if k in MODELS[name].takes}
    return shared | (declared_flags(OWN_OPTIONS[name]) if name in OWN_OPTIONS else {})


def time_of(column: str | None, row_order: bool) -> Any:
    if row_order and column is not None:
        raise OlskitError("--time and --row-order each give the order of the rows. Choose one.")
    return ROW_ORDER if row_order else column


def _choosers(name: str) -> list[str]:
    return [flag.words[0] for _, flag in declared_flags(OWN_OPTIONS[name]).values() if flag.chooses]


def _chosen_model(formula: str, given: dict[str, Any]) -> tuple[str, str]:
    """The model's name, and what chose it."""
    chosen = {flag: name for name in OWN_OPTIONS for flag in _choosers(name) if flag[2:] in given}
    if parse_formula(formula)[1] is not None:
        chosen["instruments"] = "iv"
    if len(chosen) > 1:
        raise OlskitError(f"{listing(chosen)} ask for different estimators. Choose one.")
    return next(((name, why) for why, name in chosen.items()), ("ols", "OLS"))


def _misplaced(key: str, chosen_by: str) -> str:
    owners = [name for name, options in OWN_OPTIONS.items() if key in declared_flags(options)]
    if not owners:
        return f"does not apply with {chosen_by}"
    return f"belongs with {listing((_choosers(name)[0] for name in owners), last='or')}"


def _value(flag: Flag, value: Any) -> Any:
    """The option that a flag's text stands for, by the kind of value that its help shows."""
    name = flag.words[0]
    match flag.words[-1]:
        case "ALPHA" | "Q":
            return _numbers(flag, value)
        case "COLUMNS":
            columns = items(value)
            if len(columns) not in (1, 2):
                raise OlskitError(f"{name} takes one column or two, not {len(columns)}.")
            return columns[0] if len(columns) == 1 else columns
        case "POSITIONS":
            if not all(item.isdecimal() and len(item) < 19 for item in items(value)):
                raise OlskitError(f"{name} takes positions counted from 0, such as 4,17.")
            return [int(item) for item in items(value)]
        case "N|COLUMN":
            return int(value) if value.isdecimal() else value
        case "FILE":
            return read_sigma(value)
    return False if name.startswith("--no-") else value


def _numbers(flag: Flag, text: str) -> Any:
    if text in flag.suggestions:
        return text
    try:
        numbers = [float(item) for item in text.split(",")]
    except ValueError:
        several = "0.1,0.5,0.9" if flag.words[-1] == "Q" else "0.1,1,10"
        choices = listing(["a number", f"several such as {several}", *flag.suggestions], last="or")
        raise OlskitError(f"{flag.words[0]} takes {choices}, not {text!r}.") from None
    return numbers[0] if len(numbers) == 1 else numbers
