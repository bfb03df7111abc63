"""The short cuts for thousands of columns, against the plain products that they replace."""

import numpy as np
import pytest
import statsmodels.api as sm

import olskit as ok
from olskit.inference.resampling import wild
from olskit.inference.vcov import heavy_rows, jackknife_sums
from olskit.linalg import extended, tiles

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


@pytest.mark.parametrize("shape", ["full", "upper", "lower", "arrow", "zero"])
def test_tiles_give_the_plain_products(monkeypatch, shape):
    monkeypatch.setattr(tiles, "TILE", 4)
    rows, half = np.random.default_rng(0).normal(size=(2, 23, 23))
    i, j = np.indices(rows.shape)
    kept = {"full": 1, "upper": i <= j, "lower": i >= j, "arrow": (i == j) | (j == 0), "zero": 0}
    rows, middle = (rows * kept[shape])[1:], half + half.T
    expected = rows @ middle @ rows.T
    assert tiles.product(rows, half) == pytest.approx(rows @ half)
    assert tiles.quadratic_forms(rows, middle) == pytest.approx(expected.diagonal())
    found = tiles.sandwich(rows, middle)
    assert found == pytest.approx(expected) and (found == found.T).all()


@pytest.mark.parametrize("band", [1, 3, 7, 99])
def test_a_tiled_cholesky_factor_is_lapacks(monkeypatch, band):
    monkeypatch.setattr(tiles, "TILE", 4)
    matrix = np.cov(np.random.default_rng(0).normal(size=(23, 50)))
    matrix *= np.maximum(1 - np.abs(np.subtract(*np.indices(matrix.shape))) / band, 0)
    root, failed = tiles.cholesky(matrix)
    assert not failed and root == pytest.approx(np.linalg.cholesky(matrix).T)
    matrix[17, 17] = -1e-3
    assert tiles.cholesky(matrix)[1]


def levels(sizes):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    x, noise = rng.normal(size=(2, len(g)))
    return {"g": g, "x": x, "y": x + noise, "count": 1 + rng.poisson(3, len(g))}


def answers(fit):
    some = fit.test(", ".join(f"`C(g)[T.{level}]` = 0" for level in range(10, 60)))
    return np.hstack([fit.df, fit.p, fit.f_stat, fit.f_p, some.statistic, some.df_resid])


@pytest.mark.parametrize(("estimator", "response"), [(ok.ols, "y"), (ok.poisson, "count")])
@pytest.mark.parametrize(
    "sizes",
    [[30] * 60, [30] * 57 + [2, 3, 4], [30] * 58 + [1, 2], [3] * 60],
    ids=["even", "some thin", "one alone", "all thin"],
)
def test_sums_over_the_span_give_the_answers_of_whole_matrices(
    monkeypatch, tmp_path, sizes, estimator, response
):
    monkeypatch.setattr(heavy_rows, "HEAVY_CELLS", 20 * 61)
    whole = answers(estimator(f"{response} ~ x + C(g)", levels(sizes)))
    monkeypatch.setattr(jackknife_sums, "WIDE_RANK", 20)
    monkeypatch.setattr(tiles, "TILE", 8)
    fit = estimator(f"{response} ~ x + C(g)", levels(sizes))
    assert answers(fit) == pytest.approx(whole, rel=1e-7, nan_ok=True)
    fit.save(tmp_path / "model.json")
    assert '"span":{' in (tmp_path / "model.json").read_text()
    assert ok.load(tmp_path / "model.json").f_p == pytest.approx(fit.f_p, rel=1e-12)


def test_a_large_extended_product_is_summed_in_runs_to_the_same_bits(monkeypatch):
    a, b = np.random.default_rng(0).normal(size=(2, 23, 23))
    whole = extended.matmul(a, b)
    monkeypatch.setattr(extended, "RUN_CELLS", 30)
    runs = extended.matmul(a, b)
    assert (runs.hi == whole.hi).all() and (runs.lo == whole.lo).all()


def test_a_dense_sigma_is_whitened_alike_in_tiles():
    data, t = levels([700]), np.arange(700)
    sigma = 0.5 ** np.abs(t[:, None] - t) * np.sqrt(np.outer(1 + t, 1 + t))
    fit = ok.gls("y ~ x", data, sigma=sigma, vcov="classical")
    theirs = sm.GLS(data["y"], sm.add_constant(data["x"]), sigma).fit()
    assert [*fit.coef, *fit.se, fit.loglik] == pytest.approx(
        [*theirs.params, *theirs.bse, theirs.llf], rel=1e-10
    )
    sigma[690, 3] = 1
    with pytest.raises(ok.OlskitError, match="symmetric"):
        ok.gls("y ~ x", data, sigma=sigma)


def test_the_bootstrap_is_the_same_a_run_of_clusters_at_a_time(monkeypatch):
    fit = ok.ols("y ~ x | g", levels([8] * 10) | {"c": np.arange(80) % 20}, cluster="c")
    whole = fit.bootstrap("x = 1", reps=16)
    monkeypatch.setattr(wild, "BATCH_CELLS", 50)
    assert fit.bootstrap("x = 1", reps=16).p == pytest.approx(whole.p)
