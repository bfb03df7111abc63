"""Format 1, as the records of format 2."""

from typing import Any

_RENAMED = {"solution": {"loadings": "r_inverse", "effects": "qty"}, "covariance": {"core": "meat"}}


def migrate(old: dict[str, Any]) -> dict[str, Any]:
    model = dict(old)
    for record, names in _RENAMED.items():
        if model[record] is not None:
            model[record] = {names.get(key, key): value for key, value in model[record].items()}
    details = {key: model.pop(key) for key in ("method", "tss")}
    own = ("log_det", "ar", "variance", "penalty", "instruments")
    log_det, ar, variance, penalty, instruments = (model.pop(key) for key in own)
    if penalty is not None:
        penalty = {key: value for key, value in penalty.items() if key not in ("df", "tss")}
        kind = "LassoDetails" if model["covariance"] is None else "RidgeDetails"
        details |= {"type": kind, "penalty": penalty}
    elif ar is not None:
        details |= {"type": "ARDetails", "errors": ar}
    elif variance is not None:
        details |= {"type": "FeasibleDetails", "variance": variance}
    elif instruments is not None:
        details |= {"type": "IVDetails", "tests": instruments}
    elif details["method"] == "GLS":
        details |= {"type": "KnownCovarianceDetails", "log_det": log_det}
    else:
        details["type"] = "OLSDetails"
    return model | {"details": details}
