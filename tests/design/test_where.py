"""`where=` gives the fit to the rows that pandas chooses."""

import numpy as np
import pytest

import olskit as ok
from tests.design.test_functions import rows
from tests.oracles.stored import close

WHERE = "v >= 3 & g != 'b'"
TERMS = "y ~ ns(x, 3) + g + impute(gappy) + C(k, missing='none', min_count=20)"


@pytest.mark.parametrize(
    ("estimator", "formula", "options"),
    [
        (ok.ols, TERMS, {}),
        (ok.ols, "y ~ log(v - 2.9) | h", {"weights": "w"}),
        (ok.ridge, TERMS, {}),
        (ok.lasso, TERMS, {"alpha": 0.01}),
        (ok.iv, "y ~ scale(v) | x ~ z", {}),
        (ok.gls, TERMS, {"variance": "center(z) + sin(pi * v)"}),
    ],
)
def test_everything_is_learned_from_the_chosen_rows(estimator, formula, options):
    d = rows().assign(w=lambda d: d.v - 2)
    fit = estimator(formula, d, where=WHERE, **options)
    expected = estimator(formula, d.query(WHERE), **options)
    assert (fit.names, fit.nobs) == (expected.names, expected.nobs)
    close(fit.coef, expected.coef, 1e-7, 1e-10)


@pytest.mark.parametrize(
    ("where", "chosen"),
    [
        ("gappy > 5 | x > 0", lambda d: (d.gappy > 5) | (d.x > 0)),
        ("k != 'a'", lambda d: d.k.notna() & (d.k != "a")),
        ("missing(k)", lambda d: d.k.isna()),
        ("treated", lambda d: d.treated == 1),
        ("v < pi", lambda d: d.v < np.pi),
        ("year(d) == 1970 & d < '1970-09-01'", lambda d: d.d.between("1970-01-01", "1970-09-01")),
        ("lag(x) > 0", lambda d: d.groupby("firm").x.shift() > 0),
    ],
)
def test_a_row_is_used_if_its_condition_is_true(where, chosen):
    d = rows()
    fit = ok.ols("y ~ z", d, where=where, time="t", unit="firm")
    close(fit.coef, np.polyfit(d.z[chosen(d)], d.y[chosen(d)], 1)[::-1])


def test_it_is_shown_saved_and_kept(tmp_path):
    d = rows().assign(y=lambda d: d.y + d.x**2)
    fit, count = ok.ols("y ~ x", d, where=WHERE), len(d.query(WHERE))
    fit.save(tmp_path / "model.json")
    loaded = ok.load(tmp_path / "model.json")
    assert WHERE in str(loaded.summary())
    assert np.isfinite(loaded.predict({"x": [0.0]})).all()
    assert fit.refit(". ~ . + z").nobs == fit.with_vcov(cluster="firm").nobs == count
    assert fit.refit(estimator=ok.ridge).nobs == count
    assert fit.audit()["linearity"].remedies[0].apply().nobs == count
    assert fit.refit(where=None).nobs == len(d)
    assert fit.update(d).nobs == 2 * count


def test_the_fits_own_predictions_are_blank_outside_it():
    fit = ok.ols("y ~ log(x)", rows(), where="x > 0")
    assert (np.isnan(fit.predict()) == (rows().x <= 0)).all()


def test_it_names_the_columns_of_arrays():
    d = rows()
    x, y, expected = d[["x", "z"]].to_numpy(), d.y.to_numpy(), ok.ols("y ~ x + z", d[d.z > 0])
    for fit in (ok.ols(x, y, where="x2 > 0"), ok.ols(x, y).refit(where="x2 > 0")):
        close(fit.coef, expected.coef)
    close(ok.ols(x, y, where="x2 > 0").predict(x), expected.predict(d))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("v", "true or false"),
        ("g = 'a'", "Compare with =="),
        ("x > 0 and z > 0", "join with &"),
        ("g == 'A'", "No row meets"),
        ("center(x) > 0", "before anything is learned"),
        ("agee > 3", "agee"),
        ("1 > 0", "uses no column"),
        (np.ones(400, bool), "as text"),
    ],
)
def test_a_bad_condition_is_refused(where, message):
    with pytest.raises(ok.OlskitError, match=message):
        ok.ols("y ~ x", rows(), where=where)


def test_periods_written_as_text_are_compared_in_time():
    months = ["1999m9", "1999m10", "1999m11", None, "2000m1", "2000m2"]
    data = {"month": months, "y": [1.0, 2, 4, 8, 16, 32], "zip": ["10011", "10012"] * 3}
    assert ok.ols("y ~ 1", data, where="month < '1999m11'").rows.tolist() == [0, 1]
    assert ok.ols("y ~ 1", data, where="'2000Q1' <= month").rows.tolist() == [4, 5]
    with pytest.raises(ok.OlskitError):
        ok.ols("y ~ 1", data, where="zip < '10012'")
