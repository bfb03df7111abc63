"""Prediction intervals against the known distribution of simulated errors."""

import pickle
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats

import olskit as ok
from olskit.design.sample import Sample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def ends(fit, new, level=0.95, **options):
    table = fit.predict(new, "prediction", level, **options)
    return np.array([table["lower"], table["upper"]])


def held(fit, new, y, **options):
    lower, upper = ends(fit, new, **options)
    return (lower <= np.asarray(y)) & (np.asarray(y) <= upper)


def fanning(rows, seed=0):
    """Skewed errors whose spread follows `z`, which has no part in the mean."""
    rng = np.random.default_rng(seed)
    x, z, v = rng.uniform(size=(3, rows))
    y = 3 * x + np.exp(2 * z) * (rng.gamma(2, size=rows) - 2)
    columns = {"y": y, "x": x, "z": z, "v": x + v, "w": rng.uniform(1, 4, rows)}
    return pl.DataFrame(columns | {"g": np.arange(rows) % 40, "h": rng.integers(5, size=rows)})


SMALL, LARGE, NEW = fanning(400), fanning(20_000), fanning(10_000, seed=1)
MODELS = {
    "ols": partial(ok.ols, "y ~ x + z"),
    "clustered": partial(ok.ols, "y ~ x + z", cluster="g"),
    "wrong_weights": partial(ok.ols, "y ~ x + z", weights="w"),
    "factor": partial(ok.ols, "y ~ x + z + C(g)"),
    "absorbed": partial(ok.ols, "y ~ x + z | g"),
    "absorbed_twice": partial(ok.ols, "y ~ x + z | g + h"),
    "iv": partial(ok.iv, "y ~ z | x ~ v"),
    "feasible_wls": partial(ok.gls, "y ~ x + z", variance="x"),
    "ridge": partial(ok.ridge, "y ~ x + z"),
    "lasso": partial(ok.lasso, "y ~ x + z", alpha=0.01),
}


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95, 0.99])
def test_ends_are_the_quantiles_of_the_true_errors(level):
    z = np.array([0.1, 0.5, 0.9])
    errors = np.array(stats.gamma(2).interval(level)) - 2
    found = ends(ok.ols("y ~ x + z", LARGE), {"x": [0.5] * 3, "z": z}, level)
    assert (found - 1.5) / np.exp(2 * z) == pytest.approx(np.outer(errors, [1] * 3), 0.08, 0.06)


@pytest.mark.parametrize("model", MODELS)
def test_calm_and_noisy_rows_are_both_covered(model):
    inside = held(MODELS[model](LARGE[:4000]), NEW, NEW["y"])
    for rows in (NEW["z"] < 0.2, NEW["z"] > 0.8, NEW["w"] < 1.5, NEW["w"] > 3.5):
        assert 0.925 < inside[rows.to_numpy()].mean() < 0.98


@pytest.mark.parametrize(("rows", "draws", "most"), [(30, 80, 1.10), (1000, 15, 1.03)])
def test_normal_even_errors_cost_little_width(rows, draws, most):
    rng, ratios = np.random.default_rng(0), []
    for _ in range(draws):
        x = rng.normal(size=(rows, 2))
        fit = ok.ols(x, x[:, 0] + rng.normal(size=rows))
        ours, textbook = (np.ptp(ends(f, x), axis=0) for f in (fit, fit.with_vcov("classical")))
        ratios.append(ours.mean() / textbook.mean())
    assert 0.98 < np.mean(ratios) < most


def test_intervals_are_nested_and_hold_the_prediction():
    fit = ok.ols("exp(y / 4) ~ x + z", SMALL)
    levels = [0.01, 0.2, 0.5, 0.9, 0.99, 0.9999, 1 - 1e-9]
    lower, upper = np.stack([ends(fit, NEW[:50], level) for level in levels], axis=1)
    middle = [fit.predict(NEW[:50])]
    assert (np.diff(np.vstack([lower[::-1], middle, upper]), axis=0) > 0).all()


