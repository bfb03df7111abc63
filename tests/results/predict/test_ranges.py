"""The warning for new rows far outside the fitted range."""

import warnings
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import olskit as ok

pytestmark = pytest.mark.filterwarnings("error::olskit.OlskitWarning")

RNG = np.random.default_rng(0)
DATA = pl.DataFrame(
    {
        "y": RNG.normal(size=600),
        "area": RNG.uniform(50, 150, 600),
        "income": RNG.lognormal(0, 2, 600),
        "z": RNG.normal(size=600),
        "g": np.arange(600) % 6,
        "t": np.arange(600),
    }
)
DATA = DATA.with_columns(z=pl.col("z") + pl.col("area"))
FAR = DATA[:3].with_columns(area=pl.Series([100.0, 1076.0, 90.0]))
MODELS = {
    "ols": partial(ok.ols, "y ~ income + area + C(g)"),
    "classical": partial(ok.ols, "y ~ income + area", vcov="classical"),
    "absorbed": partial(ok.ols, "y ~ income + area | g"),
    "iv": partial(ok.iv, "y ~ income | area ~ z"),
    "ar": partial(ok.gls, "y ~ income + area", ar=1, time="t"),
    "lasso": partial(ok.lasso, "y ~ income + area", alpha=0.001),
}


@pytest.mark.parametrize("model", MODELS)
def test_the_far_column_alone_is_named_once(model, tmp_path):
    MODELS[model](DATA).save(tmp_path / "model.json")
    for fit in MODELS[model](DATA), ok.load(tmp_path / "model.json"):
        with pytest.warns(ok.OlskitWarning, match=r"range of `area` \(at 1076, ") as caught:
            fit.predict(FAR)
        assert len(caught) == 1 and "income" not in str(caught[0].message)


@pytest.mark.parametrize("model", MODELS)
def test_a_long_tail_and_a_small_step_outside_are_not_far(model):
    near = DATA.with_columns(pl.col("area", "income") * 1.3)
    assert np.isfinite(MODELS[model](DATA).predict(near)).all()


@pytest.mark.parametrize("term", ["poly(area, 2)", "area:C(g)"])
def test_a_term_of_several_columns_is_named(term):
    with pytest.warns(ok.OlskitWarning, match="range of `.*area"):
        ok.ols(f"y ~ {term}", DATA).predict(FAR)


def test_a_sparse_column_is_named():
    x = sparse.csr_array(DATA["z", "area"].to_numpy())
    with pytest.warns(ok.OlskitWarning, match="range of `b`"):
        ok.ols(x, DATA["y"], names=["a", "b"]).predict(sparse.csr_array([[0, -900.0]]))


def test_a_lazy_prediction_warns_when_it_runs():
    lazy = MODELS["ols"](DATA).predict(FAR.lazy())
    with pytest.warns(ok.OlskitWarning, match="`area`"):
        lazy.collect()


def test_a_fit_whose_file_is_gone_still_predicts(tmp_path):
    DATA.write_parquet(tmp_path / "rows.parquet")
    fit = ok.ols("y ~ area", tmp_path / "rows.parquet")
    (tmp_path / "rows.parquet").unlink()
    with warnings.catch_warnings(action="ignore"):  # a small file's rows are kept, so it may warn
        found = fit.predict(FAR)
    assert found == pytest.approx(fit.coef[0] + fit.coef[1] * FAR["area"].to_numpy())
