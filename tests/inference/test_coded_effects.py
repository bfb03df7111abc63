"""Leverage from each row's levels is that from its row of the effects' basis."""

import numpy as np
import polars as pl
import pytest

import olskit as ok
from olskit.inference.vcov import cluster_leverage
from tests.oracles.stored import close


def panel():
    rng = np.random.default_rng(0)
    worker = np.repeat(np.arange(80), rng.integers(3, 8, 80))
    count = len(worker)
    firm = np.where(worker == 0, 40, rng.integers(0, 40, count))  # one lies within a cluster
    x, z, e, time = rng.normal(size=(4, count))
    x[5] = np.nan
    return pl.DataFrame(
        {"y": z + e * np.exp(z / 2), "x": x, "z": z, "time": time, "w": rng.uniform(0.2, 5, count)}
        | {"worker": worker, "firm": firm, "year": rng.integers(0, 4, count)}
        | {"team": np.minimum(worker // 2, 30), "other": rng.integers(0, 150, count)}
    )


@pytest.mark.parametrize("vcov", ["auto", "CR2"])
@pytest.mark.parametrize(
    ("factors", "options"),
    [
        ("worker + firm", {}),
        ("worker + firm + year", {"cluster": "team", "weights": "w"}),
        ("worker[time] + firm", {"weights": "w"}),
        ("worker + year[time]", {"cluster": "other"}),
    ],
)
def test_short_clusters_get_the_same_errors_by_their_levels(factors, options, vcov, monkeypatch):
    def results(longest):
        monkeypatch.setattr(cluster_leverage, "longest_coded", lambda _: longest)
        fit = ok.ols(f"y ~ x + z | {factors}", panel(), vcov=vcov, **options)
        return [*fit.se, *fit.df, *fit.p, fit.f_p, fit.test("x = z").p]

    plain = results(0)
    close(results(5), plain, 1e-9)
    close(results(1000), plain, 1e-9)
