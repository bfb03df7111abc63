"""Format 1, as the records of format 2."""

from typing import Any

# Any other record has its old name in lower case.
_RECORDS = {
    "ARErrors": "ar_errors",
    "VarianceModel": "variance_model",
    "InstrumentTests": "instrument_tests",
}
_FIELDS = {
    "Solution": {"loadings": "r_inverse", "effects": "qty"},
    "Covariance": {"core": "meat"},
}


def migrate(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept every model's details in the estimate, and left those of other models null."""
    model: dict[str, Any] = _renamed(old)
    details = {key: model.pop(key) for key in ("method", "tss")}
    own = ("log_det", "ar", "variance", "penalty", "instruments")
    log_det, ar, variance, penalty, instruments = (model.pop(key) for key in own)
    if penalty is not None:
        penalty = {key: value for key, value in penalty.items() if key not in ("df", "tss")}
        details |= {"type": "lasso" if model["covariance"] is None else "ridge", "penalty": penalty}
    elif ar is not None:
        details |= {"type": "gls_ar", "errors": ar}
    elif variance is not None:
        details |= {"type": "gls_feasible", "variance": variance}
    elif instruments is not None:
        details |= {"type": "iv", "tests": instruments}
    elif details["method"] == "GLS":
        details |= {"type": "gls_known", "log_det": log_det}
    else:
        details["type"] = "ols"
    return model | {"details": details}


def _renamed(old: Any) -> Any:
    if isinstance(old, list):
        return [_renamed(item) for item in old]
    if not isinstance(old, dict) or old["type"] == "array":
        return old
    names = _FIELDS.get(old["type"], {})
    fields = {names.get(name, name): _renamed(item) for name, item in old.items()}
    return fields | {"type": _RECORDS.get(old["type"], old["type"].lower())}
