import numpy as np
import pytest

import olskit as ok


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
