import numpy as np
import pytest
from scipy.sparse import csr_array

from olskit.data.checksum import STORED_TOLERANCE, changed_column, checksum, only_reordered
from olskit.data.chunk import Chunk, Coded
from olskit.data.source import merge_all
from olskit.linalg import compiled

ROWS = 2000


def columns():
    rng = np.random.default_rng(0)
    gappy = rng.normal(size=ROWS)
    gappy[[3, 1500]] = np.nan
    matrix = rng.normal(size=(ROWS, 3)) * [1e-20, 1, 1e20]
    matrix[700, 1] = np.nan
    return {
        "tiny": rng.normal(size=ROWS) * 1e-30,
        "gappy": gappy,
        "dummy": np.arange(ROWS) % 2 == 0,
        "time": np.datetime64("2024-01-01", "ns") + np.arange(ROWS),
        "text": Coded(np.arange(ROWS) % 3, np.array(["a", "b", "c"], object)),
        "id": Coded(np.arange(ROWS) % 2, np.array([2**62, 2**62 + 1])),
        "matrix": matrix,
        "by column": np.asfortranarray(matrix),
        "sparse": csr_array(matrix),
    }


def summed(values, rows=ROWS):
    whole = Chunk(values, {}, ROWS)
    parts = (whole.slice(at, at + rows) for at in range(0, ROWS, rows))
    return merge_all(checksum(part, unplaced=True) for part in parts)


def changed(before, after):
    return changed_column(summed(before), summed(after), STORED_TOLERANCE)


@pytest.mark.parametrize("rows", [37, 511, 512, 513, 1024, 1999])
def test_the_cut_into_chunks_does_not_matter(rows):
    assert changed_column(summed(columns()), summed(columns(), rows), STORED_TOLERANCE) is None


def test_weights_that_are_looked_up_are_those_that_are_computed():
    whole = Chunk(columns(), {}, ROWS, start=(1 << 22) - 1200)
    cut = checksum(whole.slice(0, 600), squares=True) + checksum(
        whole.slice(600, ROWS), squares=True
    )
    assert changed_column(checksum(whole), cut, STORED_TOLERANCE) is None


def test_neither_layout_nor_coding_matters():
    data = columns()
    text = Coded(2 - data["text"].codes, data["text"].labels[::-1])
    other = {"matrix": data["sparse"], "sparse": data["by column"], "text": text}
    assert changed(data, data | other | {"dummy": data["dummy"] * 1.0}) is None


@pytest.mark.parametrize("name", columns())
@pytest.mark.parametrize("pair", [(0, 1), (510, 1025), (3, 1996)])
def test_two_cells_that_change_places_are_seen(name, pair):
    data, order = columns(), np.arange(ROWS)
    order[list(pair)] = pair[::-1]
    after = data | {name: data[name][order]}
    assert changed(data, after) == name


@pytest.mark.parametrize(
    "edit",
    [
        lambda v: -v,
        lambda v: np.where(np.isnan(v), 0, v),
        lambda v: np.where(np.isnan(v), np.inf, v),
        lambda v: v + 1e-9 * (np.arange(ROWS) == 77),
    ],
)
def test_signs_gaps_and_small_edits_are_seen(edit):
    data = columns()
    assert changed(data, data | {"gappy": edit(data["gappy"])}) == "gappy"


def test_whole_rows_that_move_are_told_from_one_column_that_does():
    data, order = columns(), np.random.default_rng(1).permutation(ROWS)
    assert only_reordered(summed(data), summed({k: v[order] for k, v in data.items()}, 300))
    for name in ("tiny", "gappy", "text", "time", "sparse"):
        assert not only_reordered(summed(data), summed(data | {name: data[name][order]})), name


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_the_compiled_loop_sums_gaps_as_numpy_does(odd, monkeypatch):
    values, sums = columns(), []
    values["gappy"][[600, 1999]] = values["matrix"][900, 2] = odd
    for patience in (np.inf, -1):
        monkeypatch.setattr(compiled, "PATIENCE", patience)
        sums.append(summed(values, 1700))
    assert changed_column(*sums, STORED_TOLERANCE) is None
    assert changed_column(summed(columns()), sums[1], STORED_TOLERANCE) == "gappy"
