"""Results as plain data, and what it means for two to agree."""

import numpy as np
import pandas as pd
import polars as pl

from olskit import Fit

TOLERANCE = 1e-10
SCALARS = ("nobs", "rank", "df_resid", "rss", "tss", "r2", "r2_within", "f_stat", "loglik", "alpha")


def plain(result):
    if isinstance(result, Fit):
        return {
            "names": result.names,
            "coef": np.asarray(result.coef),
            "se": np.asarray(result.se),
            "dropped": result.dropped,
            "aliased": result.aliased,
            "ar": result.ar_coef,
        } | {name: getattr(result, name) for name in SCALARS}
    if isinstance(result, pd.DataFrame | pl.DataFrame):
        return {name: result[name].to_list() for name in result.columns}
    if hasattr(result, "statistic"):
        return [result.statistic, result.p]
    return result


def assert_agree(found, expected, tolerance=TOLERANCE, path=""):
    """Every number to `tolerance`, relative to itself, and everything else exactly."""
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
        np.testing.assert_allclose(found, expected, rtol=tolerance, err_msg=path)
    else:
        assert found == expected, path
