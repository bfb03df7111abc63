import numpy as np
import pytest

import olskit as ok
from olskit import limits


def test_the_projection_acts_as_its_dense_matrix(monkeypatch):
    x, y, w = np.random.default_rng(0).uniform(1, 2, (3, 12))
    design = np.column_stack([np.ones(12), x])
    hat = design @ np.linalg.solve(design.T * w @ design, design.T * w)
    p = ok.ols(x, y, weights=w).projection
    for ours, dense in [
        (np.asarray(p), hat),
        (np.asarray(p.T), hat.T),
        (p @ p, hat),
        (p.T @ p, hat.T @ hat),
        (p.T @ y, hat.T @ y),
        (y @ p.T, hat @ y),
        (p.T.T @ y, hat @ y),
    ]:
        np.testing.assert_allclose(ours, dense, atol=1e-12)
    monkeypatch.setattr(limits, "DENSE_CELLS", 100)
    with pytest.raises(ok.OlskitError, match="dense 12 × 12"):
        p @ p
