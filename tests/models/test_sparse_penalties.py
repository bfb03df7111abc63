"""Ridge and the lasso from products with a sparse matrix, against the same columns held densely."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import olskit as ok
from olskit import limits
from olskit.models.penalised import coordinate, iterative, lasso, ridge

TALL, WIDE = (400, 120), (90, 300)


@pytest.fixture(autouse=True)
def _iterate_at_any_size(monkeypatch):
    for module in (ridge, lasso):
        monkeypatch.setattr(module, "ITERATED_CELLS", 0)
    monkeypatch.setattr(coordinate, "COMPILED_ENTRIES", 0)


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr(iterative, "is_too_large", lambda sample: True)


def problem(shape, constant=False):
    """Columns of unlike sizes, with an empty one, a year, and perhaps a constant."""
    rng = np.random.default_rng(1)
    x = rng.normal(1, 1, shape) * (rng.random(shape) < 0.025) * rng.uniform(0.3, 5, shape[1])
    x[:, 3], x[:, 4] = 0, rng.integers(2000, 2020, len(x))
    if constant:
        x[:, 5] = 0.3
    y = 7 + x[:, 6:30].sum(axis=1) + 0.1 * x[:, 4] + rng.normal(size=len(x))
    return x, y, rng.uniform(0.2, 3, len(x)) * (rng.random(len(x)) > 0.05)


def agree(ours, theirs, digits=9):
    np.testing.assert_allclose(
        ours, theirs, 10.0**-digits, 10.0**-digits * np.nanmax(np.abs(theirs))
    )


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
def test_a_sparse_fit_is_that_of_the_dense_columns(
    estimator, shape, standardize, intercept, constant
):
    x, y, w = problem(shape, constant)
    options = {"weights": w, "standardize": standardize, "intercept": intercept}
    options |= {"alpha": 20.0} if estimator is ok.ridge else {"alpha": 0.05, "l1_ratio": 0.8}
    ours, dense = estimator(sparse.csr_array(x), y, **options), estimator(x, y, **options)
    assert ours.solver in ("conjugate gradients", "coordinate descent")
    assert (ours.names, ours.dropped) == (dense.names, dense.dropped)
    agree(ours.coef, dense.coef, 8)
    agree(ours.predict(sparse.csr_array(x)), dense.predict(x))
    agree([ours.rss, ours.r2, ours.rank], [dense.rss, dense.r2, dense.rank], 8)
    if estimator is ok.ridge:
        agree(ours.se, dense.se, 7)


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("positive", [True, False])
def test_a_sparse_lasso_meets_its_optimality_conditions(shape, positive):
    x, y, _ = problem(shape)
    x[:, 7] = x[:, 6]
    fit = ok.lasso(sparse.csr_array(x), y, alpha=0.004, standardize=False, positive=positive)
    slopes, errors = fit.coef[1:], y - fit.predict(x)
    pull = errors @ (x - x.mean(axis=0)) / len(y) / 0.004
    agree(pull[slopes != 0], np.sign(slopes[slopes != 0]), 8)
    assert (pull if positive else np.abs(pull)).max() < 1 + 1e-8


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_sparse_cross_validation_scores_as_the_dense_does(shape):
    x, y, w = problem(shape)
    options = {"alpha": [1, 0.3, 0.1, 0.03], "l1_ratio": 0.7, "weights": w, "folds": 4}
    ours, dense = ok.lasso(sparse.csr_array(x), y, **options), ok.lasso(x, y, **options)
    agree(ours.path.to_numpy(), dense.path.to_numpy(), 4)
    agree(ours.coef, dense.coef)


def test_factors_and_missing_values_are_fitted_from_their_entries():
    rng = np.random.default_rng(0)
    data = {
        "g": rng.integers(0, 80, 900),
        "h": rng.integers(0, 40, 900),
        "x": rng.normal(9, 1, 900),
    }
    data["y"] = np.sin(data["g"]) + data["x"] + rng.normal(size=900)
    data["x"][:5] = np.nan
    for estimator, alpha in ((ok.ridge, 3.0), (ok.lasso, 0.01)):
        ours = estimator("y ~ x + C(g) + x:C(h)", data, alpha=alpha)
        dense = estimator(ours.design_matrix()[:, 1:], data["y"][5:], alpha=alpha)
        assert ours.solver != dense.solver
        agree(ours.coef, dense.coef, 8)


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_a_very_large_ridge_scores_each_alpha_on_ten_folds(shape, too_large):
    x, y, _ = problem(shape)
    fit = ok.ridge(sparse.csr_array(x), y, alpha=[300, 30, 3], standardize=False)
    folds = iterative.fold_codes(fit._result.link.plain, 10, 0)
    for alpha, score in fit.path["alpha", "score"].iter_rows():
        errors = [
            y[out] - ok.ridge(x[~out], y[~out], alpha=alpha, standardize=False).predict(x[out])
            for out in (folds == fold for fold in range(10))
        ]
        agree(score, np.mean(np.concatenate(errors) ** 2), 4)
    assert "chosen by cross-validation" in " ".join(str(fit).split())


@pytest.mark.parametrize("alpha", [0, 1e-12])
def test_a_very_large_ridge_with_no_penalty_has_the_shortest_slopes(alpha, too_large):
    x, y, _ = problem(WIDE)
    fit = ok.ridge(sparse.csr_array(x), y, alpha=alpha, standardize=False)
    agree(fit.coef[1:], np.linalg.pinv(x - x.mean(axis=0), rtol=1e-12) @ (y - y.mean()), 8)


@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
def test_an_unconverged_answer_is_never_returned(estimator, monkeypatch):
    x, y, _ = problem(TALL)
    for name in ("MOST_STEPS", "PATIENT_STEPS"):
        monkeypatch.setattr(iterative, name, 2)
    monkeypatch.setattr(coordinate, "MOST_ROUNDS", 1)
    agree(estimator(sparse.csr_array(x), y, alpha=0.1).coef, estimator(x, y, alpha=0.1).coef)
    monkeypatch.setattr(iterative, "is_too_large", lambda sample: True)
    with pytest.raises(ok.OlskitError, match="did not converge"):
        estimator(sparse.csr_array(x), y, alpha=0.1)


@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
@pytest.mark.parametrize("value", [0.0, 2.5])
def test_a_constant_response_or_an_empty_matrix_has_no_slopes(estimator, value, too_large):
    x, y, _ = problem(TALL)
    assert not estimator(sparse.csr_array(x), 0 * y + value).coef[1:].any()
    fit = estimator(sparse.csr_array(TALL), y)
    agree(fit.coef, np.append(y.mean(), np.zeros(TALL[1])))


@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
def test_a_very_large_fit_takes_little_memory_and_says_what_it_lacks(estimator, tmp_path):
    x = sparse.random_array((11_000, 12_000), density=3e-4, format="csr", rng=0)
    y = x[:, :500].sum(axis=1) + np.random.default_rng(0).normal(0, 0.1, 11_000)
    assert x.shape[0] * x.shape[1] > limits.COLUMNS**2
    alpha = 500 if estimator is ok.ridge else 0.003
    estimator(x, y, alpha=alpha)  # so that imports are not counted
    tracemalloc.start()
    fit = estimator(x, y, alpha=alpha)
    fit.save(tmp_path / "model.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    for again in (fit, ok.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert (again.predict(x) == fit.predict(x)).all()
        assert "11,000 × 12,000" in " ".join(again.notes)
        assert len(str(again).splitlines()) < 80
        with pytest.raises(ok.OlskitError, match=r"cannot give a prediction interval.*dense"):
            again.predict(x, "prediction")
    with pytest.raises(ok.OlskitError, match="cannot give an audit"):
        fit.audit()


def large(kind):
    rng = np.random.default_rng(0)
    shape = {"tall": (9_000, 8), "wide": (40, 2_000), "sparse": (3_000, 100)}[kind]
    x = sparse.random_array(shape, density=0.02, format="csr", rng=0)
    return x if kind == "sparse" else rng.normal(size=shape), rng.normal(size=shape[0])


@pytest.mark.parametrize("kind", ["tall", "wide", "sparse"])
def test_errors_that_waited_are_those_computed_at_once(kind):
    fit, named = (ok.ridge(*large(kind), alpha=30, vcov=vcov) for vcov in (None, "HC3"))
    assert fit._begun.estimate.covariance is None
    before = fit.predict(large(kind)[0])
    assert str(fit) == str(named)
    assert (fit.se == named.se).all()
    assert (pickle.loads(pickle.dumps(fit)).predict(large(kind)[0]) == before).all()


@pytest.mark.parametrize("kind", ["tall", "wide", "sparse"])
def test_errors_are_never_computed_from_data_that_was_overwritten(kind, tmp_path):
    x, y = large(kind)
    fit, coef = ok.ridge(x, y, alpha=30), ok.ridge(x, y, alpha=30).coef
    (x.data if kind == "sparse" else x)[7] += 1
    with pytest.raises(ok.OlskitError, match=r"cannot give standard errors.*has changed"):
        _ = fit.se
    text = " ".join(str(fit).split())
    assert "has changed" in text
    assert ("Effective degrees of freedom" in text) != ("errors, effective degrees" in text)
    with pytest.warns(ok.OlskitWarning, match="changed"):
        fit.save(tmp_path / "model.json")
    assert (ok.load(tmp_path / "model.json").coef == coef).all()


def test_clustered_errors_do_not_wait():
    x, y = large("sparse")
    with pytest.raises(ok.OlskitError, match="at least 2 clusters"):
        ok.ridge(x, y, alpha=30, cluster=np.ones(len(y)))
    groups = np.arange(len(y)) % 40
    ours, dense = (ok.ridge(m, y, alpha=30, cluster=groups) for m in (x, x.toarray()))
    y[0] += 1
    agree(ours.se, dense.se, 8)


def test_errors_that_waited_outlast_a_column_that_is_replaced():
    import pandas as pd

    x, y = large("tall")
    data = pd.DataFrame(x, columns=list("abcdefgh")).assign(y=y)
    fit, se = ok.ridge("y ~ .", data, alpha=30), ok.ridge("y ~ .", data, alpha=30).se
    data["a"] = data["a"] * 2
    assert (fit.se == se).all()


def test_costly_errors_are_printed_only_once_they_are_asked_for(monkeypatch):
    monkeypatch.setattr(ridge, "COSTLY_CELLS", 0)
    fit = ok.ridge(*large("sparse"), alpha=30)
    assert "wait until asked for" in " ".join(str(fit).split())
    assert np.isfinite(fit.se).all()
    assert "Effective degrees of freedom" in str(fit)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearRegression", {}),
        ("Ridge", {"alpha": 5}),
        ("RidgeCV", {"alphas": [1, 1e6]}),
        ("ElasticNet", {"alpha": 0.05}),
        ("LassoCV", {"alphas": [0.03, 3], "cv": 3}),
    ],
)
def test_the_wrappers_fit_a_very_large_matrix_by_scikit_learns_rules(
    name, options, intercept, too_large, monkeypatch
):
    from sklearn import linear_model

    import olskit.sklearn

    monkeypatch.setattr(limits, "COLUMNS", 100)
    x, y, w = problem(TALL, constant=True)
    x[:, 4] -= 2010
    options = options | {"fit_intercept": intercept}
    ours = getattr(olskit.sklearn, name)(**options).fit(sparse.csr_array(x), y, w)
    tight = {"tol": 1e-14, "max_iter": 10**5} if name in ("ElasticNet", "LassoCV") else {}
    theirs = getattr(linear_model, name)(**options, **tight).fit(x, y, w)
    assert ours.result_.solver in ("conjugate gradients", "coordinate descent")
    agree(np.append(ours.coef_, ours.intercept_), np.append(theirs.coef_, theirs.intercept_), 7)


def test_the_original_scale_is_learned_from_a_finished_fit_or_refused(monkeypatch):
    rng = np.random.default_rng(0)
    data = {"g": np.arange(1_200) % 80, "y": np.exp(rng.normal(size=1_200))}
    options = {"formula": "log(y) ~ C(g)", "data": data, "alpha": 30}

    def answers():
        fit = ok.ridge(**options)
        held_out = ok.compare(fit, fit, cv=2).held_out["value"]
        return np.append(fit.predict(data, scale="original"), held_out)

    iterated = answers()
    with monkeypatch.context() as patch:
        patch.setattr(ridge, "ITERATED_CELLS", np.inf)
        agree(iterated, answers())
    monkeypatch.setattr(iterative, "is_too_large", lambda sample: True)
    with pytest.raises(ok.OlskitError, match="cannot give a mean on the original scale"):
        ok.ridge(**options).predict(data, scale="original")


def test_a_shortened_search_predicts_about_as_well_as_the_whole_path(too_large):
    x, y, _ = problem(TALL)
    short, whole = (ok.lasso(held, y, folds=3).path for held in (sparse.csr_array(x), x))
    assert short.height < whole.height / 3
    assert whole["score"].min() * 0.999 < short["score"].min() < whole["score"].min() * 1.01
