"""Dask and Spark run the same passes as memory does."""

import os
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from olskit.data.chunk import Request
from olskit.data.memory.tables import MATRIX
from olskit.data.opening import open_matrix, open_table
from olskit.errors import OlskitError
from tests.data.cells import lister, read, source_of

FRAME = pd.DataFrame(
    {
        "y": np.where(np.arange(60) == 33, np.nan, np.arange(60) / 4),
        "a.b": list("uvw") * 20,
        "id": 2**60 + np.arange(60),
        "row": np.arange(60),
    }
)
KEPT = FRAME[FRAME.row >= 15]


@pytest.fixture(params=["dask_client", "spark"])
def frame(request):
    """`KEPT`, in partitions of which the first is empty."""
    engine = request.getfixturevalue(request.param)
    if request.param == "spark":
        rows = engine.sparkContext.parallelize(FRAME.to_numpy(object).tolist(), 5)
        whole = engine.createDataFrame(rows, "y double, `a.b` string, id long, row long")
    else:
        whole = dd.from_pandas(FRAME, npartitions=12)
    return whole[whole["row"] >= 15]


def test_summaries_merge_in_row_order(frame):
    assert read(frame, "y a.b", "id") == read(KEPT, "y a.b", "id")


def test_rows_stay_on_the_workers(frame):
    source = source_of(frame, "y")
    assert source.distributed
    assert os.getpid() not in source.reduce(lambda chunk: [os.getpid()])
    assert source.head().values["y"][0] == 15 / 4
    with pytest.raises(OlskitError, match="never collected"):
        source.chunks()


def test_numbering_counts_over_all_partitions(frame):
    source = source_of(frame, "row")
    assert source.numbered() is source.numbered().numbered()
    positions = source.numbered().reduce(lambda chunk: chunk.row_positions().tolist())
    assert positions == list(range(45))


def test_the_earliest_refusal_in_a_worker_reaches_the_caller(frame):
    def refuse(chunk):
        raise OlskitError(f"{chunk.values['row'][0]} in {chunk.locate(0)}")

    with pytest.raises(OlskitError, match=r"^15 in row 1 of partition \d$"):
        source_of(frame, "row").reduce(refuse)


def test_a_frame_with_no_rows_has_an_empty_head(frame):
    source = source_of(frame[frame["row"] < 0], "y", "a.b")
    assert source.head().size == 0
    assert source.numbered().reduce(lambda chunk: chunk.size) is None


def test_a_lazy_map_lines_up_with_its_input(frame):
    lazy = open_table(frame).lazy_map(Request(("row",)), ["fit"], lambda c: [2 * c.values["row"]])
    expected = KEPT.assign(fit=2.0 * KEPT.row)
    if isinstance(lazy, dd.DataFrame):
        pd.testing.assert_frame_equal(lazy.compute(), expected[["fit"]])
    else:
        assert lazy.columns == list(expected.columns)
        assert [row.fit for row in lazy.collect()] == expected.fit.tolist()


def test_spark_merges_many_partitions_as_a_tree(spark, monkeypatch):
    monkeypatch.setattr("olskit.data.distributed.spark_frames.FAN_IN", 2)
    assert read(spark.range(20, numPartitions=5), "id") == {"id": list(range(20))}


def test_spark_decimal_ids_keep_their_digits(spark):
    ids = [10**20, 10**20 + 1]
    frame = spark.createDataFrame([(Decimal(i),) for i in ids], "id decimal(38, 0)")
    assert read(frame, labels="id") == {"id": list(map(str, ids))}


def test_a_dask_series_is_aligned_by_its_index(dask_client):
    weights = dd.from_pandas(FRAME.row * 2, npartitions=2)
    table = open_table(dd.from_pandas(FRAME, npartitions=5)).vector("<weights>", weights)
    assert table.names == list(FRAME.columns)
    assert read(table, "<weights>") == {"<weights>": list(range(0, 120, 2))}
    with pytest.raises(OlskitError, match="name of a column"):
        table.vector("<freq>", np.ones(60))


def test_unknown_dask_categories_are_not_a_declared_order(dask_client):
    frame = dd.from_pandas(FRAME, npartitions=2).astype({"a.b": "category"})
    assert not source_of(frame, "a.b").head().values["a.b"].declared
    assert source_of(frame.categorize(), "a.b").head().values["a.b"].declared


def test_dask_arrays_are_cut_at_the_same_rows(dask_client):
    matrix = np.arange(60.0).reshape(20, 3)
    table = open_matrix(da.from_array(matrix, chunks=(7, 2)))
    table = table.vector("<y>", da.arange(20, chunks=6)).vector("<cluster>", list("ab") * 10)
    cells = table.read(Request((MATRIX, "<y>"), ("<cluster>",))).reduce(lister())
    assert cells == {MATRIX: matrix.tolist(), "<y>": list(range(20)), "<cluster>": list("ab") * 10}
    lazy = table.lazy_map(Request((MATRIX,)), ["fit"], lambda c: [c.values[MATRIX].sum(axis=1)])
    assert lazy.compute().tolist() == matrix.sum(axis=1).tolist()
    with pytest.raises(OlskitError, match="`weights` has 3 rows"):
        table.vector("<weights>", np.ones(3))


def test_a_dask_worker_that_dies_changes_nothing(dask_client, tmp_path):
    marker, listed = tmp_path / "died", lister()

    def die_once(chunk):
        if chunk.values["row"][0] == 30 and not marker.exists():
            marker.touch()
            os._exit(1)
        return listed(chunk)

    source = source_of(dd.from_pandas(FRAME, npartitions=6), "row")
    assert source.reduce(die_once) == {"row": list(range(60))}
    assert marker.exists()
    dask_client.wait_for_workers(2)
