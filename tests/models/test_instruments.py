import numpy as np
import polars as pl
import pytest

import olskit as ok
from tests.oracles.stored import close, table

SURVEY = table("survey.csv")


def diagnostics(fit):
    stage = fit.first_stage()["e1"]
    tests = [fit.wu_hausman.statistic, fit.overidentification.statistic]
    return [*tests, stage.f_stat, stage.effective_f, *np.ravel(fit.anderson_rubin())]


@pytest.mark.parametrize("vcov", ["classical", "HC1", "HC3"])
def test_absorbed_effects_equal_dummies(vcov):
    fit = ok.iv("y ~ x | town | e1 ~ i1 + i2", SURVEY, vcov=vcov, weights="w")
    dummies = fit.refit("y ~ x + C(town) | e1 ~ i1 + i2")
    close(fit.se, dummies.se[fit.names], 1e-9)
    close([fit.r2, *diagnostics(fit)], [dummies.r2, *diagnostics(dummies)], 1e-9)
    for found in (fit.fitted, fit.predict(SURVEY.drop("i1", "i2"))):
        close(found, dummies.fitted, 1e-9)


@pytest.mark.parametrize("options", [{"cluster": "firm"}, {"vcov": "HAC"}, {"vcov": "DK"}])
def test_with_vcov_changes_the_diagnostics_too(options):
    data = table("panel.csv").with_columns(e1=pl.col("x") + pl.col("y") / 3)
    fit = ok.iv("y ~ z | e1 ~ x + w", data, time="t", unit="firm")
    close(diagnostics(fit.with_vcov(**options)), diagnostics(fit.refit(**options)))


def test_factors_and_products_can_be_instrumented():
    fit = ok.iv("y ~ h | e1 + e1:h ~ i1 + i1:h + g", SURVEY)
    x, z = (ok.ols(f, SURVEY).design_matrix() for f in ("y ~ h * e1", "y ~ h * i1 + g"))
    close(fit.coef, np.linalg.lstsq(z @ np.linalg.lstsq(z, x)[0], SURVEY["y"])[0])


def test_units_and_offsets_do_not_change_the_diagnostics():
    formula = "y ~ x | e1 ~ i1 + i2"
    moved = SURVEY.with_columns(pl.col("y", "e1") * 1e-8, pl.col("i1") * 1e9, pl.col("i2") + 1e5)
    close(diagnostics(ok.iv(formula, moved)), diagnostics(ok.iv(formula, SURVEY)))


def test_irrelevant_instrument_gives_a_note_and_an_unbounded_set():
    fit = ok.iv("y ~ x | e1 ~ w", SURVEY)
    assert any("weak" in note for note in fit.notes)
    limits = np.ravel(fit.anderson_rubin())
    assert (limits[0], limits[-1]) == (-np.inf, np.inf)


def test_perfect_instrument_gives_ols_and_is_not_called_weak():
    fit = ok.iv(
        "y ~ x | e1 ~ twice",
        {**{n: SURVEY[n] for n in ("y", "x", "e1")}, "twice": 2 * SURVEY["e1"]},
    )
    close(fit.se, ok.ols("y ~ x + e1", SURVEY).se)
    assert fit.first_stage()["e1"].effective_f == np.inf
    assert not any("weak" in note for note in fit.notes)
    assert any("Wu-Hausman test is unavailable" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x | e1 + e2 ~ i1", "1 instrument for 2 endogenous columns"),
        ("y ~ x | g ~ i1", "1 instrument for 2 endogenous columns"),
        ("y ~ x | e1 ~ I(2 * x)", "0 instruments"),
        ("y ~ x | school | e1 ~ sqrt(school)", "0 instruments"),
        ("y ~ x | e1 ~ 1", "0 instruments"),
        ("y ~ x", "needs instruments"),
    ],
)
def test_too_few_instruments_is_an_error(formula, words):
    with pytest.raises(ok.OlskitError, match=words):
        ok.iv(formula, SURVEY)
