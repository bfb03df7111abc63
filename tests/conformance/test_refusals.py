"""What a backend cannot do, it refuses by name."""

from operator import attrgetter, methodcaller

import numpy as np
import polars as pl
import pytest

import olskit as ok
from tests.conformance.answers import assert_agree
from tests.conformance.panel import PANEL, hold

ORDER = {"time": "year", "unit": "firm"}
TIMED = {
    "lag": lambda data: ok.ols("y ~ lag(x)", data, **ORDER),
    "HAC": lambda data: ok.ols("y ~ x", data, lags=2, **ORDER),
    "AR": lambda data: ok.gls("y ~ x", data, ar=1, **ORDER),
}
ROW_VALUES = [
    *map(attrgetter, ["rows", "fitted", "residuals", "leverage"]),
    *map(methodcaller, ["influence", "design_matrix", "pseudoinverse"]),
    lambda fit: fit.projection @ np.ones(len(PANEL)),
]


def exchanged(at):
    order = np.arange(len(PANEL))
    order[[at - 1, at]] = at, at - 1
    return PANEL[order]


@pytest.mark.parametrize("feature", TIMED)
@pytest.mark.parametrize("at", [3, 7], ids=["within a chunk", "between chunks"])
def test_rows_out_of_order_are_refused_in_a_stream_and_sorted_in_memory(request, feature, at):
    with pytest.raises(ok.OlskitError, match=rf"sorted by `firm`, then `year`, but row {at + 1} "):
        TIMED[feature](hold(exchanged(at), "csv-7", request))
    assert_agree(TIMED[feature](hold(exchanged(at), "csv", request)), TIMED[feature](PANEL))


@pytest.mark.parametrize("backend", ["dask-90", "folders-25"])
def test_a_unit_that_comes_back_later_is_refused(request, backend):
    frame = pl.concat([PANEL[5:], PANEL[:5].with_columns(part=pl.lit(2, pl.Int64))])
    with pytest.raises(ok.OlskitError, match="must be sorted"):
        TIMED["lag"](hold(frame, backend, request))


def test_a_time_repeated_across_partitions_is_refused(request):
    data = hold(pl.concat([PANEL[:100], PANEL[99:]]), "dask-100", request)
    with pytest.raises(ok.OlskitError, match=r"repeated within a `firm` in row 1 of partition 1"):
        TIMED["HAC"](data)


@pytest.mark.parametrize("value", ROW_VALUES)
def test_rows_never_come_to_the_driver(panel_in, value):
    with pytest.raises(ok.OlskitError, match=r"distributed frame.*predict\(\)"):
        value(ok.ols("y ~ x", panel_in("dask"), vcov="classical"))


def test_spark_rows_never_come_to_the_driver(panel_in):
    with pytest.raises(ok.OlskitError, match="distributed frame"):
        _ = ok.ols("y ~ x", panel_in("spark"), vcov="classical").residuals


@pytest.mark.parametrize("backend", ["csv-7", "lazy-13", "dask"])
def test_a_known_covariance_needs_the_rows_in_memory(panel_in, backend):
    with pytest.raises(ok.OlskitError, match=r"sigma.*memory"):
        ok.gls("y ~ x", panel_in(backend), sigma=np.eye(len(PANEL)))


@pytest.mark.parametrize("backend", ["csv-7", "lazy-13", "dask", "spark"])
def test_a_vector_cannot_be_matched_to_streamed_rows(panel_in, backend):
    with pytest.raises(ok.OlskitError, match="weights must be the name of a column"):
        ok.ols("y ~ x", panel_in(backend), weights=np.ones(len(PANEL)))


def test_lags_are_not_predicted_on_a_cluster(panel_in):
    with pytest.raises(ok.OlskitError, match="not predicted on a distributed frame"):
        TIMED["lag"](PANEL).predict(panel_in("dask"))
