"""Each group and each response equals a fresh fit to its rows."""

import pickle
import warnings
from datetime import date

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import olskit as ok
from olskit.data.opening import Streamed

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
COLUMNS = ["coef", "se", "t", "p", "lower", "upper"]


def stores(rows=600, seed=0):
    """Six stores in no order. Store c lacks the reference level, and some cells are missing."""
    rng = np.random.default_rng(seed)
    g = rng.choice(list("fedcba"), rows, p=[0.3, 0.3, 0.1, 0.1, 0.1, 0.1])
    x, z, w = rng.lognormal(size=rows), rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    f = np.where(g == "c", rng.choice(list("qr"), rows), rng.choice(list("pqr"), rows))
    y = 1 + x + z + rng.normal(size=rows) * x
    gap = np.where(rng.random(rows) < 0.05, np.nan, 0)
    when = np.datetime64("2024-01-01", "us") + rng.permutation(rows).astype("m8[m]")
    data = {"g": g, "f": f, "x": x, "z": z + gap, "w": w, "y": y, "when": when}
    data |= {"v": y**2 + gap[::-1], "far": 1e8 + y, "k": rng.integers(0, 9, rows), "b": y > 2}
    return pl.DataFrame(data | {"iv": x + rng.normal(size=rows)})


def assert_same(fits, fresh):
    """In the long tables, which make no `Fit` of a batched group, and then in each `Fit`."""
    assert list(fits) == list(fresh)
    tidy, expected = fits.tidy(), pl.concat([fit.tidy() for fit in fresh.values()])
    assert list(tidy["term"]) == list(expected["term"])
    for name in COLUMNS:
        assert_allclose(tidy[name], expected[name], 1e-9, 1e-12, err_msg=name)
    glance = fits.glance()
    for name in {"nobs", "df_resid", "r2", "r2_adj", "sigma", "f_stat", "f_p", "aic", "bic"}:
        if name in glance.columns:
            assert_allclose(glance[name], [getattr(f, name) for f in fresh.values()], 1e-9, 1e-14)
    for key, fit in fresh.items():
        assert_allclose(fits[key].se, fit.se, 1e-9)
        assert fits[key].dropped == fit.dropped


def each_store(estimator, formula, data, **options):
    parts = data.sort("g", maintain_order=True).partition_by("g")
    return {part["g"][0]: estimator(formula, part, **options) for part in parts}


