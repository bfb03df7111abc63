"""The table, the audit and the plots read one set of row values."""

import numpy as np
import pytest
from pytest import approx
from statsmodels.tsa.stattools import acf

import olskit as ok
from olskit.diagnostics.autocorrelation import Autocovariances
from tests import kinds


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize("kind", ["ols", "weights", "freq", "absorbed", "ar", "feasible", "sigma"])
def test_cooks_distance_is_the_same_in_the_table_the_audit_and_the_plot(kind):
    fit = kinds.fit(kind)
    table = np.asarray(fit.influence()["cooks_d"])
    (drawn,) = (c for c in fit.plot("cooks").axes[0].collections if c.get_gid() == "rows")
    assert np.sort(np.asarray(drawn.get_offsets())[:, 1]) == approx(np.sort(table))
    assert fit.audit()["influence"].measures["max_cooks_d"] == approx(table.max())


def test_cooks_distance_is_how_far_the_fit_moves_without_the_row():
    x, y = np.random.default_rng(0).normal(size=(2, 20))
    fit = ok.ols("y ~ x", {"x": x, "y": y})
    without = [np.polyval(np.polyfit(np.delete(x, at), np.delete(y, at), 1), x) for at in range(20)]
    expected = ((without - fit.fitted) ** 2).sum(axis=1) / (2 * fit.sigma**2)
    assert np.asarray(fit.influence()["cooks_d"]) == approx(expected)


def test_autocovariances_merge_across_a_cut():
    clock, e = np.arange(50), 3 + np.random.default_rng(0).normal(size=50)
    early = Autocovariances.of(clock[:20], e[:20], 20, 5)
    late = Autocovariances.of(clock[15:], e[15:], 30, 5)
    assert (early + late).correlation == approx(acf(e, nlags=5)[1:])
