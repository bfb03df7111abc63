"""A frame saved as Parquet gives the fit that the frame gives."""

import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import olskit as ok
from olskit.data.opening import Streamed
from olskit.design.learned.levels import find
from olskit.errors import OlskitError
from tests.data.cells import read, read_both_ways

N = 48
X, Y = np.random.default_rng(0).normal(size=(2, N))
CODES = np.arange(N)[::-1] % 3
LEVELS = ["low", "mid", "high"]
FRAME = pd.DataFrame({"y": Y, "x": X})
LONG = 2**53


def assert_same_fit(frame, path, formula, **options):
    expected = ok.ols(formula, frame, **options)
    for data in (path, Streamed(path, 7)):
        fit = ok.ols(formula, data, **options)
        assert list(fit.names) == list(expected.names)
        np.testing.assert_allclose(fit.coef.values, expected.coef.values, rtol=1e-8)
        np.testing.assert_allclose(fit.se.values, expected.se.values, rtol=1e-8)


@pytest.fixture
def files(tmp_path):
    def write(*columns):
        for at, column in enumerate(columns):
            pq.write_table(pa.table({"g": column}), tmp_path / f"{at}.parquet")
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("frame", "formula"),
    [
        (FRAME[FRAME.x > -1], "y ~ ."),
        (FRAME.assign(k=CODES, t=range(N)).set_index(["k", "t"]), "y ~ ."),
        (FRAME.assign(k=CODES, t=range(N)).set_index(["k", "t"]), "y ~ x + t | k"),
        (FRAME.set_axis(pd.RangeIndex(1900, 1900 + 2 * N, 2, name="year")), "y ~ . + year"),
        (FRAME.assign(g=pd.Categorical.from_codes(CODES, [*LEVELS, "unused"])), "y ~ g"),
        (FRAME.assign(g=pd.Categorical.from_codes(CODES, LEVELS, True)), "y ~ x:C(g)"),
        (FRAME.assign(g=pd.Categorical(CODES)), "y ~ g"),
    ],
    ids=range(7),
)
def test_a_pandas_frame_and_its_file_agree(tmp_path, frame, formula):
    frame.to_parquet(path := tmp_path / "t.parquet", row_group_size=10)
    assert_same_fit(frame, path, formula)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(LEVELS)])
def test_a_polars_frame_and_its_file_agree_without_pyarrow(tmp_path, monkeypatch, dtype):
    frame = pl.DataFrame({"y": Y, "g": pl.Series([LEVELS[c] for c in CODES], dtype=dtype)})
    frame.write_parquet(path := tmp_path / "t.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert_same_fit(frame, path, "y ~ g")


def test_files_that_lack_some_categories_keep_their_order(tmp_path):
    frame = FRAME.assign(g=pd.Categorical.from_codes(np.sort(CODES)[::-1], LEVELS))
    frame[:9].assign(g=frame.g[:9].cat.remove_unused_categories()).to_parquet(tmp_path / "1.pq")
    frame[9:].to_parquet(tmp_path / "2.pq")
    assert_same_fit(frame, tmp_path, "y ~ g")


@pytest.mark.parametrize(
    "unused",
    [
        [pa.array([0], pa.timestamp("us", "+05:30"))],
        [pa.array([[0]], pa.list_(pa.timestamp("us", "-03:30")))],
        [pa.array([0], pa.timestamp("us", "Mars/Olympus"))],
        [pa.array([Decimal(1)], pa.decimal256(50, 2))],
        [pa.array([b"\xff"])],
        [pa.array([1]), pa.array([2])],
    ],
    ids=range(6),
)
def test_an_unused_column_cannot_fail_a_read(tmp_path, unused):
    table = pa.table([*unused, pa.array([1.5])], ["other"] * len(unused) + ["y"])
    pq.write_table(table, tmp_path / "1.parquet")
    pq.write_table(table.slice(0, 0), tmp_path / "2.parquet")
    assert read_both_ways(tmp_path, "y") == {"y": [1.5]}


@pytest.mark.parametrize(
    ("first", "second", "distinct"),
    [
        (pa.array([LONG, LONG + 1]), pa.array([Decimal(LONG + 1)], pa.decimal128(18, 0)), 2),
        (pa.array([LONG, LONG + 1]), pa.array([Decimal(LONG + 1)], pa.decimal128(38, 0)), 2),
        (pa.array([1], pa.uint8()), pa.array([1, 2**64 - 1, 2**64 - 2], pa.uint64()), 3),
        (pa.array([1, 2]), pa.array([2.0, None]), 2),
        (pa.array([Decimal("0.10")]), pa.array([0.1]), 1),
        (pa.array([0.5], pa.float32()), pa.array([0.5]), 1),
        (pa.array([date(2024, 1, 1)]), pa.array([datetime(2024, 1, 1)]), 1),
        (pa.array(["a"]).dictionary_encode(), pa.array(["a", "b"]), 2),
    ],
    ids=range(8),
)
def test_labels_neither_merge_nor_split_between_types(files, first, second, distinct):
    assert len(set(read_both_ways(files(first, second), labels="g")["g"]) - {None}) == distinct


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array([LONG + 1]), pa.array([1.0])),
        (pa.array([2**24 + 1]), pa.array([2.0**24], pa.float32())),
        (pa.array([0.1], pa.float32()), pa.array([0.1])),
        (pa.array([-1]), pa.array([2**64 - 1], pa.uint64())),
        (pa.array([date(9999, 12, 31)]), pa.array([1], pa.timestamp("ns"))),
    ],
    ids=range(5),
)
def test_labels_that_no_type_keeps_are_refused(files, first, second):
    with pytest.raises(OlskitError, match="with one type"):
        read(files(first, second), labels="g")


