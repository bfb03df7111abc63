"""Lazy in, lazy out, with the numbers that memory gives."""

import numpy as np
import polars as pl
import pytest

import olskit as ok
from tests.conformance.answers import assert_agree, plain
from tests.conformance.panel import PANEL

INTERVAL = {"interval": "prediction", "weights": 2.0}
MODELS = {
    "interval": (lambda: ok.ols("y ~ poly(x, 2) + v + kind", PANEL, weights="w"), INTERVAL),
    "absorbed": (lambda: ok.ols("y ~ x | firm + year", PANEL), {}),
    "lasso": (lambda: ok.lasso("y ~ x + d + kind", PANEL, alpha=0.1), {}),
    "feasible_wls": (lambda: ok.gls("y ~ x", PANEL, variance="v"), INTERVAL),
    "iv": (lambda: ok.iv("y ~ x | d ~ z", PANEL), {}),
    "unseen": (lambda: ok.ols("y ~ x + kind", PANEL[:-4]), {"unseen": "nan"}),
}
#: The rows that a model cannot predict.
BLANK = dict.fromkeys(["interval", "feasible_wls"], PANEL["v"].is_null()) | {
    "unseen": PANEL["kind"] == "a"
}
COLLECT = {
    "lazy-13": lambda result: result.collect(),
    "dask": lambda result: result.compute(),
    "spark": lambda result: pl.DataFrame(result.toArrow()).drop(PANEL.columns),
}


def filled(predictions, model):
    """Each column without the blank rows, once those are seen to be the ones planted."""
    blank = np.asarray(BLANK.get(model, np.zeros(len(PANEL), bool)))
    columns = {"fit": predictions} if isinstance(predictions, np.ndarray) else plain(predictions)
    columns = {name: np.array(values, float) for name, values in columns.items()}
    assert all((np.isnan(values) == blank).all() for values in columns.values())
    return {name: values[~blank] for name, values in columns.items()}


@pytest.mark.parametrize(
    ("backend", "model"),
    [(backend, model) for backend in ("lazy-13", "dask") for model in MODELS]
    + [("spark", "interval")],
)
def test_lazy_data_gets_lazy_predictions(panel_in, backend, model):
    fit, options = MODELS[model][0](), MODELS[model][1]
    found = COLLECT[backend](fit.predict(panel_in(backend), **options))
    assert_agree(filled(found, model), filled(fit.predict(PANEL, **options), model))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("backend", ["csv-7", "folders-25"])
def test_files_get_predictions_in_the_order_of_their_rows(panel_in, backend, model):
    fit, options = MODELS[model][0](), MODELS[model][1]
    found, expected = (fit.predict(data, **options) for data in (panel_in(backend), PANEL))
    assert_agree(filled(found, model), filled(expected, model))


def test_a_dask_array_gets_a_dask_array(dask_client):
    import dask.array as da

    x = PANEL.select("x", "v").to_numpy()
    fit = ok.ols(x, PANEL["y"])
    found = fit.predict(da.from_array(x, (50, 1))).compute()
    assert_agree(found[fit.rows], fit.predict(x)[fit.rows])
    assert (np.isnan(found) == np.isnan(x[:, 1])).all()


def test_lags_reach_across_chunks_when_predicting(panel_in):
    fit = ok.ols("y ~ lag(x, 9)", PANEL, time="year", unit="firm")
    found, expected = fit.predict(panel_in("csv-7")), fit.predict(PANEL)
    assert_agree(found[fit.rows], expected[fit.rows])
    assert np.isnan(np.delete(found, fit.rows)).all()


@pytest.mark.parametrize("backend", ["csv-7", "lazy-13"])
def test_streamed_rows_have_their_own_values(panel_in, backend):
    def values(data):
        fit = ok.ols("y ~ x + v + kind", data, weights="w")
        return fit.rows, fit.fitted, fit.residuals, fit.leverage, fit.influence()

    assert_agree(values(panel_in(backend)), values(PANEL))


def test_an_unseen_level_is_refused_when_a_lazy_prediction_runs(panel_in):
    lazy = ok.ols("y ~ x + kind", PANEL[:-4]).predict(panel_in("dask"))
    with pytest.raises(ok.OlskitError, match=r"`kind`.*partition 4"):
        lazy.compute()
    assert np.isfinite(lazy.partitions[1].compute()["fit"]).all()
