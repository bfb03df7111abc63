"""Results as plain data, and what it means for two to agree."""

import numpy as np
import pandas as pd
import polars as pl

from olskit import Fit

TOLERANCE = 1e-10
SCALARS = ("nobs", "rank", "df_resid", "rss", "tss", "r2", "r2_within", "f_stat", "loglik", "alpha")


def _numbers(fit):
    """Without those that a fit of its kind does not have, so that any NaN left is a fault."""
    numbers = {name: getattr(fit, name) for name in SCALARS}
    estimated = [name for name in fit.names if name not in fit.aliased]
    numbers |= {part: {n: getattr(fit, part)[n] for n in estimated} for part in ("coef", "se")}
    if fit.alpha is not None:
        del numbers["f_stat"], numbers["loglik"]
        numbers["path"] = fit.path["score"].to_list() if len(fit.path) > 1 else None
    if fit.deviance is not None:
        del numbers["rss"], numbers["tss"]
        numbers |= {name: getattr(fit, name) for name in ("deviance", "null_deviance", "theta")}
    if fit.method.startswith(("Robust", "Quantile")):
        numbers = {k: v for k, v in numbers.items() if k not in ("rss", "tss", "r2", "loglik")}
    notes = " ".join(fit.notes)
    lacking = {
        "r2_within": True,  # only absorbed effects give one, and tests/estimators checks it
        "loglik": "~" in fit.formula.partition("|")[2],
        "f_stat": "F test" in notes or set(fit.names) <= {"Intercept"} or fit.solver == "svd",
    }
    numbers |= {k: None for k, lacks in lacking.items() if lacks and _is_nan(numbers.get(k))}
    if fit.alpha is not None or fit.solver == "svd":
        numbers["se"] = {name: se for name, se in numbers["se"].items() if not _is_nan(se)}
    return numbers


def _is_nan(value):
    return isinstance(value, float) and np.isnan(value)


def plain(result):
    if isinstance(result, Fit):
        described = {name: getattr(result, name) for name in ("names", "dropped", "aliased")}
        return described | {"ar": result.ar_coef} | _numbers(result)
    if isinstance(result, pd.DataFrame | pl.DataFrame):
        return {name: result[name].to_list() for name in result.columns}
    if hasattr(result, "statistic"):
        return [result.statistic, result.p]
    return result


def assert_agree(found, expected, tolerance=TOLERANCE, path=""):
    """Every number to `tolerance`, relative to itself, and everything else exactly. NaN fails."""
    found, expected = plain(found), plain(expected)
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key in expected:
            assert_agree(found[key], expected[key], tolerance, f"{path}/{key}")
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), path
        for at, pair in enumerate(zip(found, expected, strict=True)):
            assert_agree(*pair, tolerance, f"{path}/{at}")
    elif isinstance(expected, float | np.ndarray):
        np.testing.assert_allclose(found, expected, rtol=tolerance, equal_nan=False, err_msg=path)
    else:
        assert found == expected, path
