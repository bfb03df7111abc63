"""Text is parsed once, whatever the number of passes, while there is room to keep it."""

import errno
import tempfile

import pytest

from olskit.data.opening import Streamed
from olskit.data.streams import streaming
from olskit.data.text import parsing, replay
from tests.data.cells import lister, read_both_ways, source_of

CELLS = {"y": [at / 8 for at in range(60)], "g": list("uvw") * 20}
TEXT = "y,g\n" + "".join(f"{y},{g}\n" for y, g in zip(*CELLS.values(), strict=True))


@pytest.fixture
def parses(save, small_blocks, monkeypatch):
    """How many times three passes parse the last row."""
    rows, parse = [], parsing.Parser.__call__

    def counted(parser, piece):
        rows.append(piece.block.row + piece.block.size)
        return parse(parser, piece)

    def count():
        source = source_of(Streamed(save(TEXT), 7), "y g")
        assert [source.reduce(lister()) for _ in range(3)] == [CELLS] * 3
        return rows.count(60)

    monkeypatch.setattr(parsing.Parser, "__call__", counted)
    return count


@pytest.fixture
def too_large_to_load(monkeypatch, tmp_path):
    monkeypatch.setattr(streaming, "LOADED_CELLS", 10)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_a_small_file_is_parsed_once(parses):
    assert parses() == 1


def test_a_larger_file_is_parsed_once_and_leaves_nothing_on_disk(parses, too_large_to_load):
    assert parses() == 1
    assert not list(too_large_to_load.iterdir())


@pytest.mark.parametrize("room", [0, 2000], ids=["foreseen", "found on the way"])
def test_without_room_each_pass_parses(parses, too_large_to_load, monkeypatch, room):
    monkeypatch.setattr(replay, "SPILLED_BYTES", room)
    assert parses() == 4  # the survey too


def test_without_a_temporary_folder_each_pass_parses(parses, too_large_to_load):
    too_large_to_load.rmdir()
    assert parses() == 4


def test_a_disk_that_fills_up_costs_only_time(parses, too_large_to_load, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(replay.pickle, "dump", full)
    assert parses() == 4


@pytest.mark.parametrize("order", [1, -1], ids=["more rows than foreseen", "fewer"])
def test_rows_are_kept_whatever_the_first_block_suggests(save, small_blocks, order):
    cells = (["0." + "5" * 40] * 5 + [str(at) for at in range(300)])[::order]
    path = save("y,x\n" + "".join(f"{cell},{at % 7}\n" for at, cell in enumerate(cells)))
    expected = {"y": list(map(float, cells)), "x": [at % 7 for at in range(305)]}
    assert read_both_ways(path, "y x") == expected
