"""Every call that reads the data again gets the fit's rows, or refuses."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest

import olskit as ok
from olskit.data import rereading
from olskit.data.opening import Streamed

pytestmark = pytest.mark.filterwarnings(
    "ignore::olskit.OlskitWarning", "ignore:The inplace keyword"
)
ROWS = 90


def table():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.normal(size=ROWS) for name in ("x", "z", "y")})
    days = pd.date_range("2020-01-01", periods=ROWS)
    return data.assign(g=list("abc") * 30, c=np.arange(ROWS) % 10, t=days, w=1 + rng.random(ROWS))


def refused():
    return pytest.raises(ok.OlskitError, match="has changed since the fit")


def setting(name, value):
    def edit(data):
        data.loc[4, name] = value

    return edit


EDITS = {
    "value": setting("x", 0.5),
    "gap": setting("y", np.nan),
    "weight": setting("w", 3.0),
    "label": setting("g", "c"),
    "cluster": setting("c", 7),
    "time": setting("t", pd.Timestamp("2021-01-01")),
    "sort": lambda data: data.sort_values("x", inplace=True),
    "row removed": lambda data: data.drop(index=89, inplace=True),
    "column replaced": lambda data: data.__setitem__("y", -data.y),
    "column removed": lambda data: data.pop("x"),
}
CALLS = {
    "rows": lambda fit: fit.rows,
    "residuals": lambda fit: fit.residuals,
    "influence": lambda fit: fit.influence(),
    "predict": lambda fit: fit.predict(),
    "with_vcov": lambda fit: fit.with_vcov("HC1"),
    "refit": lambda fit: fit.refit("z ~ 1"),
    "update": lambda fit: fit.update(table()),
    "test": lambda fit: fit.test("x = g[T.b]"),
    "audit": lambda fit: fit.audit(),
    "plot": lambda fit: fit.plot(),
}


@pytest.fixture(params=["copied", "summed"])
def either_size(request, monkeypatch):
    if request.param == "summed":
        monkeypatch.setattr(rereading, "COPIED_CELLS", 0)


@pytest.mark.parametrize("edit", EDITS)
def test_every_call_refuses_every_edit(edit, either_size):
    data = table()
    fit = ok.ols("y ~ x + g", data, weights="w", cluster="c", time="t", vcov="CR2")
    EDITS[edit](data)
    for call in CALLS.values():
        with refused():
            call(fit)


@pytest.mark.parametrize(
    "make",
    [
        lambda d: ok.ols("y ~ x | g", d),
        lambda d: ok.ols("y ~ lag(x)", d, time="t"),
        lambda d: ok.iv("y ~ 1 | x ~ z", d),
        lambda d: ok.gls("y ~ x", d, ar=1, time="t"),
        lambda d: ok.gls("y ~ z", d, variance="x"),
        lambda d: ok.ridge("y ~ x", d),
        lambda d: ok.lasso("y ~ x", d, alpha=100),
        lambda d: ok.ols(d["x"], d["y"]),
    ],
)
def test_every_estimator_sees_an_array_edited_in_place(make, either_size):
    data = {name: column.to_numpy(copy=True) for name, column in table().items()}
    fit = make(data)
    assert len(fit.residuals) == fit.refit().nobs
    data["x"][[4, 5]] = data["x"][[5, 4]]
    with refused():
        _ = fit.residuals


def test_edits_that_leave_the_used_columns_equal_are_allowed(either_size):
    data = table()
    fit = ok.ols("y ~ x | g", data, vcov="HC1")
    want = ok.ols("y ~ x | g", table(), cluster="c").se["x"]
    data["z"], data["x"] = 0, data.x.to_numpy(copy=True)
    data["g"] = pd.Categorical(data.g, ["c", "a", "b"])
    assert fit.with_vcov(cluster="c").se["x"] == pytest.approx(want)


def test_refit_gives_a_dot_the_columns_that_it_had():
    data = table()[["x", "y"]]
    fit = ok.ols("y ~ .", data)
    data["fitted"] = fit.fitted
    assert fit.refit().names == fit.names


def test_refit_is_not_moved_by_a_list_of_positions_that_is_edited():
    positions = [3]
    fit = ok.ols("y ~ x", table(), drop_rows=positions)
    positions.append(7)
    assert fit.refit().nobs == ROWS - 1


@pytest.mark.parametrize("holder", ["dict", "csv", "parquet", "streamed", "lazy"])
def test_data_that_is_opened_again_must_be_the_same(holder, tmp_path):
    path, frame = tmp_path / ("t.csv" if holder == "csv" else "t.parquet"), table()
    held = {}

    def write(frame):
        held.update({name: frame[name].to_numpy() for name in frame})
        frame.to_csv(path, index=False) if holder == "csv" else frame.to_parquet(path, index=False)

    write(frame)
    others = {"dict": held, "streamed": Streamed(path, 25), "lazy": pl.scan_parquet(path)}
    fit = ok.ols("y ~ x", others.get(holder, path))
    assert fit.refit("z ~ w").nobs == ROWS
    write(frame.assign(x=frame.x + 1, y=frame.y * 2))
    for call in (fit.refit, fit.predict, lambda: fit.refit("z ~ w")):
        with pytest.raises(ok.OlskitError, match="changed"):
            call()


def shuffling(noise=0.0):
    """A query whose rows come in a new order on each run."""
    seeds = itertools.count()

    def shuffle(frame):
        seed = next(seeds)
        return frame.sample(fraction=1, shuffle=True, seed=seed).with_columns(
            pl.col("y") * (1 + noise * seed)
        )

    return pl.from_pandas(table()).lazy().map_batches(shuffle, projection_pushdown=False)


@pytest.mark.parametrize("hold", [lambda query: query, lambda query: Streamed(query, 25)])
def test_a_query_without_an_order_is_fitted_but_has_no_positions(hold):
    fit = ok.ols("y ~ x + g", hold(shuffling(noise=1e-15)))
    want = ok.ols("y ~ x + g", table(), cluster="c").se["x"]
    assert fit.with_vcov(cluster="c").se["x"] == pytest.approx(want)
    assert fit.refit(cluster="c").se["x"] == pytest.approx(want)
    for call in (
        lambda: fit.refit(drop_rows=[3]),
        lambda: ok.ols("y ~ x", hold(shuffling()), drop_rows=[3]),
        fit.predict,
    ):
        with pytest.raises(ok.OlskitError, match="another order"):
            call()


def test_a_streamed_query_without_an_order_has_no_row_values():
    with pytest.raises(ok.OlskitError, match="another order"):
        _ = ok.ols("y ~ x", Streamed(shuffling(), 25)).residuals


def test_dask_partitions_without_an_order_are_fitted_but_have_no_positions():
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_pandas(table(), 3).map_partitions(lambda rows: rows.sample(frac=1))
    assert ok.ols("y ~ x + g", frame).se["x"] == pytest.approx(ok.ols("y ~ x + g", table()).se["x"])
    with pytest.raises(ok.OlskitError, match="another order"):
        ok.ols("y ~ x", frame, drop_rows=[3])


@pytest.mark.parametrize("as_vector", [False, True])
def test_rows_without_a_cluster_stay_out_when_the_clusters_go(as_vector):
    data = table()
    data["c"] = data.c.where(data.index >= 10)
    fit = ok.ols("y ~ x", data, cluster=data.c.to_numpy() if as_vector else "c")
    want = np.polyfit(data.x[10:], data.y[10:], 1)[0]
    for again in (
        fit.refit(vcov="HC1"),
        fit.with_vcov("HC1").refit().refit(),
        fit.with_vcov(cluster=np.arange(ROWS) % 7).refit(),
        fit.refit(cluster="g").refit(estimator=ok.ridge, alpha=1e-12),
    ):
        assert again.rows.tolist() == list(range(10, ROWS))
        assert again.coef["x"] == pytest.approx(want)
    assert fit.with_vcov("HC1").update(table()[["x", "y"]]).nobs == 2 * ROWS - 10


@pytest.mark.parametrize("as_matrix", [False, True])
def test_a_smaller_formula_is_fitted_to_the_same_rows(as_matrix):
    data = table()
    data.loc[:4, "z"] = np.nan
    arrays = data[["x", "z"]].to_numpy(), data.y.to_numpy()
    fit = ok.ols(*arrays, names=["x", "z"]) if as_matrix else ok.ols("y ~ x + z", data)
    smaller = fit.refit("y ~ x")
    assert smaller.dropped == {"missing z": 5}
    assert smaller.coef["x"] == pytest.approx(np.polyfit(data.x[5:], data.y[5:], 1)[0])


def test_many_small_updates_are_held_as_one_and_may_share_a_buffer():
    data = table()
    x, y = data[["x", "z"]].to_numpy(), data.y.to_numpy()
    fit, buffer = ok.ols(x[:10], y[:10], drop_rows=[2]), np.empty((1, 2))
    for at in range(10, ROWS):
        buffer[:] = x[at]
        fit = fit.update(buffer, y[at : at + 1])
    want = ok.ols(x, y, drop_rows=[2])
    assert len(fit._result.link.plain.readings) == 1
    np.testing.assert_allclose(fit.se, want.se)
    np.testing.assert_allclose(fit.residuals, want.residuals)


def test_another_zone_is_a_change(either_size):
    data = table()
    data["t"] = data.t.dt.tz_localize("Asia/Tokyo")
    fit = ok.ols('y ~ I(t >= "2020-02-01")', data)
    assert fit.with_vcov("CR1", cluster="c").nobs == ROWS
    data["t"] = data.t.dt.tz_convert("UTC")
    with refused():
        fit.with_vcov("CR1", cluster="c")


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_a_column_that_the_fit_did_not_use_may_be_removed(kind):
    data = kind(table())
    fit = ok.ols("y ~ x", data)
    remove = data.pop if kind is pd.DataFrame else data.drop_in_place
    remove("c")
    assert str(fit.audit())
    with pytest.raises(ok.OlskitError, match="`c` is no longer a column"):
        fit.with_vcov("CR1", cluster="c")
    remove("x")
    with refused():
        fit.with_vcov("HC1")


def test_a_column_that_was_added_or_made_the_index_can_cluster():
    data = table()
    fit, want = ok.ols("y ~ x", data), ok.ols("y ~ x", data, vcov="CR1", cluster="c")
    data["later"] = data.c
    data.set_index("c", inplace=True)
    for name in ("c", "later"):
        np.testing.assert_allclose(fit.with_vcov("CR1", cluster=name).se, want.se)


def test_an_index_level_is_read_as_it_is_now():
    data = table().set_index("c")
    fit, unused = ok.ols("y ~ x + c", data), ok.ols("y ~ x", data)
    data.index = pd.Index(np.arange(ROWS) // 3, name="c")
    want = ok.ols("y ~ x", data, vcov="CR1", cluster="c")
    np.testing.assert_allclose(unused.with_vcov("CR1", cluster="c").se, want.se)
    with refused():
        _ = fit.residuals


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("vcov", ["classical", "HC1"])
def test_rows_of_an_update_are_read_in_the_fits_zone(streamed, vcov):
    data = table().assign(day=np.arange(ROWS))
    data["t"] = data.t.dt.tz_localize("Asia/Tokyo")
    later = pl.from_pandas(data.assign(t=data.t.dt.tz_convert("UTC"))[1::2])
    fit = ok.ols('y ~ I(t >= "2020-02-01")', data[::2], vcov=vcov)
    fit = fit.update(Streamed(later.lazy(), 7) if streamed else later)
    np.testing.assert_allclose(fit.se, ok.ols("y ~ I(day >= 31)", data, vcov=vcov).se)


def test_batches_that_stay_apart_are_each_checked(monkeypatch):
    monkeypatch.setattr("olskit.data.chain.JOINED_CELLS", 0)
    batches = [table()[at : at + 30].copy() for at in (0, 30, 60)]
    fit = ok.ols("y ~ x + g", batches[0]).update(batches[1]).update(batches[2])
    np.testing.assert_allclose(fit.residuals, ok.ols("y ~ x + g", table()).residuals)
    batches[1].loc[40, "g"] = "a"
    with refused():
        _ = fit.residuals
