"""Past a limit a request is refused, and below one a factor's columns are never dense at once."""

import tracemalloc

import numpy as np
import pytest

import olskit as ok
from olskit.design import design

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


def table(rows, levels):
    rng, t = np.random.default_rng(0), np.arange(rows)
    x, z = rng.normal(size=(2, rows))
    factors = {"g": t % levels, "c": t // 7 % levels, "h": rng.integers(0, 3, rows)}
    return {"x": x + z, "z": z, "y": rng.integers(0, 2, rows), "t": t} | factors


@pytest.mark.parametrize("estimator", [ok.ols, ok.logit, ok.poisson])
@pytest.mark.parametrize("absorbed", ["", " | h"])
def test_too_many_columns_are_refused_by_every_route(estimator, absorbed):
    with pytest.raises(ok.OlskitError, match="columns, above the limit of 10,000"):
        estimator("y ~ C(g):C(c)" + absorbed, table(20_000, 101))


@pytest.mark.parametrize(
    "job",
    [
        lambda data: ok.ols("y ~ x + C(g) | h", data, vcov="classical"),
        lambda data: ok.gls("y ~ x + C(g)", data, ar=1, time="t", vcov="classical"),
        lambda data: ok.iv("y ~ C(g) | x ~ z", data, vcov="classical").wu_hausman,
    ],
    ids=["absorbed", "AR", "iv"],
)
def test_a_factor_is_made_dense_only_a_short_block_at_a_time(monkeypatch, job):
    monkeypatch.setattr(design, "LARGEST_BLOCK_CELLS", 1 << 16)
    job(table(1000, 10))  # imports
    data = table(40_000, 100)
    tracemalloc.start()
    job(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 100 * 8 / 2


def test_too_many_folds_are_refused():
    with pytest.raises(ok.OlskitError, match="limit of 10,000 folds"):
        ok.compare(ok.ols("y ~ x", table(20_000, 2)), cv=10_001)


def test_windows_that_would_take_hours_are_refused():
    with pytest.raises(ok.OlskitError, match="one at a time"):
        ok.rolling("y ~ bs(x, df=30)", table(200_000, 2), window="expanding", time="t")
