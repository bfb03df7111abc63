"""Finding files, and the formats that come typed."""

import io
import random
import sys

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from olskit.data.files.scan import scan
from olskit.data.opening import Streamed
from olskit.errors import OlskitError
from tests.data.cells import notes_of, read, read_both_ways, source_of


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for name, cells in sheets.items():
            book.add_worksheet(name).write_column(0, 0, cells)
    return file.getvalue()


def test_files_are_read_in_natural_order_and_matched_by_name(save, tmp_path):
    paths = [save("y,x\n1,2\n", "p2.csv"), save("X;Y\n4;3\n", "p10.csv"), save("", "p11.csv")]
    save("", "_SUCCESS")
    for data in (tmp_path, str(tmp_path / "*.csv"), paths, scan(paths)):
        assert read_both_ways(data, "y x") == {"y": [1, 3], "x": [2, 4]}


def test_a_name_with_brackets_is_a_file_before_it_is_a_glob(save):
    assert read(save(parquet(y=[1]), "a [1]/t[2].PARQUET"), "y") == {"y": [1]}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_folder_names_become_columns(save, tmp_path, suffix):
    for y, folder in enumerate(["m=2/g=a%20b", "m=10/g=__HIVE_DEFAULT_PARTITION__"]):
        save(f"y\n{y}\n" if suffix == "csv" else parquet(y=[y]), f"{folder}/part.{suffix}")
    assert read_both_ways(tmp_path, "y g", "m") == {"y": [0, 1], "g": ["a b", None], "m": [2, 10]}
    assert read_both_ways(tmp_path, "m") == {"m": [2, 10]}


@pytest.mark.parametrize("content", [b"y\n1\n2\n", parquet(y=[1, 2])], ids=["csv", "parquet"])
def test_standard_input_serves_several_passes(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    source = source_of(Streamed("-", 1), "y")
    assert [source.reduce(lambda chunk: chunk.size) for _ in range(2)] == [2, 2]


def test_compatible_types_are_widened(save):
    paths = [save(parquet(y=y), f"{i}.parquet") for i, y in enumerate(([1], [2.5], [None]))]
    assert read_both_ways(scan(paths, na_values=1), "y") == {"y": [None, 2.5, None]}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (parquet(y=[1]), parquet(y=["a"]), "`y` is Int64 in .*one but String in .*two"),
        (parquet(y=[1]), parquet(z=[1]), "two: There is no column `y`"),
        (parquet(y=[1]), parquet(y=[1])[:-9], "Cannot read .*two.*cut short"),
        (b"y\n1\n", b"z\n1\n", "two: There is no column `y`"),
        (b"y\n1\n2\n", b"y\n3\nx\n", "'x' in row 2 of .*two"),
        (b"y\n1\n", parquet(y=[1]), "different formats"),
    ],
    ids=range(6),
)
def test_files_that_disagree_are_named(save, first, second, message):
    with pytest.raises(OlskitError, match=message):
        read([save(first, "one"), save(second, "two")], "y")


@pytest.mark.parametrize("path", ["absent.csv", "*.csv", ".", "a\0b"])
def test_a_path_to_nothing_is_refused(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OlskitError, match=r"There (is|are) no"):
        read(path, "y")


@pytest.mark.parametrize(
    "option", [{"encoding": "hex"}, {"separator": ";;"}, {"decimal": "x"}, {"sheet": 1.5}]
)
def test_bad_options_are_refused_at_once(option):
    with pytest.raises(OlskitError, match=next(iter(option))):
        scan("table.csv", **option)


def test_a_sheet_is_chosen_or_asked_for(save):
    path = save(workbook(a=["y", 1.5], b=["y", 2.5, "3,5", "1.234"]), "t.xlsx")
    assert read(scan(path, sheet="a"), "y") == {"y": [1.5]}
    assert read(scan(path, sheet=1, decimal=","), "y") == {"y": [2.5, 3.5, 1234]}
    with pytest.raises(OlskitError, match="sheets `a` and `b`"):
        read(path, "y")
    with pytest.raises(OlskitError, match="no sheet `c`"):
        read(scan(path, sheet="c"), "y")


def test_only_text_in_a_sheet_can_be_ambiguous(save):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["y", 1.234, 2.345])
        sheet.write_column(0, 1, ["choices", "1,2", "2,3"])
        sheet.write_column(0, 2, ["typed", "1.200", "81"])
    path = save(file.getvalue(), "t.xlsx")
    assert read(path, "y") == {"y": [1.234, 2.345]}
    with pytest.raises(OlskitError, match="decimals or thousands"):
        read(path, "typed")


def test_value_labels_name_the_levels_of_a_factor(tmp_path):
    path = tmp_path / "t.sav"
    labels = {"g": {1: "low", 2: "high"}}
    pyreadstat.write_sav(pd.DataFrame({"g": [2, 1, None]}), path, variable_value_labels=labels)
    assert read(path, "g") == {"g": [2, 1, None]}
    assert "C(g)" in notes_of(path, "g")
    assert read(path, labels="g") == {"g": ["high", "low", None]}
    assert source_of(path, labels="g").head().labels["g"].labels.tolist() == ["low", "high"]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "dta", "sav", "sas7bdat", "xpt", "por"])
def test_noise_under_any_suffix_is_refused(save, suffix):
    for content in (b"", random.Random(0).randbytes(2000)):
        with pytest.raises(OlskitError, match="Cannot read"):
            read(save(content, f"t.{suffix}"), "y")
