"""The wrappers keep scikit-learn's conventions, and find the minima of its objectives."""

import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import olskit as ok
from olskit import sklearn as ours

TIGHT = {"tol": 1e-13, "max_iter": 1_000_000}
SETTINGS = {
    "LinearRegression": {},
    "Ridge": {"alpha": 3.0},
    "RidgeCV": {"alphas": [30.0, 0.1, 3.0]},
    "Lasso": {"alpha": 0.1, **TIGHT},
    "ElasticNet": {"alpha": 0.1, **TIGHT},
    "LassoCV": {"alphas": 12, "cv": 3, **TIGHT},
}
rng = np.random.default_rng(0)
X = rng.normal(size=(50, 4)) * [1, 3, 0.5, 1] + [0, 2, -1, 0]
Y = X @ [[1, 0.1], [-2, 0], [0, 0.2], [0.5, 0]] + 3 + rng.normal(size=(50, 2)) * [1, 3]
W = np.append([0, 0], rng.uniform(0.2, 3, 48))
DESIGNS = {
    "tall": X,
    "constant column": np.insert(X, 1, 2.5, axis=1),
    "dependent column": np.column_stack([X, X[:, 0] - 2 * X[:, 1]]),
    "wide": np.column_stack([X, rng.normal(size=(50, 60))]),
    "square": np.column_stack([X, rng.normal(size=(50, 46))]),
}


def both(name, x, y, weights=None, **options):
    options = SETTINGS[name] | options
    dense = x.toarray() if sparse.issparse(x) else x
    return (
        getattr(ours, name)(**options).fit(x, y, sample_weight=weights),
        getattr(theirs, name)(**options).fit(dense, y, sample_weight=weights),
    )


def assert_alike(found, expected, *more, atol=1e-7):
    for name in ("coef_", "intercept_", *more):
        assert np.shape(getattr(found, name)) == np.shape(getattr(expected, name)), name
        assert_allclose(getattr(found, name), getattr(expected, name), 1e-7, atol, err_msg=name)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", list(SETTINGS))
def test_passes_every_check_of_scikit_learn(name):
    results = check_estimator(getattr(ours, name)(), on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("name", list(SETTINGS))
@pytest.mark.parametrize("design", ["tall", "constant column"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize("intercept", [True, False])
def test_coefficients_are_those_of_scikit_learn(name, design, form, weights, intercept):
    assert_alike(*both(name, form(DESIGNS[design]), Y[:, 0], weights, fit_intercept=intercept))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize("intercept", [True, False])
def test_dependent_columns_get_the_shortest_slopes(design, weights, intercept):
    pair = both("LinearRegression", DESIGNS[design], Y[:, 0], weights, fit_intercept=intercept)
    assert_alike(*pair, "rank_", "singular_")


@pytest.mark.parametrize("name", [name for name in SETTINGS if name != "LassoCV"])
@pytest.mark.parametrize("targets", [1, 2])
def test_several_targets_have_the_usual_shapes(name, targets):
    found, expected = both(name, X, Y[:, :targets], W)
    assert_alike(found, expected)
    assert found.predict(X).shape == expected.predict(X).shape
    assert isinstance(found.result_, ok.Fit) if targets == 1 else len(found.result_) == 2


def test_ridge_takes_an_alpha_for_each_target():
    assert_alike(*both("Ridge", X, Y, alpha=np.array([0.5, 40])))
    with pytest.raises(ValueError, match="one for each target"):
        ours.Ridge(np.array([1.0, 2, 3])).fit(X, Y)


@pytest.mark.parametrize("name", [name for name in SETTINGS if name != "RidgeCV"])
@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
def test_positive_slopes_are_the_constrained_minimum(name, weights):
    options = {"tol": 1e-12} if name == "Ridge" else {}
    found, expected = both(name, X, Y[:, 0], weights, positive=True, **options)
    assert found.coef_.min() == 0
    assert_alike(found, expected, atol=1e-4 if name == "Ridge" else 1e-7)  # theirs is L-BFGS


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha_per_target": True},
        {"store_cv_results": True},
        {"scoring": "neg_mean_absolute_error", "store_cv_results": True},
        {"cv": 4},
        {"cv": TimeSeriesSplit(3), "scoring": "neg_mean_squared_error"},
    ],
    ids=str,
)
@pytest.mark.parametrize("y", [Y[:, 1], Y], ids=["one", "two"])
@pytest.mark.parametrize("weights", [None, W + 0.1], ids=["plain", "weighted"])
def test_ridge_cv_scores_alphas_as_scikit_learn_does(options, y, weights):
    stored = ["cv_results_"] * ("store_cv_results" in options)
    assert_alike(*both("RidgeCV", X, y, weights, **options), "alpha_", "best_score_", *stored)


def test_ridge_cv_applies_a_scorer_to_each_target():
    assert_alike(*both("RidgeCV", X, Y, W + 0.1, scoring="r2", alpha_per_target=True), "alpha_")


@pytest.mark.parametrize("name", list(SETTINGS))
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("x", "y"),
    [(np.full((50, 1), 2.0), Y[:, 0]), (np.zeros((50, 2)), Y[:, 0]), (X, np.full(50, 3.0))],
    ids=["constant X", "zero X", "constant y"],
)
def test_data_that_does_not_vary_still_fits(name, intercept, form, x, y):
    assert_alike(*both(name, form(x), y, fit_intercept=intercept))


