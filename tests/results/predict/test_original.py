"""Means on the original scale, against the closed forms of simulated data."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import olskit as ok

#: Each function's inverse, and that inverse's mean at a normal with mean m and variance v.
FUNCTIONS = {
    "log(y)": (np.exp, lambda m, v: np.exp(m + v / 2)),
    "log2(y)": (np.exp2, lambda m, v: np.exp2(m + np.log(2) * v / 2)),
    "log10(y)": (lambda t: 10 ** (t / 2), lambda m, v: 10 ** (m / 2 + np.log(10) * v / 8)),
    "log1p(y)": (np.expm1, lambda m, v: np.expm1(m + v / 2)),
    "log(y + 3)": (lambda t: np.exp(t) - 3, lambda m, v: np.exp(m + v / 2) - 3),
    "sqrt(y)": (lambda t: (t + 2) ** 2, lambda m, v: (m + 2) ** 2 + v),
    "asinh(y)": (np.sinh, lambda m, v: np.sinh(m) * np.exp(v / 2)),
}


def draw(n, response="log(y)", seed=0, slope=0.3):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(-2, 2, n), rng.normal(size=n)
    m, sd = 3 + 0.5 * x + 0.3 * z, 0.6 * np.exp(slope * x)
    inverse, mean = FUNCTIONS[response]
    y = inverse(m + sd * rng.normal(size=n))
    return pl.DataFrame({"x": x, "z": z, "y": y, "truth": mean(m, sd**2)})


def fifths(predicted, truth):
    return [predicted[at].sum() / truth[at].sum() for at in np.split(np.argsort(predicted), 5)]


@pytest.mark.parametrize("response", FUNCTIONS)
def test_each_fifth_is_within_2_percent_when_the_spread_varies(response):
    data = draw(100_000, response)
    found = ok.ols(f"{response} ~ x + z", data).predict(scale="original")
    assert_allclose(fifths(found, data["truth"].to_numpy()), 1, atol=0.02)


def test_skewed_errors_are_followed():
    data, rng = draw(100_000), np.random.default_rng(1)
    m, s = 1 + data["z"].to_numpy(), np.exp(0.4 * data["x"].to_numpy())
    data = data.with_columns(y=np.exp(m + s * (1 - rng.exponential(size=len(m)))))
    found = ok.ols("log(y) ~ x + z", data).predict(scale="original")
    assert_allclose(fifths(found, np.exp(m + s) / (1 + s)), 1, atol=0.02)


@pytest.mark.parametrize("vcov", [None, "classical"])
def test_an_even_spread_gives_duans_smearing(vcov):
    fit = ok.ols("log(y) ~ x + z", draw(500, slope=0, seed=3), vcov=vcov)
    smeared = np.exp(fit.fitted) * np.exp(fit.residuals).mean()
    assert_allclose(fit.predict(scale="original"), smeared, rtol=1e-10)


def test_a_prediction_interval_is_that_of_the_response_taken_back():
    fit, new = ok.ols("log(y) ~ x + z", draw(2000)), draw(20, seed=1)
    logged, found = (fit.predict(new, "prediction", scale=s) for s in ("response", "original"))
    assert_allclose(found["lower", "upper"], np.exp(logged["lower", "upper"].to_numpy()))
    assert_allclose(found["fit"], fit.predict(new, scale="original"))


def test_confidence_intervals_hold_the_true_mean():
    new, held = draw(50, seed=999), []
    for seed in range(60):
        fit = ok.ols("log(y) ~ x + z", draw(600, seed=seed))
        found = fit.predict(new, "confidence", scale="original")
        held.append(((found["lower"] < new["truth"]) & (new["truth"] < found["upper"])).mean())
    assert 0.92 < np.mean(held) < 0.99


@pytest.mark.parametrize("response", ["log(y)", "sqrt(y)", "asinh(y)"])
def test_the_derivative_is_the_limit_of_differences(response):
    fit, new = ok.ols(f"{response} ~ z + I(x + x^3 / 9)", draw(20_000, response)), draw(40, seed=1)
    back, design = fit._result.learner.retransformation, fit._estimate.design
    block = next(fit._result.link.plain.blocks.of(fit._result.link.plain.source.head()))[:40]
    linear, move = fit.fitted[: len(new)], np.eye(design.width)[2]
    up, down = (
        back.at(replace(block, cells=block.dense + h * move), linear + h * fit.coef[2]).mean
        for h in (1e-6, -1e-6)
    )
    found = back.derivative(block, linear, fit.coef[2], np.tile(move[back.columns], (40, 1)))
    assert_allclose(found[0], (up - down) / 2e-6, rtol=1e-6)


def test_it_is_the_same_from_a_file_a_saved_model_and_a_pickle(tmp_path):
    data = draw(3000)
    data.write_parquet(tmp_path / "rows.parquet", row_group_size=700)
    fit = ok.ols("log(y) ~ x + z", data)
    fit.save(tmp_path / "model.json")
    wanted = fit.predict(data, "confidence", scale="original")
    streamed = ok.ols(fit.formula, pl.scan_parquet(tmp_path / "rows.parquet"))
    for other in (ok.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit)), streamed):
        assert_allclose(other.predict(data, "confidence", scale="original"), wanted, rtol=1e-8)
    assert_allclose(fit.predict(data.lazy(), scale="original").collect()["fit"], wanted["fit"])


@pytest.mark.parametrize(
    ("estimator", "terms", "options"),
    [
        (ok.ols, "x + z | g", {}),
        (ok.ols, "x + z", {"weights": "w"}),
        (ok.ols, "x + z", {"sampling_weights": "w"}),
        (ok.ols, "x + offset(0.3 * z)", {}),
        (ok.gls, "x + z", {"variance": "x"}),
        (ok.gls, "x + z", {"ar": 1, "time": "t"}),
        (ok.ridge, "x + z", {"alpha": 1.0}),
        (ok.lasso, "x + z", {"alpha": 1e-4}),
        (ok.robust, "x + z", {}),
    ],
)
def test_every_model_of_the_mean_has_it(estimator, terms, options):
    t = np.arange(20_000)
    data = draw(len(t)).with_columns(t=t, g=t % 2000, w=1.0 + t % 3)
    fit = estimator(f"log(y) ~ {terms}", data, **options)
    found = fit.predict(data.drop("w", "t"), scale="original")
    assert found.mean() == pytest.approx(data["truth"].mean(), rel=0.025)


def test_a_quantile_is_simply_taken_back():
    fit = ok.quantile("log(y) ~ x + z", draw(300), q=0.8)
    assert_allclose(fit.predict(scale="original"), np.exp(fit.predict()))


def test_the_score_is_r_squared_in_the_original_units_even_at_zero():
    fit, new = ok.ols("log(y) ~ x + z", draw(500)), draw(200, seed=1)
    new[0, "y"] = 0.0
    y, found = new["y"].to_numpy(), fit.predict(new, scale="original")
    wanted = 1 - np.mean((y - found) ** 2) / y.var()
    assert fit.score(new, scale="original") == pytest.approx(wanted)


def test_a_plain_response_is_unchanged_and_another_function_is_refused():
    data = draw(100)
    fit = ok.ols("y ~ x", data)
    assert_allclose(fit.predict(scale="original"), fit.fitted)
    with pytest.raises(ok.OlskitError, match="cannot be taken back"):
        ok.ols("I(1 / y) ~ x", data).predict(scale="original")


def test_a_spread_that_jumps_is_not_extrapolated():
    data = draw(100_000)
    m, sd = 0.5 * data["x"].to_numpy(), np.where(data["z"] > 0, 1.1, 0.3)
    data = data.with_columns(y=np.exp(m + sd * np.random.default_rng(1).normal(size=len(m))))
    found = ok.ols("log(y) ~ x + z", data).predict(scale="original")
    assert_allclose(fifths(found, np.exp(m + sd**2 / 2)), 1, atol=0.03)


def test_a_dask_frame_gives_the_same_means_and_refuses_folds():
    frame = pytest.importorskip("dask.dataframe").from_pandas(draw(900).to_pandas(), npartitions=3)
    fit = ok.ols("log(y) ~ x + z", frame)
    wanted = ok.ols(fit.formula, draw(900)).predict(scale="original")
    assert_allclose(fit.predict(frame, scale="original").compute()["fit"], wanted, rtol=1e-8)
    for options in ({"cv": 3}, {"test": frame}):
        with pytest.raises(ok.OlskitError, match="Spark or Dask"):
            ok.compare(fit, **options)


@pytest.mark.parametrize(("column", "cut"), [("z", 0.5), ("x", -0.5)])
def test_confidence_intervals_hold_the_true_mean_where_the_spread_jumps(column, cut):
    def jumping(n, seed):
        data = draw(n, seed=seed)
        m, sd = 0.5 * data["x"].to_numpy(), np.where(data[column] > cut, 1.0, 0.35)
        y = np.exp(m + sd * np.random.default_rng([1, seed]).normal(size=n))
        return data.with_columns(y=y, truth=np.exp(m + sd**2 / 2))

    new, held = jumping(300, 999), []
    for seed in range(20):
        fit = ok.ols("log(y) ~ x + z", jumping(3000, seed))
        found = fit.predict(new, "confidence", scale="original")
        held.append(((found["lower"] < new["truth"]) & (new["truth"] < found["upper"])).mean())
    assert 0.92 < np.mean(held) < 0.99
