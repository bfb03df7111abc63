"""Errors of effects on the original scale, which allow for the slope of the errors' spread."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import olskit as ok

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


def fanned(seed, n=1000, level=0.0, growth=0.3):
    """log y = 0.3·x + an error whose sd is level + growth·x, with the mean's true elasticity."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 5, n)
    sd = level + growth * x
    data = {"x": x, "y": np.exp(0.3 * x + sd * rng.normal(size=n)), "firm": np.arange(n) % 40}
    return data, np.mean(x * (0.3 + growth * sd))


def elasticity(fit, **options):
    return fit.effects("x", kind="elasticity", scale="original", **options).row(0, named=True)


@pytest.mark.parametrize(("level", "growth"), [(0.0, 0.3), (0.8, 0.05)], ids=["steep", "faint"])
def test_an_elasticitys_interval_holds_where_the_spread_grows(level, growth):
    held = []
    for seed in range(100):
        data, truth = fanned(seed, level=level, growth=growth)
        found = elasticity(ok.ols("log(y) ~ x", data))
        held.append(found["lower"] < truth < found["upper"])
    assert np.mean(held) >= 0.89


@pytest.mark.parametrize("seed", [0, 2, 3])  # in which no chance pattern is taken for a spread
@pytest.mark.parametrize("kind", ["HC1", "CR1"])
def test_an_even_spread_takes_the_larger_of_two_mean_squared_errors(kind, seed):
    data, _ = fanned(seed, level=1.0, growth=0.0)
    fit = ok.ols("log(y) ~ x", data, vcov=kind, cluster="firm" if kind == "CR1" else None)
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": data["firm"]}}
    ratio = data["y"] / np.asarray(fit.predict(data, scale="original"))
    direct = sm.OLS(ratio - 1, sm.add_constant(data["x"]))
    direct = direct.fit(**errors if kind == "CR1" else {"cov_type": kind})
    expected = max(np.hypot(fit.se["x"], direct.params[1]), direct.bse[1])
    assert_allclose(elasticity(fit)["se"], expected * data["x"].mean(), 1e-8)


@pytest.mark.parametrize("response", ["log(y)", "sqrt(y)", "asinh(y)"])
def test_errors_are_the_same_from_a_file_and_once_saved(response, tmp_path):
    data = pl.DataFrame(fanned(0)[0])
    data.write_parquet(tmp_path / "rows.parquet")
    formula = f"{response} ~ x + C(firm)"
    fit = ok.ols(formula, data)
    fit.save(tmp_path / "fit")
    expected = elasticity(fit)["se"]
    assert_allclose(elasticity(ok.load(tmp_path / "fit"), data=data)["se"], expected, 1e-12)
    assert_allclose(elasticity(ok.ols(formula, tmp_path / "rows.parquet"))["se"], expected, 1e-7)


def test_repeats_count_as_rows():
    data = pl.DataFrame(fanned(1)[0]).with_columns(n=1 + pl.col("firm") % 2)
    spelt_out = pl.concat([data, data.filter(n=2)])
    counted, plain = ok.ols("log(y) ~ x", data, freq="n"), ok.ols("log(y) ~ x", spelt_out)
    assert_allclose(elasticity(counted)["se"], elasticity(plain)["se"], 1e-6)
