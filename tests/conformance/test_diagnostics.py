"""The audit and the plots say the same about a stream as about the same rows in memory."""

from functools import cache, partial

import numpy as np
import pytest

import olskit as ok
from tests.conformance.answers import assert_agree
from tests.conformance.panel import EXHAUSTIVE, PANEL

FITS = {
    "plain": partial(ok.ols, "y ~ x + v + kind", weights="w"),
    "panel": partial(ok.ols, "y ~ x + d", time="year", unit="firm", cluster="firm"),
    "absorbed": partial(ok.ols, "y ~ x + d | firm"),
    "iv": partial(ok.iv, "y ~ x | d ~ z + z2"),
}
PLOTS = [None, "cooks", "partial", "added_variable", "acf", "time", "clusters", "sensitivity"]


def findings(fit):
    return {
        finding.key: {
            "status": finding.status,
            "subject": finding.subject,
            "rows": finding.rows,
            "measures": {k: v for k, v in finding.measures.items() if not np.isnan(v)},
            "tests": {name: test.statistic for name, test in finding.tests.items()},
            "remedies": [remedy.code for remedy in finding.remedies],
        }
        for finding in fit.audit()
    }


@cache
def in_memory(model):
    return FITS[model](PANEL)


@pytest.mark.parametrize(
    ("backend", "model"),
    [("csv-25", model) for model in FITS] + [("dask", "panel")] + [("spark", "plain")] * EXHAUSTIVE,
)
def test_an_audit_agrees_with_memory(panel_in, backend, model):
    assert_agree(findings(FITS[model](panel_in(backend))), findings(in_memory(model)))


def marks(figure):
    """The points of each line and scatter in each panel."""
    found = [
        [line.get_xydata() for line in axes.lines]
        + [np.ma.getdata(points.get_offsets()) for points in axes.collections]
        for axes in figure.axes
    ]
    assert sum(points.size for panel in found for points in panel) > 4
    return [[np.asarray(points, float) for points in panel] for panel in found]


@pytest.mark.parametrize(
    ("backend", "kind"),
    [("parquet-64", kind) for kind in PLOTS] + [("dask", None)] + [("spark", None)] * EXHAUSTIVE,
)
def test_a_plot_draws_what_memory_draws(panel_in, backend, kind):
    found, expected = FITS["panel"](panel_in(backend)).plot(kind), in_memory("panel").plot(kind)
    for mine, theirs in zip(marks(found), marks(expected), strict=True):
        for points, wanted in zip(mine, theirs, strict=True):
            np.testing.assert_allclose(points, wanted, rtol=1e-10, atol=1e-10, equal_nan=False)
