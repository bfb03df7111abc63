"""A fit that is changed afterwards uses what it is given, or refuses."""

import numpy as np
import pandas as pd
import pytest

import olskit as ok


def table(seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(120, 3)), columns=["y", "x", "z"])
    return data.assign(w=rng.uniform(1, 2, 120), g=np.arange(120) // 10, t=np.arange(120) % 10)


@pytest.mark.parametrize("role", ["weights", "freq", "cluster"])
def test_update_refuses_a_role_that_the_fit_lacks(role):
    with pytest.raises(ok.OlskitError, match=f"{role}= was not given"):
        ok.ols("y ~ x", table()).update(table(1), **{role: np.full(120, 3)})


def test_update_refuses_a_vector_in_place_of_the_fits_column():
    with pytest.raises(ok.OlskitError, match="another form"):
        ok.ols("y ~ x", table(), weights="w").update(table(1), weights=np.ones(120))


@pytest.mark.parametrize("vcov", ["classical", "HC3"])
def test_update_refuses_an_intercept_column_that_starts_to_vary(vcov):
    d = table()
    with pytest.raises(ok.OlskitError, match="`x2` was constant"):
        ok.ols(np.c_[d.x, np.ones(120)], d.y, vcov=vcov).update(np.c_[d.x, d.t], d.y)


@pytest.mark.parametrize("vcov", ["classical", "HC3"])
def test_update_keeps_the_solver_and_the_kind_of_table(vcov):
    old, new = table(), table(1)
    updated = ok.ols("y ~ x + I(2*x)", old, solver="svd", vcov=vcov).update(new)
    both = pd.concat([old, new])
    expected = np.linalg.pinv(np.c_[np.ones(240), both.x, 2 * both.x]) @ both.y
    np.testing.assert_allclose(updated.tidy()["coef"].to_numpy(), expected, rtol=1e-10)
    assert isinstance(updated.tidy(), pd.DataFrame)


def test_update_remembers_that_earlier_rows_were_float32():
    old, new = (d.assign(s=d.x + d.z) for d in (table(), table(1)))
    assert list(ok.ols("y ~ x + z + s", old.astype("float32")).update(new).aliased) == ["s"]


def test_changing_an_option_of_a_covariance_keeps_its_kind():
    periods = ok.ols("y ~ x", table(), time="t", vcov="DK")
    clusters = ok.ols("y ~ x", table(), cluster="g", vcov="CR2")
    assert periods.with_vcov(lags=2).vcov == periods.refit(lags=2).vcov == "DK"
    assert clusters.with_vcov(cluster="t").vcov == clusters.refit(cluster="t").vcov == "CR2"


def test_absorbed_fit_returns_to_its_default_clusters():
    again = ok.ols("y ~ x | g", table(), vcov="HC1").with_vcov("CR1")
    named = ok.ols("y ~ x | g", table(), vcov="CR1")
    assert again.se["x"] == pytest.approx(named.se["x"], rel=1e-12)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize(
    "edit", [lambda d: d.sort_values("x", inplace=True), lambda d: d.__setitem__("x", d.x * 2)]
)
def test_frame_that_is_rearranged_after_the_fit_is_refused(edit):
    data = table()
    fit = ok.ols("y ~ x", data)
    edit(data)
    for ask in (fit.predict, lambda: fit.with_vcov(cluster=table().g)):
        with pytest.raises(ok.OlskitError, match="changed since the fit"):
            ask()


def test_cluster_ids_that_are_overwritten_after_the_fit_are_refused():
    data = {name: column.to_numpy(copy=True) for name, column in table().items()}
    fit = ok.ols("y ~ x", data, cluster="g")
    data["g"][5] = 99
    with pytest.raises(ok.OlskitError, match=r"has changed.*`g`"):
        fit.with_vcov("CR3")


@pytest.mark.parametrize("change", [{"vcov": "cluster"}, {"vcov": None}, {"lags": None}])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x | g"])
def test_refit_keeps_the_clusters_when_the_change_still_uses_them(formula, change):
    fit = ok.ols(formula, table(), cluster="t")
    assert fit.refit(**change).se["x"] == ok.ols(formula, table(), cluster="t", **change).se["x"]