@pytest.mark.parametrize("vcov", [None, "classical", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", ["y ~ x + z + f", "v ~ 0 + x + offset(z)", "y ~ when + x"])
def test_groups_equal_fresh_fits(formula, weights, vcov):
    fits = ok.ols(formula, stores(), by="g", weights=weights, vcov=vcov)
    assert len(fits._fits.made) == ("f" in formula.split())  # the rest were batched
    assert_same(fits, each_store(ok.ols, formula, stores(), weights=weights, vcov=vcov))


@pytest.mark.parametrize(
    ("estimator", "formula", "options"),
    [
        (ok.ols, "y ~ x", {"cluster": "k"}),
        (ok.ols, "y ~ x | k", {}),
        (ok.ols, "y ~ 1", {"vcov": "classical"}),
        (ok.ols, "y ~ 0 + f", {}),
        (ok.ols, "far ~ x", {"where": "z > -1"}),
        (ok.ols, "y ~ scale(x) + impute(z) + C(k, min_count=7)", {}),
        (ok.ols, "y ~ lag(x)", {"time": ok.ROW_ORDER}),
        (ok.ols, "y ~ x", {"sampling_weights": "w"}),
        (ok.ols, "y ~ x", {"freq": "k"}),
        (ok.iv, "y ~ z | x ~ iv", {}),
        (ok.gls, "y ~ x", {"variance": "x"}),
        (ok.ridge, "y ~ x + z", {}),
        (ok.lasso, "y ~ x + z", {"folds": "f"}),
        (ok.logit, "b ~ z", {}),
        (ok.robust, "y ~ x", {"method": "huber"}),
        (ok.quantile, "y ~ x", {}),
    ],
)
def test_by_serves_every_estimator(estimator, formula, options):
    fits = estimator(formula, stores(), by="g", **options)
    assert_same(fits, each_store(estimator, formula, stores(), **options))


@pytest.mark.parametrize("dense", [False, True])
def test_a_known_covariance_is_cut_to_each_group(dense):
    data = stores(120)
    sigma = 0.5 ** np.abs(np.subtract.outer(*[np.arange(120)] * 2)) if dense else data["w"]
    own = (data["g"] == "f").to_numpy()
    block = sigma[own][:, own] if dense else sigma.filter(own)
    fresh = ok.gls("y ~ x", data.filter(own), sigma=block)
    assert_allclose(ok.gls("y ~ x", data, by="g", sigma=sigma)["f"].se, fresh.se, 1e-9)


def test_groups_large_enough_to_have_light_rows_keep_their_degrees_of_freedom():
    data = stores(70_000)
    fits = ok.ols("y ~ x + z", data, by="g")
    assert not fits._fits.made
    assert_same(fits, each_store(ok.ols, "y ~ x + z", data))


def test_batched_groups_match_statsmodels():
    data = stores().to_pandas()
    tidy = ok.ols("y ~ x + z", data, by="g", vcov="HC3").tidy()
    for key, rows in data.groupby("g"):
        theirs = smf.ols("y ~ x + z", rows).fit(cov_type="HC3")
        assert_allclose(tidy[tidy.g == key][["coef", "se"]].T, [theirs.params, theirs.bse], 1e-9)


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("row", [0, 300])
def test_an_outlier_costs_no_group_its_digits(column, row):
    data = stores()
    data[row, column] = 1e8
    assert_same(ok.ols("y ~ x + z", data, by="g"), each_store(ok.ols, "y ~ x + z", data))


def test_a_group_that_cannot_be_fitted_does_not_stop_the_rest():
    data = stores()
    data[0, "g"], data[1, "g"], data[2, "x"] = "lone", None, 0.0
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        fits = ok.ols("y ~ log(x)", data, by="g")
    assert "only 1 row" in fits.failed["lone"] and "logarithm" in fits.failed[data[2, "g"]]
    assert len(fits) == 5 == len(fits.glance()) and "lone" not in fits
    assert "see `failed`" in str(said[0].message) and "1 row with no" in str(said[1].message)


def test_vectors_follow_their_rows_and_the_dot_leaves_out_the_groups():
    data = stores().select("g", "x", "y", "w").to_pandas()
    weights = data.pop("w")
    fits = ok.ols("y ~ .", data, by="g", weights=weights[::-1], drop_rows=[0, 5])
    x, y = data[["x"]].to_numpy(), data.y.to_numpy()
    arrays = ok.ols(x, y, by=list(data.g), weights=weights.to_numpy(), drop_rows=[0, 5])
    for key, rows in data.drop([0, 5]).groupby("g"):
        fresh = ok.ols("y ~ x", rows, weights=weights)
        for each in (fits, arrays):
            assert_allclose(each[key].se, fresh.se, 1e-9)
    assert_allclose(arrays.predict(x, by=data.g), fits.predict(data))


@pytest.mark.parametrize("vcov", [None, "classical"])
def test_responses_keep_their_own_missing_values(vcov):
    data, names = stores(), ["y", "v", "far", "log(x)"]
    fits = ok.ols(f"c({', '.join(names)}) ~ z + f", data, vcov=vcov, weights="w")
    assert list(fits._fits.made) == ["v"]
    assert_same(fits, {n: ok.ols(f"{n} ~ z + f", data, vcov=vcov, weights="w") for n in names})
    x, y = data.select("x", "z").to_numpy(), data.select(names[:3])
    for matrix, keys in ((y, names[:3]), (y.to_numpy(), range(3))):
        fresh = {key: ok.ols(x, y[:, at], vcov=vcov) for at, key in enumerate(keys)}
        assert_same(ok.ols(x, matrix, vcov=vcov), fresh)


def test_groups_responses_and_quantiles_make_one_key():
    data = stores().select("g", "y", "v", "x")
    fits = ok.ols("c(y, v) ~ .", data, by="g")
    parts = {g: data.filter(g=g) for g in "abcdef"}
    assert_same(fits, {(g, y): ok.ols(f"{y} ~ x", p) for g, p in parts.items() for y in "yv"})
    assert fits.predict(data).columns == ["y", "v"]
    assert fits.predict(data, "confidence").columns[:2] == ["response", "row"]
    assert list(ok.quantile("y ~ x", data, q=[0.2, 0.8], by="g"))[:2] == [("a", 0.2), ("a", 0.8)]


@pytest.mark.parametrize("options", [{}, {"cluster": "k"}])
@pytest.mark.parametrize("chunk_rows", [None, 170])
def test_groups_of_a_file_equal_those_in_memory(tmp_path, options, chunk_rows):
    data, path = stores().sort("g", maintain_order=True), tmp_path / "stores.parquet"
    data.write_parquet(path)
    fits = ok.ols(
        "y ~ x + f", Streamed(path, chunk_rows) if chunk_rows else path, by="g", **options
    )
    fresh = each_store(ok.ols, "y ~ x + f", data, **options)
    assert_same(fits, fresh)
    assert_allclose(fits["f"].residuals, fresh["f"].residuals, 1e-9, 1e-12)
    expected = np.concatenate([fit.predict(data.filter(g=g)) for g, fit in fresh.items()])
    assert_allclose(fits.predict(path), expected, 1e-9)


def test_predict_routes_each_row_and_survives_saving(tmp_path):
    data = stores().with_columns(day=pl.date(2024, 1, 1 + pl.col("k") % 2))
    fits = ok.ols("y ~ x + z", data, by=["g", "day"])
    fits.save(tmp_path / "fits.json")
    mine = ((data["g"] == "b") & (data["k"] % 2 == 1)).to_numpy()
    expected = ok.ols("y ~ x + z", data.filter(mine)).predict(data.filter(mine), "prediction")
    for each in (fits, ok.load(tmp_path / "fits.json"), pickle.loads(pickle.dumps(fits))):
        assert_allclose(each.predict(data, "prediction").filter(mine), expected, 1e-9)
        assert each["b", date(2024, 1, 2)].nobs == expected["fit"].is_not_nan().sum()
    assert_allclose(fits.predict(), fits.predict(data))
    new = {"g": ["a", "new", None], "day": ["2024-01-01"] * 3, "x": [1.0] * 3, "z": [0.0] * 3}
    with pytest.raises(ok.OlskitError, match="Row 2 has g = new"):
        fits.predict(new)
    assert np.isnan(fits.predict(new, unseen="nan")).tolist() == [False, True, True]


def test_a_fit_is_not_made_from_data_that_has_changed():
    data = {name: column.to_numpy().copy() for name, column in stores().to_dict().items()}
    fits = ok.ols("y ~ x", data, by="g")
    data["y"] *= 2
    with pytest.raises(ok.OlskitError, match="changed since the fit"):
        fits["a"]
    fits = ok.ols("y ~ x", lists := stores().to_dict(as_series=False), by="g")
    del lists["x"][300:], lists["y"][300:]
    with pytest.raises(ok.OlskitError, match="changed since the fit"):
        fits["f"]


@pytest.mark.parametrize(
    ("formula", "by", "message"),
    [
        ("y ~ x", "store", "no column `store`"),
        ("y ~ x", [], "lists no column"),
        ("y ~ x", [1, 2, 1], "rows"),
        ("c(y, y) ~ x", None, "each response once"),
        ("c(y, nothing) ~ x", None, "no column `nothing`"),
    ],
)
def test_a_faulty_call_is_refused_whole(formula, by, message):
    with pytest.raises(ok.OlskitError, match=message):
        ok.ols(formula, stores(), by=by)
