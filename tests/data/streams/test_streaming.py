"""Passes over files and LazyFrames that are too large to keep."""

import io
import sys
import threading

import numpy as np
import polars as pl
import pytest

from olskit.data.chunk import Request
from olskit.data.memory.tables import MemorySource
from olskit.data.opening import Streamed, open_table
from olskit.data.streams import progress, sizing, streaming
from olskit.errors import OlskitError
from tests.data.cells import read, source_of

FRAME = pl.DataFrame({"y": np.arange(100) / 8, "^g$": list("abcd") * 25})


@pytest.fixture(params=["csv", "parquet", "lazy"])
def data(request, tmp_path, small_blocks, monkeypatch):
    monkeypatch.setattr(sizing, "CHUNK_ROWS", 16)
    if request.param == "lazy":
        return FRAME.lazy()
    path = tmp_path / f"t.{request.param}"
    getattr(FRAME, f"write_{request.param}")(path)
    return path


def test_only_large_inputs_are_streamed(data, monkeypatch):
    assert isinstance(source_of(data, "y"), MemorySource)
    monkeypatch.setattr(streaming, "LOADED_CELLS", 50)
    assert not isinstance(source_of(data, "y"), MemorySource)
    assert read(data, "y ^g$") == FRAME.to_dict(as_series=False)


def test_every_pass_sees_the_same_numbered_chunks(data):
    source = source_of(Streamed(data, 7), "y")
    seen = source.reduce(lambda chunk: [(chunk.start, chunk.size, chunk.values["y"][0] * 8)])
    assert [(chunk.start, chunk.size, chunk.start) for chunk in source.chunks()] == seen
    assert max(size for _, size, _ in seen) == 7
    assert sum(size for _, size, _ in seen) == 100


def test_a_row_is_located_in_its_own_file(save):
    paths = [save("y\n1\n2\n", "a.csv"), save("y\n3\n4\n", "b.csv")]
    *_, last = source_of(Streamed(paths, 1), "y").chunks()
    assert (last.start, last.locate(0)) == (3, f"row 2 of {paths[1]}")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_changes_between_passes_is_refused(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    getattr(FRAME, f"write_{suffix}")(path)
    source = source_of(Streamed(path, 7), "y")
    source.reduce(lambda chunk: chunk.size)
    getattr(FRAME.head(50), f"write_{suffix}")(path)
    with pytest.raises(OlskitError, match="has changed"):
        source.reduce(lambda chunk: chunk.size)


def test_an_interrupted_pass_stops_early_and_leaves_no_threads(data, monkeypatch):
    monkeypatch.setattr(streaming, "thread_count", lambda: 2)
    seen = []

    def interrupt(chunk):
        seen.append(chunk.start)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        source_of(Streamed(data, 100), "y").reduce(interrupt)
    assert len(seen) <= 3
    assert not [t for t in threading.enumerate() if t.name.startswith("olskit-stream")]


def test_vectors_join_loaded_rows_only(data):
    request = Request(("y", "<weights>"))
    table = open_table(data, ["y"])
    assert table.vector("<weights>", range(100)).read(request).head().values["<weights>"][9] == 9
    with pytest.raises(OlskitError, match="`weights` has 2 rows"):
        table.vector("<weights>", [1, 2]).read(request)
    with pytest.raises(OlskitError, match="name of a column"):
        open_table(Streamed(data, 7), ["y"]).vector("<weights>", range(100)).read(request)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(data, monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    read(Streamed(data, 7), "y")
    assert ("rows" in screen.getvalue()) == terminal


def test_a_lazy_map_runs_only_when_collected():
    calls = []

    def double(chunk):
        calls.append(chunk.size)
        return [2 * chunk.values["y"]]

    lazy = open_table(FRAME.lazy()).lazy_map(Request(("y",)), ["fit"], double)
    assert not calls
    assert lazy.collect().equals(FRAME.select(fit=2 * pl.col("y")))


def test_a_refusal_inside_a_lazy_map_keeps_its_type():
    def refuse(chunk):
        if chunk.start == 0:
            raise OlskitError(chunk.locate(0))
        return [chunk.values["y"]]

    with pytest.raises(OlskitError, match=r"row 1$"):
        open_table(FRAME.lazy()).lazy_map(Request(("y",)), ["fit"], refuse).collect()


def test_a_lazy_frame_may_be_empty_or_fail():
    assert source_of(Streamed(FRAME.lazy().clear(), 7), "y").head().size == 0
    with pytest.raises(OlskitError, match="could not run"):
        read(FRAME.lazy().select(y=pl.nth(1).cast(pl.Float64)), "y")