def test_a_narrow_interval_keeps_its_level_where_the_mean_is_far_from_the_median():
    y = np.random.default_rng(0).lognormal(size=20_000)
    fit = ok.ols("y ~ 1", {"y": y})
    assert held(fit, {"y": y}, y, level=0.2).mean() == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ C(h)", "y ~ x"])
@pytest.mark.parametrize("mean", [0.1, 3])
def test_heaps_of_equal_responses_are_not_cut_off(formula, mean):
    data = LARGE.with_columns(y=np.random.default_rng(0).poisson(mean, len(LARGE)))
    assert held(ok.ols(formula, data[:3000]), data, data["y"]).mean() > 0.94


@pytest.mark.parametrize(
    "estimator",
    [
        ok.ridge,
        partial(ok.lasso, alpha=0.2),
        partial(ok.lasso, alpha=0.03),
        partial(ok.lasso, alpha=2, l1_ratio=0.01),
    ],
)
def test_more_columns_than_rows_are_covered(estimator):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 600))
    y = x[:, :4].sum(axis=1) + rng.normal(size=1200)
    assert 0.91 < held(estimator(x[:200], y[:200]), x[200:], y[200:]).mean() < 0.985


@pytest.mark.parametrize("alpha", [1, 1e3, 1e5, 1e8])
@pytest.mark.parametrize("columns", [150, 3000])
def test_a_rows_pull_on_its_own_fit_is_not_taken_for_a_pattern(columns, alpha):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1000, columns)), rng.normal(size=1000)
    assert 0.91 < held(ok.ridge(x[:200], y[:200], alpha=alpha), x[200:], y[200:]).mean() < 0.99


@pytest.mark.parametrize("estimator", [ok.ols, ok.ridge, partial(ok.lasso, alpha=0.005)])
def test_a_crowd_of_equal_fits_is_not_sorted_by_its_errors(estimator):
    rng = np.random.default_rng(0)
    level = rng.integers(40, size=3600) * (rng.random(3600) < 0.5)
    data = pl.DataFrame({"g": level, "y": rng.normal(size=3600)})
    crowd = data[600:].filter(g=0)
    assert 0.92 < held(estimator("y ~ C(g)", data[:600]), crowd, crowd["y"]).mean() < 0.98


def test_rows_that_the_lasso_keeps_a_column_for_still_count():
    rng = np.random.default_rng(0)
    x = (rng.random((2000, 1500)) < 0.3 / np.arange(1, 1501) ** 0.8) * 1.0
    y = rng.normal(size=2000)
    assert 0.925 < held(ok.lasso(x[:600], y[:600], alpha=0.05), x[600:], y[600:]).mean() < 0.98


def test_the_one_noisy_column_among_many_sparse_ones_is_found():
    rng = np.random.default_rng(0)
    x = (rng.random((6000, 300)) < 0.05) * 1.0
    fit = ok.ols(sparse.csr_array(x), rng.normal(size=6000) * (1 + 4 * x[:, 123]))
    calm, noisy = np.ptp(ends(fit, np.eye(300)[[7, 123]]), axis=0)
    assert noisy / calm == pytest.approx(5, rel=0.2)


def test_a_forecast_has_the_skew_of_one_shock_and_loses_it_with_distance():
    y, shocks = np.zeros(5000), np.random.default_rng(0).exponential(size=5000) - 1
    for t in range(1, 5000):
        y[t] = 0.9 * y[t - 1] + shocks[t]
    fit, new = ok.gls("y ~ 1", {"y": y, "t": range(5000)}, ar=1, time="t"), {"t": [5000, 5100]}
    near, far = (ends(fit, new) - fit.predict(new)).T
    assert near == pytest.approx(np.array(stats.expon.interval(0.95)) - 1, abs=0.2)
    assert far == pytest.approx(np.array([-1.96, 1.96]) / np.sqrt(1 - 0.81), rel=0.15)


