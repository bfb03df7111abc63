"""The files of format 1 that are kept in models/, and how commit 438a94d made each.

They stand for those that users have kept, so none is ever replaced.
"""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import olskit as ok
from tests.oracles.stored import table

MODELS = Path(__file__).parent / "models"
START = pl.date(2020, 1, 6)


def _timed(data):
    return data.with_columns(
        week=START + pl.duration(weeks="t"),
        day=START + pl.duration(days="t"),
        month=START.dt.offset_by(pl.format("{}mo", "t")),
        late=pl.col("t") > 15,
    )


SURVEY, PANEL = table("survey.csv"), _timed(table("panel.csv"))
SERIES = PANEL.filter(firm=1)
FUTURE = _timed(PANEL.filter(pl.col("t") <= 4, firm=1).with_columns(pl.col("t") + 30))
X = SURVEY["x", "z", "e1", "e2", "i1", "i2", "i3", "w"].to_numpy()
Y = SURVEY["y"].to_numpy()
ONES = np.column_stack([X[:, 0], np.full(90, 2.0), X[:, 1]])
BY_FIRM = {"time": "month", "unit": "firm"}

# Each kind's estimator, its two arguments, its options, and new rows.
KEPT = {
    "ols": (ok.ols, "y ~ x * g + log(z) + offset(e1)", SURVEY, {}, SURVEY),
    "bases": (ok.ols, "y ~ poly(x, 2) + bs(z, 4) + ns(e1, 2) + scale(w)", SURVEY, {}, SURVEY),
    "levels": (ok.ols, "y ~ C(late) + C(firm, ref=3) + C(I(x > 0)) + day", PANEL, {}, FUTURE),
    "wls": (ok.ols, "y ~ x + h", SURVEY, {"weights": "w", "freq": "fold"}, SURVEY),
    "aliased": (ok.ols, "y ~ x + z + I(x + z) + I(z == 1.01)", SURVEY, {}, SURVEY),
    "extended": (ok.ols, "y ~ poly(I(x + 50), 4, raw=True)", SURVEY, {}, SURVEY),
    "matrix": (ok.ols, ONES, Y, {"vcov": "classical"}, ONES),
    "frame": (ok.ols, SURVEY["x", "g"], Y, {}, SURVEY),
    "minimum_norm": (ok.ols, X[:5], Y[:5], {"solver": "svd"}, X[5:]),
    "two_way": (ok.ols, "y ~ x", SURVEY, {"cluster": ["school", "town"]}, SURVEY),
    "cr2": (ok.ols, "y ~ x + z", SURVEY, {"cluster": "school", "vcov": "CR2"}, SURVEY),
    "hac": (ok.ols, "y ~ lag(x) + diff(z)", PANEL, {"vcov": "HAC", **BY_FIRM}, FUTURE),
    "dk": (ok.ols, "y ~ x | firm", PANEL, {"vcov": "DK", "time": "week"}, FUTURE),
    "absorbed": (ok.ols, "y ~ x | g:h + fold", SURVEY, {}, SURVEY),
    "disconnected": (ok.ols, "y ~ x | month + late:g", PANEL, {}, PANEL),
    "iv": (ok.iv, "y ~ x | e1 ~ i1 + i2", SURVEY, {}, SURVEY),
    "iv_absorbed": (ok.iv, "y ~ x | g | e1 ~ i1", SURVEY, {"vcov": "HC1"}, SURVEY),
    "sigma": (ok.gls, "y ~ x", SURVEY, {"sigma": np.eye(90) + 0.5}, SURVEY),
    "variance": (ok.gls, "y ~ x", SURVEY, {"variance": "scale(z) + h"}, SURVEY),
    "ar": (ok.gls, "y ~ x", SERIES, {"ar": 1, "time": "day", "method": "prais"}, FUTURE),
    "ar_panel": (ok.gls, "y ~ x", PANEL, {"ar": 2, "method": "reml", **BY_FIRM}, FUTURE),
    "ridge": (ok.ridge, "y ~ x + z + g", SURVEY, {"alpha": [1, 10]}, SURVEY),
    "ridge_wide": (ok.ridge, X[:5], Y[:5], {"alpha": 2}, X[5:]),
    "lasso": (ok.lasso, "y ~ x + z + g", SURVEY, {"alpha": [0.1, 0.5], "folds": 3}, SURVEY),
    "elastic_net": (ok.lasso, X, Y, {"alpha": 0.2, "l1_ratio": 0.5}, X),
}


@cache
def fitted(kind):
    estimator, first, data, options, _ = KEPT[kind]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ok.OlskitWarning)
        return estimator(first, data, **options)


def predictions(fit, kind):
    """For a few new rows, with intervals where the fit has them."""
    new = KEPT[kind][-1][:4]
    if fit.alpha or "absorbed" in fit.to_dict():
        return fit.predict(new)
    return fit.predict(new, "prediction", weights=2).to_numpy()