@pytest.mark.parametrize(
    ("known", "labels", "expected"),
    [
        (np.array([LONG, LONG + 1]), np.array([LONG + 1], np.uint64), [1]),
        (np.array([LONG + 1]), np.array([float(LONG)]), [-1]),
        (np.array([2**24 + 1, 2**24]), np.array([2**24], np.float32), [1]),
        (np.array([2**24], np.float32), np.array([2.0**24 + 1]), [-1]),
        (np.array([0.2, 0.1]), np.array([0.1], np.float32), [1]),
    ],
    ids=range(5),
)
def test_new_labels_of_another_type_find_only_their_own_level(known, labels, expected):
    assert find(known, labels).tolist() == expected


def test_the_far_dates_of_spark_and_hive_are_not_clamped(tmp_path):
    dates = [datetime(9999, 12, 31), datetime(1500, 1, 1), datetime(2024, 1, 1, 0, 0, 0, 1)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"t": dates}), path := tmp_path / "t.parquet", **options)
    if pl.__version__.startswith("1."):
        with pytest.raises(OlskitError, match="outside 1677 to 2262"):
            read(path, "t")
    else:
        assert read_both_ways(path, "t") == {"t": dates}


@pytest.mark.parametrize(
    "times",
    [
        pd.period_range("2000-01", periods=N + 2, freq="M"),
        pd.period_range("2000Q1", periods=N + 2, freq="Q-MAR"),
        pd.period_range("2000-01-03", periods=N + 2, freq="W"),
        pd.date_range("2020-01-01", periods=N + 2, freq="MS", tz="Europe/London"),
        pd.date_range("2020-01-01", periods=N + 2, freq="MS", tz="+05:30"),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("as_index", [False, True])
def test_periods_and_zones_survive(tmp_path, times, as_index):
    frame = FRAME.assign(t=times.delete([5, 20]))
    frame = frame.set_index("t") if as_index else frame
    frame[:30].to_parquet(tmp_path / "1.parquet"), frame[30:].to_parquet(tmp_path / "2.parquet")
    assert ok.ols("y ~ lag(x)", tmp_path, time="t").nobs == N - 3
    assert_same_fit(frame, tmp_path, "y ~ lag(x) + t", time="t")


def test_periods_may_be_missing_but_not_of_two_kinds(tmp_path):
    for freq in "MY":
        periods = pd.PeriodIndex(["2020-01", None], freq=freq)
        other = pd.Timestamp(0, tz="+05:30")
        pd.DataFrame({"t": periods, "other": other}).to_parquet(tmp_path / f"{freq}.parquet")
    first, second = read_both_ways(tmp_path / "M.parquet", "t")["t"]
    assert (pd.Timestamp(first), second) == (pd.Timestamp("2020-01-01"), None)
    with pytest.raises(OlskitError, match="same kind of Period"):
        read(tmp_path, "t")