def test_a_level_with_one_row_has_twice_the_variance():
    rng = np.random.default_rng(0)
    fit = ok.ols("y ~ g", {"y": rng.normal(size=500), "g": ["a"] * 499 + ["b"]})
    common, lone = fit.predict({"g": ["a", "b"]}, "prediction")["se"]
    assert lone / common == pytest.approx(np.sqrt(2), rel=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_units_row_order_and_the_scale_of_weights_change_nothing(model):
    def changed(data):
        return data.with_columns(pl.col("y") * 1e6 + 5e7, pl.col("z") * -1e-3 + 7, pl.col("w") * 50)

    options = {"alpha": 1e4} if model == "lasso" else {}
    found = ends(MODELS[model](changed(SMALL).reverse(), **options), changed(NEW[:50]))
    assert (found - 5e7) / 1e6 == pytest.approx(ends(MODELS[model](SMALL), NEW[:50]), abs=1e-6)


def test_sampling_weights_give_the_populations_quantiles():
    rng = np.random.default_rng(0)
    y = np.append(rng.normal(size=4000), rng.normal(0, 10, 4000))
    data = {"y": y, "w": np.repeat([9.0, 1.0], 4000)}  # a tenth of the population is noisy
    fit = ok.ols("y ~ 1", data, sampling_weights="w")
    assert ends(fit, {"y": [0]})[:, 0] == pytest.approx(stats.norm(0, 10).interval(0.5), rel=0.08)
    assert np.ptp(np.array(fit.predict(interval="prediction")["upper"])) == 0
    with pytest.raises(ok.OlskitError, match="Leave weights= out"):
        ends(fit, data, weights="w")


def test_frequencies_are_repeated_rows():
    data = SMALL.with_columns(count=pl.col("h") + 1)
    repeated = data[np.repeat(np.arange(len(data)), data["count"])]
    found = ends(ok.ols("y ~ x + z", data, freq="count"), NEW[:50])
    assert found == pytest.approx(ends(ok.ols("y ~ x + z", repeated), NEW[:50]), abs=1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_saved_and_pickled_fits_give_the_same_intervals(model, tmp_path):
    MODELS[model](SMALL).save(tmp_path / "model.json")
    expected = ends(MODELS[model](SMALL), NEW[:50], 0.9)
    for copy in ok.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(MODELS[model](SMALL))):
        assert (ends(copy, NEW[:50], 0.9) == expected).all()


def test_rows_are_read_for_the_first_interval_only(monkeypatch):
    fit, passes, reduce = ok.ols("y ~ x + z + C(g)", SMALL), [], Sample.reduce
    monkeypatch.setattr(Sample, "reduce", lambda *args: passes.append(1) or reduce(*args))
    fit.predict(NEW), fit.predict(NEW, "confidence"), str(fit)
    assert not passes
    ends(fit, NEW)
    first = len(passes)
    ends(fit, NEW, 0.8), pickle.dumps(fit)
    assert 0 < first == len(passes) <= 10


def test_changed_data_is_refused_unless_the_intervals_were_learned(tmp_path):
    data = {name: SMALL[name].to_numpy().copy() for name in "xyz"}
    early, late = ok.ols("y ~ x + z", data), ok.ols("y ~ x + z", data)
    before = ends(early, NEW[:5])
    data["y"][3] += 1
    assert (ends(early, NEW[:5]) == before).all()
    with pytest.raises(ok.OlskitError, match=r"learned from its residuals.*changed"):
        ends(late, NEW[:5])
    with pytest.warns(ok.OlskitWarning, match="saved model has no prediction intervals"):
        late.save(tmp_path / "model.json")
    for copy in ok.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(late)):
        assert (copy.predict(NEW[:5]) == early.predict(NEW[:5])).all()
        with pytest.raises(ok.OlskitError, match="changed or gone when it was saved"):
            ends(copy, NEW[:5])


def test_an_exact_fit_has_an_interval_of_no_width():
    fit = ok.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 7, 9]})
    assert ends(fit, {"x": [5]}) == pytest.approx(11)


@pytest.mark.parametrize("rows", [3, 4, 6])
def test_very_few_rows_give_about_the_textbooks_interval(rows):
    fit, new = ok.ols("y ~ x", SMALL[:rows]), SMALL[:rows].mean()
    assert 0.9 < np.ptp(ends(fit, new)) / np.ptp(ends(fit.with_vcov("classical"), new)) < 2
