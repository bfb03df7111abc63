"""Only `data` changes: every backend gives the answer that memory gives."""

import json
from functools import cache
from itertools import product

import numpy as np
import polars as pl
import pytest

import olskit as ok
from tests.conformance.answers import assert_agree
from tests.conformance.features import FEATURES, UNTIDY
from tests.conformance.panel import EXHAUSTIVE, PANEL, hold
from tests.exact import digits
from tests.reference import reference

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")

# Each reader meets the features that it could get wrong. Only statistics tell the others apart,
# and those are the same code on every backend. OLSKIT_EXHAUSTIVE=1 runs every pair.
READING = [
    "weights",
    "learned",
    "absorbed twice",
    "lags",
    "two-way",
    "lasso by cv",
    "rows left out",
]
STATISTICS = ["HC3", "transformed", "CR2", "ridge", "feasible", "instrument tests", "tables", "hac"]
PLAN = {
    "csv-7": list(FEATURES),
    "parquet-64": list(FEATURES),
    "dask": [
        *READING,
        *STATISTICS,
        "ar",
        "formula functions",
        "mm",
        "huber",
        "quantile",
        "by variable",
    ],
    "lazy-13": READING,
    "csv_glob-1000": READING,
    "parquet_glob-25": READING,
    "folders-25": READING,
    "csv_glob": READING,
    "parquet_glob": READING,
    "folders": READING,
    "lazy": READING,
    "lazy-1": ["weights", "lags", "hac"],
    "spark": ["learned", "absorbed twice", "lags"],
}
CASES = [
    (backend, feature)
    for backend, features in PLAN.items()
    for feature in (FEATURES if EXHAUSTIVE else features)
]


@cache
def in_memory(feature):
    return FEATURES[feature](UNTIDY)


@pytest.fixture(scope="session")
def untidy_in(request):
    return cache(lambda backend: hold(UNTIDY, backend, request))


@pytest.mark.parametrize(("backend", "feature"), CASES)
def test_a_backend_agrees_with_memory(untidy_in, backend, feature):
    assert_agree(FEATURES[feature](untidy_in(backend)), in_memory(feature))


def test_a_level_first_seen_in_the_last_chunk_can_be_the_reference(panel_in):
    assert PANEL["kind"][:-4].min() == "m"
    names = ok.ols("y ~ kind", panel_in("csv-7")).names
    assert names == ["Intercept", "kind[T.m]", "kind[T.n]", "kind[T.o]"]


@pytest.mark.parametrize("backend", ["csv-7", "csv_glob", "folders-25", "lazy-13", "dask", "spark"])
def test_two_runs_give_the_same_bits(panel_in, backend):
    def run():
        fit = ok.ols("y ~ x + v + kind", panel_in(backend), weights="w", vcov=vcov, cluster=cluster)
        return np.asarray(fit.coef).tobytes(), fit.cov.tobytes()

    vcov, cluster = ("classical", None) if backend == "spark" else ("CR1", "firm")
    assert run() == run()


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        *product(["Longley", "Filip"], ["csv-7", "parquet-7", "lazy-7", "dask-7"]),
        ("Longley", "spark-7"),
    ],
)
def test_hard_problems_keep_their_digits_in_chunks_of_seven_rows(request, name, backend):
    certified = json.loads(reference("nist/certified.json").read_text())[name]
    data = hold(pl.read_csv(reference(f"nist/{name}.csv")), backend, request)
    terms = "poly(x, 10, raw=True)" if name == "Filip" else "."
    fit = ok.ols(f"y ~ {terms}", data, vcov="classical")
    assert digits(fit.coef, certified["coef"]) >= 12
    assert digits(fit.se, certified["se"]) >= 11


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (ok.ols, {"weights": "w", "cluster": "fold"}),
        (ok.ols, {"vcov": "HAC", "time": ok.ROW_ORDER, "lags": 3}),
        (ok.gls, {"ar": 1, "time": ok.ROW_ORDER}),
        (ok.gls, {"variance": "x1"}),
        (ok.ridge, {}),
        (ok.lasso, {}),
    ],
)
def test_dask_arrays_agree_with_memory(dask_client, estimator, options):
    import dask.array as da

    def fit(wrap):
        x = wrap(PANEL.select("x", "v", "d").to_numpy(), (70, 2))
        vectors = {
            role: wrap(PANEL[name].to_numpy(), 50)
            for role, name in options.items()
            if role in ("weights", "cluster")
        }
        return estimator(x, wrap(PANEL["y"].to_numpy(), 90), **options | vectors)

    assert_agree(fit(da.from_array), fit(lambda array, chunks: array))
