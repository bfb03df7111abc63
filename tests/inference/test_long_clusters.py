import warnings

import numpy as np
import pytest

import olskit as ok
from olskit.inference.vcov import cluster_leverage


@pytest.mark.parametrize("clusters", [7, 400])
def test_jackknife_equals_refits_when_clusters_span_many_blocks(clusters):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(150_000), rng.normal(size=(150_000, 2))])
    y, group = rng.normal(size=len(x)), (clusters * rng.random(len(x)) ** 3).astype(int)
    gram, moment = x.T @ x, x.T @ y
    parts = [(x[group == g], y[group == g]) for g in range(clusters)]
    without = np.array([np.linalg.solve(gram - a.T @ a, moment - a.T @ b) for a, b in parts])
    squares = ((without - np.linalg.solve(gram, moment)) ** 2).sum(axis=0)
    fit = ok.ols(x, y, cluster=group, vcov="CR3")
    np.testing.assert_allclose(fit.se, np.sqrt(squares * (clusters - 1) / clusters), rtol=1e-9)


@pytest.mark.parametrize("vcov", ["auto", "CR2"])
@pytest.mark.parametrize("terms", ["x + z", "x + z + alone", "x + z | g + t"])
def test_cross_products_give_the_errors_that_qr_does(terms, vcov, monkeypatch):
    rng = np.random.default_rng(0)
    x, z, e, w = rng.normal(size=(4, 3000))
    g = np.append(90, 2 * (12 * rng.random(2999) ** 4).astype(int))
    data = {"y": 1e4 * x + e, "x": x, "z": x + z / 1e3, "w": np.exp(w), "g": g}
    data |= {"alone": (g == 4) * 1.0, "t": rng.integers(5, size=3000)}

    def results(rows):
        monkeypatch.setattr(cluster_leverage, "LONG_ROWS", rows)
        fit = ok.ols(f"y ~ {terms}", data, cluster="g", weights="w", vcov=vcov)
        return [*fit.se, *fit.df, fit.f_stat]

    with warnings.catch_warnings(action="ignore", category=ok.OlskitWarning):
        np.testing.assert_allclose(results(0.01), results(np.inf), rtol=1e-9)
