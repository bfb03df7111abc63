import polars as pl
import pytest

from olskit.data.writing import atomic_write, write_frames
from olskit.errors import OlskitError

FRAME = pl.DataFrame({"fit": [0.1, -1 / 3, None], "label": ["a, b", "-5", None]})


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_frames_are_written_as_one_table(tmp_path, name):
    write_frames([FRAME, FRAME], path := tmp_path / name)
    separator = "\t" if "tsv" in name else ","
    back = pl.read_parquet(path) if "parquet" in name else pl.read_csv(path, separator=separator)
    assert back.equals(pl.concat([FRAME, FRAME]))


def test_text_cannot_run_as_a_spreadsheet_formula(capsys):
    write_frames([pl.DataFrame({"=h": ["=1+1", " @a", "-2+3", "+b", "-5"], "x": -1})], None)
    lines = ["'=h,x", "'=1+1,-1", "' @a,-1", "'-2+3,-1", "'+b,-1", "-5,-1"]
    assert capsys.readouterr().out.splitlines() == lines


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", None])
def test_an_interruption_leaves_no_partial_output(tmp_path, capsys, name):
    def frames():
        yield FRAME
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_frames(frames(), name and tmp_path / name)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out.csv", "old")]
    assert not capsys.readouterr().out


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    (target := tmp_path / "model").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.parametrize("name", ["absent/out", "."])
def test_a_place_that_cannot_be_written_is_refused(tmp_path, name):
    with pytest.raises(OlskitError, match="Cannot write"), atomic_write(tmp_path / name):
        pass
