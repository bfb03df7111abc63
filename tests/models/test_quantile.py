"""Quantile fits against a general solver of linear programmes, and their errors by the formula."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import linprog

import olskit as ok
from olskit.models.quantile import optimum


def rows(count=150):
    rng = np.random.default_rng(0)
    x, z = np.round(rng.normal(size=(2, count)) * 1024) / 1024
    return {"x": x, "z": z, "y": x - z + rng.normal(size=count), "f": rng.integers(1, 4, count)}


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize("seed", range(40))
def test_the_loss_is_the_least_with_ties_and_through_a_band(seed, monkeypatch):
    """Such data makes reweighted least squares cycle."""
    monkeypatch.setattr(optimum, "ALL_ROWS", 100)
    monkeypatch.setattr(optimum, "BAND_ERRORS", 3.5 if seed % 3 else 0.3)
    rng = np.random.default_rng(seed)
    count, q = (1500 if seed % 2 else 30), rng.choice([0.5, 0.25, 0.02, 0.999])
    shape = count, 3
    X = [rng.lognormal(0, 2, shape), rng.integers(0, 3, shape), rng.random(shape) < 0.1][seed % 3]
    noise = [rng.standard_cauchy(count), rng.integers(0, 3, count), rng.random(count) < 0.2]
    y, w = 1.0 * X.sum(axis=1) + noise[rng.integers(3)], rng.integers(1, 4, count)
    fit, X = ok.quantile(1.0 * X, y, q=q, weights=w), np.column_stack([np.ones(count), X])
    e = y - X @ np.nan_to_num(fit.coef.values)
    least = -linprog(-y, A_eq=X.T, b_eq=np.zeros(4), bounds=np.outer(w, [q - 1, q])).fun
    assert_allclose([w @ (e * (q - (e < 0))), fit.to_dict()["objective"]], least, 1e-9, 1e-10)


@pytest.mark.parametrize(
    ("y", "median", "unique"),
    [
        ([4, 1, 3, 2], 2, False),
        ([1, 2, 2, 9], 2, True),
        ([5, 1, 3], 3, True),
        ([1, 1, 7, 7], 1, False),
    ],
)
def test_of_several_optima_the_lowest_is_given_with_a_note(y, median, unique):
    for order in (y, y[::-1]):
        fit = ok.quantile("y ~ 1", {"y": order})
        assert fit.coef[0] == pytest.approx(median, 1e-14)
        assert any("not unique" in note for note in fit.notes) != unique


@pytest.mark.parametrize("q", [0.02, 0.5, 0.8])
def test_the_errors_are_powells_sandwich(q):
    data = rows() | {"g": np.arange(150) // 5}
    fit = ok.quantile("y ~ x + z", data, q=q, vcov="HC0")
    X, e, z = fit.design_matrix(), fit.residuals, stats.norm.ppf(q)
    on = np.abs(e) < 1e-9
    half = (stats.norm.ppf(0.975) ** 2 * 1.5 * stats.norm.pdf(z) ** 2 / (2 * z * z + 1) / 150) ** (
        1 / 3
    )
    low, high = np.quantile(e[~on], (np.mean(e[~on] < 0) + np.array([-half, half])).clip(0, 1))
    low, high = min(low, 0), max(high, 0)
    density = ((low <= e) & (e <= high)) / (high - low)
    density[on] = mean = density[~on].mean()
    scores = (
        X * np.where(on, q - (q < 0.5), q - (e < 0))[:, None] @ np.linalg.inv(X.T * density @ X)
    )
    assert_allclose(fit.cov, scores.T @ scores, 1e-8)
    assert_allclose(
        fit.with_vcov("classical").cov, q * (1 - q) / mean**2 * np.linalg.inv(X.T @ X), 1e-8
    )
    sums = scores.reshape(30, 5, 3).sum(axis=1)
    clustered = ok.quantile("y ~ x + z", data, q=q, vcov="CR1", cluster="g")
    assert_allclose(clustered.cov, sums.T @ sums * 30 / 29 * 149 / 147, 1e-8)


def test_units_offsets_and_wild_responses_change_nothing():
    data = rows()
    plain = ok.quantile("y ~ x + z", data, q=0.3)
    y = np.where(plain.residuals > 2, 1e30, data["y"] * 1e6)
    fit = ok.quantile("y ~ x + z", {"x": data["x"] + 1e9, "z": data["z"] * 1e-9, "y": y}, q=0.3)
    assert_allclose(fit.coef[1:] / [1e6, 1e15], plain.coef[1:], 1e-10)
    assert_allclose(fit.se[1:] / [1e6, 1e15], plain.se[1:], 1e-9)


def test_every_kind_of_weight_multiplies_the_loss():
    data = rows()
    expected = ok.quantile("y ~ x", {k: np.repeat(v, data["f"]) for k, v in data.items()})
    for role in ("weights", "sampling_weights", "freq"):
        fit = ok.quantile("y ~ x", data, **{role: "f"})
        assert_allclose(fit.coef, expected.coef, 1e-12)
    assert_allclose(fit.se, expected.se, 1e-9)


@pytest.mark.parametrize("intercept", [True, False])
def test_a_constant_column_serves_as_the_intercept(intercept):
    data = rows()
    X = np.column_stack([data["x"], np.full(150, 2.0)])
    fit, plain = ok.quantile(X, data["y"], intercept=intercept), ok.quantile("y ~ x", data)
    assert_allclose(fit.coef, [plain.coef["x"], plain.coef[0] / 2], 1e-12)
    assert_allclose(fit.predict(X), plain.fitted, atol=1e-12)


def test_files_give_the_fit_of_all_their_rows(monkeypatch, tmp_path):
    data = pl.DataFrame(rows(4000))
    whole = ok.quantile("y ~ x + z", data, q=0.9)
    for at, part in enumerate(data.iter_slices(1500)):
        part.write_parquet(tmp_path / f"{at}.parquet")
    monkeypatch.setattr(optimum, "ALL_ROWS", 100)
    fit = ok.quantile("y ~ x + z", pl.scan_parquet(tmp_path / "*.parquet"), q=0.9)
    assert_allclose([*fit.coef, *fit.se], [*whole.coef, *whole.se], 1e-10)


def test_an_exact_fit_has_no_errors_and_says_so():
    with pytest.warns(ok.OlskitWarning, match="fits every row exactly"):
        fit = ok.quantile("y ~ x", {"x": [1, 2, 3, 4], "y": [0.3, 0.5, 0.7, 0.9]})
    assert_allclose(fit.coef, [0.1, 0.2])
    assert np.isnan(fit.se).all()


def test_ties_and_thin_tails_are_noted():
    data = rows()
    assert "lie exactly on the fit" in ok.quantile("f ~ 1", data).notes[-1]
    assert "Only about 3 rows" in ok.quantile("y ~ x", data, q=0.02).notes[-1]


def test_an_answer_that_is_not_certified_is_an_error(monkeypatch):
    for name, value in {"ALL_ROWS": 100, "BAND_ERRORS": 0.01, "MOST_ROUNDS": 1}.items():
        monkeypatch.setattr(optimum, name, value)
    with pytest.raises(ok.OlskitError, match="could not be certified"):
        ok.quantile("y ~ x", rows(3000))


@pytest.mark.parametrize("q", [0, 1, 50, np.nan, "0.5", None, [], [0.5, 0.5], [0.5, 2]])
def test_a_quantile_lies_between_0_and_1(q):
    with pytest.raises(ok.OlskitError, match="q must"):
        ok.quantile("y ~ x", rows(), q=q)


def test_what_would_be_wrong_is_refused():
    with pytest.raises(ok.OlskitError, match="which weights deny"):
        ok.quantile("y ~ x", rows(), weights="f", vcov="classical")
    with pytest.raises(ok.OlskitError, match="Its ends are quantiles"):
        ok.quantile("y ~ x", rows()).predict(interval="prediction")


@pytest.mark.parametrize("q", [0.03, 0.5, 0.9])
@pytest.mark.parametrize("tied", [False, True])
def test_rows_picked_by_a_smoothed_fit_give_the_optimum_of_all_the_rows(q, tied, monkeypatch):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(3_000, 6)), rng.random((3_000, 3)) < 0.005])
    y, weights = x[:, 0] + rng.standard_t(2, 3_000) * np.exp(x[:, 1]), rng.integers(1, 4, 3_000)
    y = np.round(y) if tied else y
    plain = ok.quantile(x, y, q=q, weights=weights)
    monkeypatch.setattr(optimum, "SMOOTHED_CELLS", 1)
    quick = ok.quantile(x, y, q=q, weights=weights)
    assert quick.notes == plain.notes
    assert_allclose(quick.coef, plain.coef, atol=1e-10)
    assert_allclose(quick.se, plain.se, rtol=1e-8)
