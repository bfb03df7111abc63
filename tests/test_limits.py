"""Each stated limit is refused at once: by name, and before any large allocation."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import olskit as ok
from olskit import limits

LITTLE_MEMORY = 100 << 20  # each request, if it were attempted, would take 800 MB or more
ROWS = 30_000
rng = np.random.default_rng(0)
SMALL = {name: rng.normal(size=60) for name in ["y", *(f"v{j}" for j in range(40))]}
SMALL["t"] = np.arange(60)
TALL = {
    "y": rng.normal(size=ROWS),
    "x": rng.normal(size=ROWS),
    "id": np.arange(ROWS) // 2,
    "a": rng.integers(0, 120, ROWS),
    "b": rng.integers(0, 120, ROWS),
}
FORTY = " + ".join(f"v{j}" for j in range(40))


def small(formula, **options):
    return ok.ols(formula, SMALL, **options)


def empty(rows, columns):
    return sparse.csr_array((rows, columns)), TALL["y"][:rows]


REQUESTS = {
    "formula length": (lambda: small("y ~ v1" + " + v1" * 50_000), "200,000 characters"),
    "hypothesis length": (lambda: small("y ~ v1").test("v1" + " + v1" * 50_000), "200,000"),
    "brackets": (lambda: small(f"y ~ {'(' * 5000}v1{')' * 5000}"), "50 deep"),
    "calls": (lambda: small(f"y ~ {'abs(' * 60}v1{')' * 60}"), "50 deep"),
    "signs": (lambda: small(f"y ~ I({'-' * 5000}v1)"), "50 deep"),
    "hypothesis brackets": (lambda: small("y ~ v1").test(f"{'(' * 5000}v1{')' * 5000}"), "50 deep"),
    "power": (lambda: small(f"y ~ ({FORTY})^20"), "20,000 terms"),
    "power of dot": (lambda: small("y ~ .^1000000000"), "20,000 terms"),
    "product": (lambda: small(f"y ~ {FORTY.replace('+', '*')}"), "20,000 terms"),
    "degree": (lambda: small("y ~ poly(v1, 1000000000)"), "30"),
    "spline degree": (lambda: small("y ~ bs(v1, df=50, degree=31)"), "30"),
    "spline columns": (lambda: small("y ~ ns(v1, df=1000000000)"), "1,000"),
    "levels": (lambda: ok.ols("y ~ C(id)", TALL), "10,000"),
    "crossed levels": (lambda: ok.ols("y ~ C(a):C(b)", TALL), "10,000"),
    "crossed bases": (
        lambda: ok.ols("y ~ poly(x, 25):poly(a, 25):poly(b, 25):poly(id, 25)", TALL),
        "columns",
    ),
    "columns": (lambda: ok.ols(*empty(ROWS, 10_001)), "10,000"),
    "ridge columns": (lambda: ok.ridge(*empty(ROWS, 10_001), alpha="gcv"), "100,000,000"),
    "wide columns": (lambda: ok.lasso(np.zeros((2, 200_001)), [1, 2]), "200,000"),
    "sparse columns": (lambda: ok.lasso(*empty(10, 2_000_001)), "2,000,000"),
    "wide cells": (lambda: ok.ols(*empty(10_000, 50_000), solver="svd"), "400,000,000"),
    "projection": (lambda: ok.ols("y ~ x", TALL).projection.to_dense(), "400,000,000"),
    "lag": (lambda: small("y ~ lag(v1, 10001)", time="t"), "10,000"),
    "bandwidth": (lambda: small("y ~ v1", time="t", lags=10_001), "10,000"),
    "AR order": (lambda: ok.gls("y ~ v1", SMALL, time="t", ar=25), "24"),
    "folds": (lambda: ok.lasso("y ~ v1", SMALL, folds=10_001), "10,000"),
    "magnitude": (lambda: small("y ~ I(v1 * 1e100)"), "v1"),
}


def refusal(request):
    tracemalloc.start()
    try:
        with pytest.raises(ok.OlskitError) as caught:
            request()
        assert tracemalloc.get_traced_memory()[1] < LITTLE_MEMORY
    finally:
        tracemalloc.stop()
    return str(caught.value)


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_over_a_limit_is_refused_before_it_allocates(name):
    request, words = REQUESTS[name]
    assert words in refusal(request)


def test_a_model_file_that_is_too_large_is_not_read(tmp_path):
    path = tmp_path / "model.json"
    with open(path, "wb") as file:
        file.truncate(limits.MODEL_BYTES + 1)  # a hole, which takes no disk
    assert f"{limits.MODEL_BYTES:,} bytes" in refusal(lambda: ok.load(path))


def test_absorbed_factors_and_clusters_may_have_more_levels_than_a_regressor():
    fit = ok.ols("y ~ x | id", TALL)
    assert len(fit.fixed_effects()["id"]) == ROWS // 2 > limits.LEVELS


def test_the_manual_states_each_limit():
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text(encoding="utf-8")
    values = [value for name, value in vars(limits).items() if name.isupper()]
    stated = [f"{v:,}" if isinstance(v, int) else f"{v:.0e}".replace("+", "") for v in values]
    assert [text for text in stated if text not in page] == []
