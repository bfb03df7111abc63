import numpy as np
import pandas as pd
import polars as pl
import pytest

import olskit as ok
from tests import kinds
from tests.oracles.stored import close
from tests.results.kept import KEPT, SURVEY, fitted


@pytest.mark.parametrize("name", kinds.KINDS)
def test_predicting_the_fits_own_rows_gives_its_fitted_values(name):
    fit, new = kinds.fit(name), kinds.KINDS[name].new_rows(kinds.faulty())
    close(fit.predict(new, unseen="nan")[fit.rows], fit.fitted)
    close(fit.predict()[fit.rows], fit.fitted)


@pytest.mark.parametrize("kind", KEPT)
def test_every_kind_of_record_predicts_its_fitted_values(kind):
    fit, (_, first, data, _, _) = fitted(kind), KEPT[kind]
    found = fit.predict(data if isinstance(first, str) else first, unseen="nan")
    close(found[fit.rows], fit.fitted)


@pytest.mark.parametrize("kind", KEPT)
def test_score_is_r_squared_about_the_new_rows_mean(kind):
    fit, new = fitted(kind), KEPT[kind][-1]
    by_formula = isinstance(KEPT[kind][1], str)
    y = new["y"].to_numpy() if by_formula else np.arange(len(new)) / 9
    w = (new["w"] * new["fold"]).to_numpy() if kind == "wls" else np.ones(len(y))
    errors = y - fit.predict(new, unseen="nan")
    y, w, errors = (values[~np.isnan(errors)] for values in (y, w, errors))
    found = fit.score(new, unseen="nan") if by_formula else fit.score(new, y)
    close(found, 1 - w @ errors**2 / (w @ (y - np.average(y, weights=w)) ** 2))


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x | g"])
def test_own_rows_whose_level_the_fit_dropped_are_blank(formula):
    data = {"y": [1, 2, 4, 3, 7, None], "x": [1, 2, 3, 1, 4, 2], "g": list("aaabbc")}
    fit = ok.ols(formula, data, vcov="classical")
    close(fit.predict(), [*fit.fitted, np.nan])


def test_score_can_be_negative():
    assert ok.ols("y ~ x", SURVEY).score(SURVEY.with_columns(-pl.col("y"))) < 0


def test_weighted_prediction_interval_needs_weights_and_ignores_their_scale():
    scaled = SURVEY.with_columns(pl.col("w") * 1e6)
    fit, other = (ok.ols("y ~ x", data, weights="w") for data in (SURVEY, scaled))
    close(fit.predict(SURVEY, "prediction"), other.predict(scaled, "prediction"))
    with pytest.raises(ok.OlskitError, match="new rows' weights"):
        fit.predict(SURVEY["x",], "prediction")


def test_every_new_row_keeps_its_place_and_its_label():
    fit = ok.ols("y ~ x + g", SURVEY)
    new = pd.DataFrame({"g": ["b", "new", None, "a"], "x": [1, 1, 1, 2]}, index=list("pqrs"))
    found = fit.predict(new, "confidence", unseen="nan")
    assert found.index.equals(new.index)
    close(found["fit"], [fit.coef[:3].sum(), np.nan, np.nan, fit.coef[0] + 2 * fit.coef[1]])
    with pytest.raises(ok.OlskitError, match="'new' in row 2"):
        fit.predict(new)


def test_rows_that_break_a_dependency_of_the_fit_are_flagged():
    with pytest.warns(ok.OlskitWarning):
        fit = ok.ols("y ~ x + twice", SURVEY.with_columns(twice=2 * pl.col("x")))
    with pytest.warns(ok.OlskitWarning, match="arbitrary"):
        fit.predict({"x": 1, "twice": 5})


@pytest.mark.parametrize("vcov", ["classical", "HC3"])
def test_update_equals_fitting_all_rows(vcov):
    whole = ok.ols("y ~ x + g", SURVEY, weights="w", vcov=vcov)
    updated = ok.ols(whole.formula, SURVEY[:50], weights="w", vcov=vcov).update(SURVEY[50:])
    for name in ("coef", "se", "r2", "aic"):
        close(getattr(updated, name), getattr(whole, name))
