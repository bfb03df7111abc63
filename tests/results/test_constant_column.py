"""A column of X that was constant lends the intercept its name, and nothing more."""

from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_array

import olskit as ok

RNG = np.random.default_rng(0)
SLOPES = RNG.normal(size=(900, 40)) * (RNG.random((900, 40)) < 0.02)
X, Y = np.insert(SLOPES, 1, 2.5, axis=1), 100 + SLOPES.sum(axis=1) + RNG.normal(size=900)
NEW = np.insert(SLOPES[:3], 1, [2.5, 0, 7], axis=1)


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize(
    "estimator", [ok.ols, partial(ok.ridge, alpha=1), partial(ok.lasso, alpha=0.01)]
)
def test_new_rows_keep_the_intercept(estimator, form, tmp_path):
    expected = estimator(SLOPES, Y).predict(SLOPES[:3])
    estimator(form(X), Y).save(tmp_path / "fit.json")
    fit = ok.load(tmp_path / "fit.json")
    np.testing.assert_allclose(fit.predict(form(X[:3])), expected)
    with pytest.warns(ok.OlskitWarning, match="`x2` was 2.5 in every row"):
        np.testing.assert_allclose(fit.predict(form(NEW)), expected)


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize("form", [np.array, csr_array])
def test_without_an_intercept_new_rows_follow_the_coefficients(form):
    fit = ok.ols(form(X), Y, intercept=False)
    np.testing.assert_allclose(fit.predict(form(NEW)), NEW @ fit.coef, atol=1e-9)


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_update_needs_the_column_to_stay_constant(form):
    fit = ok.ols(form(X[:800]), Y[:800], vcov="classical")
    np.testing.assert_allclose(fit.update(form(X[800:]), Y[800:]).coef, np.linalg.lstsq(X, Y)[0])
    with pytest.raises(ok.OlskitError, match="varies in the new rows"):
        fit.update(form(NEW), Y[:3])


def test_wide_fit_names_its_constant_column():
    x = np.insert(np.random.default_rng(1).normal(size=(5, 8)), 3, 1, axis=1)
    fit = ok.ols(x, Y[:5], solver="svd")
    assert fit.names == [f"x{j}" for j in range(1, 10)]
    np.testing.assert_allclose(fit.coef, np.linalg.pinv(x) @ Y[:5])
