"""`FormulaRegressor`, and targets that share a decomposition."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import olskit as ok
import olskit.sklearn as ours
from olskit.results import fitting

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=90), "g": list("pqr") * 30}, index=RNG.permutation(90))
Y = np.exp(X.a.to_numpy() / 3 + RNG.normal(size=90) / 9)


def test_a_formula_predicts_as_statsmodels_does():
    expected = smf.wls("price ~ a * g", X.assign(price=Y), weights=Y).fit().predict(X)
    model = ours.FormulaRegressor("price ~ a * g")
    assert_allclose(clone(model).fit(X, Y, sample_weight=Y).predict(X), expected)
    assert_allclose(model.set_params(weights="price").fit(X.assign(price=Y)).predict(X), expected)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), expected)


def test_a_transformed_response_is_scored_on_the_scale_of_y():
    found = ours.FormulaRegressor("log(y) ~ a + g").fit(X, Y).predict(X)
    logs = smf.ols("np.log(y) ~ a + g", X.assign(y=Y)).fit()
    assert_allclose(found, np.exp(logs.predict(X) + logs.scale / 2), 0.02)  # the log-normal's mean


def test_formulas_and_options_can_be_searched():
    grid = {"formula": ["y ~ g", "y ~ a"], "alpha": [0.1, 1e4]}
    search = GridSearchCV(ours.FormulaRegressor("y ~ .", ok.ridge), grid, cv=3).fit(X, Y)
    assert search.best_params_ == {"formula": "y ~ a", "alpha": 0.1}
    assert search.best_estimator_.result_.alpha == 0.1


def test_an_array_from_an_earlier_step_has_numbered_columns():
    steps = make_pipeline(StandardScaler(), ours.FormulaRegressor("y ~ x1")).fit(X[["a"]], Y)
    assert_allclose(steps.predict(X[["a"]]), np.polyval(np.polyfit(X.a, Y, 1), X.a))


def test_scikit_learns_checks_fail_only_where_rows_are_fewer_than_coefficients():
    results = check_estimator(ours.FormulaRegressor("y ~ ."), on_fail=None)
    failed = [str(result["exception"]) for result in results if result["status"] == "failed"]
    assert len(results) > 40 and [why for why in failed if "not identified" not in why] == []


def test_groups_are_routed():
    found = ours.FormulaRegressor("y ~ a", by="g").fit(X, Y).predict(X)
    assert_allclose(found, smf.ols("y ~ a * g", X.assign(y=Y)).fit().predict(X))


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
@pytest.mark.parametrize("intercept", [True, False])
def test_targets_share_one_decomposition(name, intercept, monkeypatch):
    x, y, w = RNG.normal(3, size=(50, 4)), RNG.normal(size=(50, 9)), RNG.uniform(1, 2, 50)
    fits, fit = [], fitting.begin
    monkeypatch.setattr(fitting, "begin", lambda spec: fits.append(spec) or fit(spec))
    found, expected = (
        getattr(module, name)(fit_intercept=intercept).fit(x, y, w)
        for module in (ours, linear_model)
    )
    assert len(fits) == 1
    assert_allclose(found.coef_, expected.coef_, 1e-9)
    assert_allclose(found.intercept_, expected.intercept_, 1e-9)
    again = pickle.loads(pickle.dumps(found))
    assert_allclose([fit.coef[-4:] for fit in again.result_], expected.coef_, 1e-9)


def test_a_model_whose_data_has_changed_still_pickles():
    x, y = RNG.normal(size=(50, 4)), RNG.normal(size=(50, 3))
    model = ours.LinearRegression().fit(x, y)
    y *= 2
    with pytest.warns(ok.OlskitWarning, match="has changed"):
        assert_allclose(pickle.loads(pickle.dumps(model)).predict(x), model.predict(x))
