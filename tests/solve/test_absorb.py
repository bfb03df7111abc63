"""Absorbing effects is the regression on their dummies."""

import tracemalloc
from functools import cache

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import sparse

import olskit as ok
from olskit.solve.absorbing import crosstab, schur
from tests.oracles.stored import close, table

SHAPES = ["unbalanced", "disconnected", "chained", "rescaled"]


@cache
def panel(shape):
    rng = np.random.default_rng(0)
    worker = np.repeat(np.arange(60), rng.integers(4, 9, 60))
    count = len(worker)
    firm = {
        "disconnected": worker % 3 * 4 + rng.integers(0, 4, count),
        "chained": worker + np.arange(count) % 2,
    }.get(shape, rng.integers(0, 12, count) // rng.integers(1, 3, count))
    x, z, e = rng.normal(size=(3, count)) + np.sin(worker) + 3 * np.cos(firm)
    y = x - z + e * rng.uniform(0.5, 2, count) + worker / 10
    scale = 1e-8 if shape == "rescaled" else 1
    return pl.DataFrame(
        {"y": y * scale, "x": x * scale, "z": z * scale, "w": rng.uniform(0.2, 5, count)}
        | {"worker": worker, "firm": firm, "year": rng.integers(0, 4, count), "team": worker // 5}
    )


def on_dummies(data, factors, weights):
    """statsmodels' fit on x, z and an orthonormal basis of the dummies."""
    left, singular, _ = np.linalg.svd(data[factors].to_dummies().to_numpy(), full_matrices=False)
    scale = data["x"].std()
    x = np.column_stack([data["x", "z"], left[:, singular > 1e-8] * scale])
    return sm.WLS(data["y"].to_numpy(), x, data[weights].to_numpy() if weights else 1).fit()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("factors", ["worker", "firm + worker", "worker + firm + year"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_absorbed_effects_equal_explicit_dummies(shape, factors, weights):
    data, names = panel(shape), factors.split(" + ")
    fit = ok.ols(f"y ~ x + z | {factors}", data, weights=weights, vcov="classical")
    expected = on_dummies(data, names, weights)
    assert fit.df_resid == expected.df_resid
    close(fit.coef, expected.params[:2], 1e-9)
    close(fit.se, expected.bse[:2], 1e-9)
    close(fit.with_vcov("HC1").se, expected.HC1_se[:2], 1e-9)
    close([fit.r2, fit.r2_adj], [expected.rsquared, expected.rsquared_adj], 1e-9)
    close(fit.loglik, expected.llf, 1e-9)
    effects = fit.fixed_effects()
    summed = sum(np.array([effects[name][level] for level in data[name]]) for name in names)
    for found in (fit.fitted, fit.predict(data), summed + data["x", "z"].to_numpy() @ fit.coef):
        close(found, expected.fittedvalues, 0, 1e-9 * fit.sigma)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weights", [None, "w"])
def test_leverage_is_that_of_the_whole_model(shape, weights):
    fit = ok.ols("y ~ x + z | worker", panel(shape), weights=weights)
    dummies = ok.ols("y ~ x + z + C(worker)", panel(shape), weights=weights)
    for kind, cluster in (("HC2", None), ("HC3", None), ("CR2", "worker"), ("CR2", "team")):
        found = fit.with_vcov(kind, cluster=cluster)
        expected = dummies.with_vcov(kind, cluster=cluster)
        close([found.se, found.p], [expected.se[1:3], expected.p[1:3]], 1e-9)
    columns = fit.influence().columns
    close(fit.influence(), dummies.influence()[columns], 1e-9, 1e-13)
    close(fit.press, dummies.press, 1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("factors", ["firm + worker", "worker + firm + year"])
def test_conjugate_gradients_reach_the_same_answer(shape, factors, monkeypatch):
    monkeypatch.setattr(schur.Schur, "_factored", None)
    fit = ok.ols(f"y ~ x + z | {factors}", panel(shape), weights="w", vcov="HC1")
    expected = on_dummies(panel(shape), factors.split(" + "), "w")
    close([fit.coef, fit.se], [expected.params[:2], expected.HC1_se[:2]], 1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("few_levels", [0, 150])
def test_the_ways_of_large_panels_reach_the_same_answer(shape, few_levels, monkeypatch):
    def results():
        fit = ok.ols("y ~ x + z | worker + firm + year", panel(shape), weights="w")
        return [*fit.coef, *fit.se, *fit.df, fit.df_resid]

    expected = results()
    monkeypatch.setattr(crosstab, "FEW_CELLS", 0)
    monkeypatch.setattr(crosstab, "SMALL_TABLE", 0)
    monkeypatch.setattr(schur, "FEW_LEVELS", few_levels)
    close(results(), expected, 1e-8)


@pytest.mark.parametrize("edges", [0, 150, 300, 2000])
def test_connected_sets_are_scipys(edges):
    starts, ends = np.random.default_rng(edges).integers(0, 400, (2, edges))
    graph = sparse.coo_array((np.ones(edges), (starts, ends)), (400, 400))
    expected = sparse.csgraph.connected_components(graph, directed=False)[1]
    assert (crosstab._connect(starts, ends, 400) == expected).all()


def test_far_apart_numbers_as_labels_cost_no_matrix_of_those_between():
    rng = np.random.default_rng(0)
    data = {name: rng.integers(count, size=5000) for name, count in (("a", 9), ("b", 5), ("c", 3))}
    data |= {"x": rng.normal(size=5000), "y": rng.normal(size=5000)}
    expected = ok.ols("y ~ x | a + b + c", data, vcov="HC1")
    tracemalloc.start()
    fit = ok.ols("y ~ x | a + b + c", data | {"b": data["b"] * 1000}, vcov="HC1")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    close([*fit.se, fit.df_resid], [*expected.se, expected.df_resid], 1e-9)


def test_effects_that_do_not_converge_are_an_error(monkeypatch):
    monkeypatch.setattr(schur, "MOST_STEPS", 3)
    monkeypatch.setattr(schur.Schur, "_factored", None)
    with pytest.raises(ok.OlskitError, match="did not converge"):
        ok.ols("y ~ x | worker + firm", panel("chained"))


def test_long_chain_equals_explicit_dummies():
    """Each worker links two firms in a tree, so the dummies fit the mean of every pair exactly."""
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    worker, firm = rows // 4, rows // 4 + rows // 2 % 2
    x, y = rng.normal(size=(2, len(rows))) + np.cumsum(rng.normal(size=5_001))[firm]
    data = {"x": x, "y": y, "worker": worker, "firm": firm}
    fit = ok.ols("y ~ x | worker + firm", data, vcov="classical")
    expected = sm.OLS(y[::2] - y[1::2], x[::2] - x[1::2]).fit()
    close([fit.coef, fit.se], [expected.params, expected.bse], 1e-9)


def test_cr3_with_nested_effects_is_the_jackknife():
    data = panel("unbalanced")
    fit = ok.ols("y ~ x + z | worker", data, vcov="CR3", cluster="team", weights="w")
    fits = [ok.ols(fit.formula, data.remove(team=team), weights="w") for team in range(12)]
    moves = np.array([other.coef - fit.coef for other in fits])
    close(fit.cov, moves.T @ moves * 11 / 12, 1e-9)


@pytest.mark.parametrize("vcov", ["HAC", "DK"])
def test_serial_covariances_equal_those_on_dummies(vcov):
    options = {"vcov": vcov, "time": "t", "unit": "firm", "lags": 3, "weights": "w"}
    fit = ok.ols("y ~ x + z | firm + g", table("panel.csv"), **options)
    close(fit.se, fit.refit("y ~ x + z + C(firm) + g").se[1:3], 1e-9)


def test_singletons_are_dropped_until_none_is_left():
    data = panel("unbalanced")
    tail = data[:3].with_columns(worker=np.array([0, 100, 100]), firm=np.array([50, 50, 51]))
    fit = ok.ols("y ~ x | worker + firm", pl.concat([data, tail]))
    assert fit.dropped == {"singleton": 3}
    close(fit.se, ok.ols(fit.formula, data).se, 1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_regressor_that_the_effects_absorb_is_aliased(shape):
    with pytest.warns(ok.OlskitWarning, match="absorbed"):
        fit = ok.ols("y ~ I(sqrt(worker) + firm^2) + x | worker + firm", panel(shape))
    close(fit.coef, [np.nan, fit.refit("y ~ x | worker + firm").coef[0]], 1e-9)


def test_levels_never_seen_or_never_connected_are_not_predicted():
    fit = ok.ols("y ~ x | worker + firm", panel("disconnected"))
    new = {"x": [0, 0, 0], "worker": [0, 0, 999], "firm": [1, 5, 1]}
    assert np.isnan(fit.predict(new, unseen="nan")).tolist() == [False, True, True]
    with pytest.raises(ok.OlskitError, match="did not see"):
        fit.predict(new)


def test_absorbed_regressor_leaves_predictions_as_fitted():
    data = panel("unbalanced").with_columns(size=pl.col("worker").sqrt())
    with pytest.warns(ok.OlskitWarning, match="absorbed"):
        fit = ok.ols("y ~ x + size | worker", data)
    close(fit.predict(data), fit.fitted, 1e-9)


@pytest.mark.parametrize("vcov", ["HC2", "HC3", "CR2", "CR3"])
def test_leverage_of_too_many_effects_is_refused_by_name(vcov, monkeypatch):
    monkeypatch.setattr("olskit.inference.leverage.MOST_LEVELS", 2)
    with pytest.raises(ok.OlskitError, match=f"{vcov} needs the leverage of the effects"):
        ok.ols("y ~ x | worker + firm", panel("unbalanced"), vcov=vcov)
