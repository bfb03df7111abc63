import numpy as np
import polars as pl
import pytest

import olskit as ok
from tests.oracles.stored import close, each_case, table

FORMULA = "y ~ x + z + g"
CALLS = {
    "ols": (ok.ols, FORMULA, {}),
    "absorbed": (ok.ols, "y ~ x + z | school", {}),
    "iv": (ok.iv, "y ~ x | e1 ~ i1 + i2", {}),
    "ridge": (ok.ridge, FORMULA, {"alpha": 30}),
    "lasso": (ok.lasso, FORMULA, {"alpha": 0.1}),
}


@pytest.fixture
def data():
    return table("survey.csv")


@each_case("sampling")
def test_errors_are_those_of_survey(case, data):
    """survey scales by n/(n − 1) where HC0 does not, and leaves out CR1's (n − 1)/(n − k)."""
    fit = ok.ols(case["formula"], data, sampling_weights="w", cluster=case["cluster"])
    n, k = fit.nobs, fit.rank
    close(fit.coef, case["coef"])
    if case["cluster"]:
        close(fit.with_vcov("CR1").cov * (n - k) / (n - 1), case["linearised"])
        close(fit.with_vcov("CR3").cov, case["jackknife"], 1e-7)
    else:
        close(fit.with_vcov("HC0").cov * n / (n - 1), case["linearised"])
        close(fit.with_vcov("HC3").cov * (n - 1) / n, case["jackknife"], 1e-7)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_their_scale_changes_nothing(call, data):
    estimator, formula, options = call
    small, large = (
        estimator(formula, data, sampling_weights=data["w"] * scale, **options)
        for scale in (1e-7, 3e9)
    )
    for name in ("coef", "se", "p", "rss", "sigma", "r2", "aic"):
        np.testing.assert_allclose(getattr(small, name), getattr(large, name), 1e-7, err_msg=name)
    mean_one = estimator(formula, data, weights=data["w"] / data["w"].mean(), **options)
    close(small.coef, mean_one.coef, 1e-7)


def test_refit_save_and_score_keep_them(data, tmp_path):
    fit = ok.ols(FORMULA, data, sampling_weights="w")
    close(fit.refit("y ~ x").coef, ok.ols("y ~ x", data, weights="w").coef)
    fit.save(tmp_path / "model.json")
    loaded = ok.load(tmp_path / "model.json")
    assert "w (sampling)" in str(loaded.summary())
    close(loaded.score(data), fit.r2)


@pytest.mark.parametrize(
    ("estimator", "options", "words"),
    [
        (ok.ols, {"weights": "w"}, "not both"),
        (ok.gls, {"variance": "x"}, "undo the population"),
        (ok.gls, {"ar": 1, "time": ok.ROW_ORDER, "vcov": "HC1"}, "undo the population"),
    ],
)
def test_what_would_take_them_for_precisions_is_refused(estimator, options, words, data):
    with pytest.raises(ok.OlskitError, match=words):
        estimator(FORMULA, data, sampling_weights="w", **options)


def test_a_negative_one_is_refused_and_zero_drops_its_row(data):
    with pytest.raises(ok.OlskitError, match="sampling weight must not be negative"):
        ok.ols(FORMULA, data, sampling_weights=data["x"])
    weights = data["w"].clone().scatter(0, 0)
    assert ok.ols(FORMULA, data, sampling_weights=weights).dropped == {"zero sampling weight": 1}


def test_no_remedy_cancels_them():
    """A tenth of the population is half of the sample, and has twice the slope."""
    rng = np.random.default_rng(0)
    minority, x = rng.integers(2, size=6000), rng.normal(size=6000)
    y = (1 + minority) * x + rng.normal(0, 3, 6000)
    data = pl.DataFrame({"x": x, "minority": minority, "y": y, "w": 9 - 8 * minority})
    audit = ok.ols("y ~ x + minority", data, sampling_weights="w").audit(focus="x")
    assert audit["homoscedasticity"].status == "handled"
    assert not any("gls" in remedy.code for finding in audit for remedy in finding.remedies)
    as_precisions = ok.ols("y ~ x + minority", data, weights="w").audit(focus="x")
    finding = as_precisions["homoscedasticity"]
    assert not finding.remedies and "answers another question" in " ".join(str(finding).split())


def test_update_gives_the_fit_to_all_rows(data):
    data = data.sort("w")  # so that the mean weight changes
    first, rest = data[:-60], data[-60:]
    fit = ok.ols(FORMULA, first, sampling_weights=first["w"])
    updated = fit.update(rest, sampling_weights=rest["w"])
    whole = ok.ols(FORMULA, data, sampling_weights="w")
    close([*updated.p, updated.sigma], [*whole.p, whole.sigma], 1e-6)


def test_prediction_needs_no_weights_and_classical_errors_are_refused(data):
    fit = ok.ols(FORMULA, data, sampling_weights="w")
    bounds = fit.predict(data.drop("w"), interval="prediction")
    assert data["y"].is_between(bounds["lower"], bounds["upper"]).mean() > 0.9
    with pytest.raises(ok.OlskitError, match="precisions"):
        fit.with_vcov("classical")
