import re
import zipfile

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from olskit.data.output.suffixes import check_suffix
from olskit.data.output.writing import atomic_write, write_frames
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


def test_a_workbook_keeps_text_as_text(tmp_path):
    texts = ["=1+1", "{=1+1}", "mailto:a", "007", "<r><t>a</t></r>", "-5"]
    frame = pl.DataFrame({"=h": texts, "x": [1e-30, -1.5, None, float("nan"), 2, 3], "X": 1})
    write_frames([frame.clear(), frame], path := tmp_path / "out.xlsx")
    rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    columns = [["=h", *texts], ["x", 1e-30, -1.5, "", "", 2, 3], ["X", *[1] * 6]]
    assert list(map(list, zip(*rows, strict=True))) == columns
    with zipfile.ZipFile(path) as archive:
        assert not re.search(b"<f[ >]|hyperlink", archive.read("xl/worksheets/sheet1.xml"))


@pytest.mark.parametrize("cells", [range(2**20), ["a" * 32768]], ids=["rows", "text"])
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, cells):
    with pytest.raises(OlskitError, match="at most"):
        write_frames([pl.DataFrame({"x": cells})], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.json", "a.xls", "a.dta", "a.csv.zst", "a.parquet.gz"])
def test_a_table_is_not_written_under_the_suffix_of_another_format(tmp_path, name):
    with pytest.raises(OlskitError, match="Choose one of these suffixes"):
        write_frames([FRAME], tmp_path / name)


@pytest.mark.parametrize(
    ("name", "form"), [("m.pkl", "JSON"), ("m.html", "JSON"), ("r.PDF", "HTML")]
)
def test_a_document_is_not_written_under_the_suffix_of_another_format(name, form):
    check_suffix(f"{name}.v2", form)
    with pytest.raises(OlskitError, match=f"would hold {form}"):
        check_suffix(name, form)