@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)], ids=str)
@pytest.mark.parametrize("alphas", [8, [0.01, 1, 0.1, 1]], ids=str)
def test_lasso_cv_scores_any_splits_as_scikit_learn_does(cv, alphas):
    pair = both("LassoCV", X, Y[:, 0], W, cv=cv, alphas=alphas)
    assert_alike(*pair, "alpha_", "alphas_", "mse_path_")


def test_groups_reach_the_splitter():
    groups, y = np.arange(50) % 7, Y[:, 0]
    found = ours.LassoCV(alphas=5, cv=GroupKFold(3)).fit(X, y, groups=groups)
    splits = list(GroupKFold(3).split(X, y, groups))
    assert_alike(found, theirs.LassoCV(alphas=5, cv=splits, **TIGHT).fit(X, y), "mse_path_")


@pytest.mark.parametrize("name", list(SETTINGS))
def test_works_in_a_pipeline_under_a_grid_search(name):
    def search(module):
        model = getattr(module, name)(**SETTINGS[name])
        steps = make_pipeline(StandardScaler(), PolynomialFeatures(), model)
        grid = {"polynomialfeatures__degree": [1, 2]}
        grid[f"{name.lower()}__fit_intercept"] = [True, False]
        return GridSearchCV(steps, grid, cv=2, error_score="raise").fit(X[:, :2], Y[:, 0])

    found, expected = (search(module).cv_results_["mean_test_score"] for module in (ours, theirs))
    assert_allclose(found, expected, 1e-6)


@pytest.mark.filterwarnings("error")
def test_a_full_set_of_dummies_fits_without_a_warning():
    dummies = OneHotEncoder().fit_transform(rng.integers(0, 5, (50, 2)))
    found, expected = both("LinearRegression", dummies, Y[:, 0])
    assert_alike(found, expected)
    assert len(found.result_.aliased) == 2


def test_columns_of_very_different_size_keep_their_digits():
    folder = Path(__file__).parent / "cases"
    cases = json.loads((folder / "cases.json").read_text(encoding="utf-8"))
    exact = next(case for case in cases if case["name"] == "mixed_scale")["expect"]
    data = pd.read_csv(folder / "mixed_scale.csv")
    model = ours.LinearRegression().fit(data[["revenue", "x"]], data["y"])
    assert_allclose([model.intercept_, *model.coef_], list(exact["coef"].values()), 1e-11)
    assert model.result_.se.to_dict() == pytest.approx(exact["se"], rel=1e-10, abs=0)
    assert list(model.feature_names_in_) == ["revenue", "x"]


def test_a_refit_on_an_array_forgets_the_names():
    model = ours.LinearRegression().fit(pd.DataFrame(X, columns=list("abcd")), Y).fit(X[:, :2], Y)
    assert not hasattr(model, "feature_names_in_")
    assert model.result_[0].names == ["Intercept", "x1", "x2"]


def test_a_series_is_matched_by_position_as_in_scikit_learn():
    y = pd.Series(Y[:, 0], index=np.arange(50)[::-1])
    assert_alike(*both("LinearRegression", pd.DataFrame(X), y, pd.Series(W, index=y.index)))


def test_the_result_is_a_whole_fit():
    model = ours.LinearRegression().fit(X, Y[:, 0])
    assert_allclose(model.result_.with_vcov("HC3").se, ok.ols(X, Y[:, 0]).se)
    assert_allclose(model.result_.residuals, Y[:, 0] - model.predict(X), atol=1e-12)
    assert model.result_.refit(vcov="HC1").vcov == "HC1"


def test_a_pickled_model_holds_no_rows():
    x = rng.normal(size=(5000, 2))
    model = ours.LinearRegression().fit(x, rng.normal(size=5000))
    assert len(pickle.dumps(model)) < x.nbytes / 10


@pytest.mark.parametrize("name", list(SETTINGS))
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("column", [0, -1], ids=["X", "y"])
def test_a_row_that_is_not_finite_is_refused_and_never_dropped(name, bad, column):
    values = np.tile(np.column_stack([X, Y[:, 0]]), (3, 1))
    values[120, column] = bad
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        getattr(ours, name)().fit(values[:, :-1], values[:, -1])


def test_x_is_not_copied():
    x = rng.normal(size=(200_000, 20))
    y = x[:, 0] + rng.normal(size=len(x))
    ours.LinearRegression().fit(x, y)
    tracemalloc.start()
    ours.LinearRegression().fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


@pytest.mark.parametrize("name", SETTINGS)
def test_a_parameter_that_is_set_after_a_fit_is_still_validated(name):
    model = getattr(ours, name)().fit(X, Y[:, 0])
    with pytest.raises(ValueError, match=f"'fit_intercept' parameter of {name} must be"):
        model.set_params(fit_intercept="yes").fit(X, Y[:, 0])
