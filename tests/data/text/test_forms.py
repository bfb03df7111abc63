"""Three tables, saved in every form that people save them in."""

import csv
import gzip
import io
import unicodedata
from datetime import datetime

import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from olskit.data.files.scan import scan
from tests.data.cells import read, read_both_ways

TABLES = {
    "homes": {
        "price": [1250.5, 2300.25, None, 1500.0, 0.1, 987.125, 1e-12, 4000.5, 77.75],
        "rooms": [3, 12, 2, 4, 1, 2, 5, 8, 1],
        "ward": ["North", "NA", "East End", "North", "NA", None, "North", "East End", "NA"],
    },
    "scripts": {
        "dose": [0.5, -1.25, 2.0, 1 / 3],
        "city": ["Zürich", "東京", "Київ", "São Paulo, SP"],
        "remark": ['5" pipe', "a;b|c", "two\nlines", "👩‍🔬"],
    },
    "sales": {
        "day": [datetime(2024, 1, 15), datetime(2024, 2, 3), None, datetime(2023, 12, 31)],
        "paid": [True, False, True, True],
        "amount": [10.5, 20.25, -3.75, 1234567.891],
    },
}


def written(table, separator=",", end="\n", spell=str, gap="", pad="", header=str, **dialect):
    def cell(value, column):
        if value is None:
            return "" if isinstance(column[0], str) else gap
        text = value.date().isoformat() if isinstance(value, datetime) else value
        return f"{pad}{spell(text) if isinstance(text, float) else text}{pad}"

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n", **dialect)
    writer.writerow(map(header, table))
    writer.writerows(zip(*([cell(v, c) for v in c] for c in table.values()), strict=True))
    return text.getvalue().replace("\r\n", end)


def with_commas(number):
    return str(number).replace(".", ",")


FORMS = {
    "plain": written,
    "semicolons": lambda t: written(t, ";"),
    "tabs": lambda t: written(t, "\t"),
    "bars": lambda t: written(t, "|"),
    "windows": lambda t: written(t, end="\r\n"),
    "old mac": lambda t: written(t, end="\r"),
    "no last line end": lambda t: written(t).rstrip("\n"),
    "all quoted": lambda t: written(t, quoting=csv.QUOTE_ALL),
    "decimal commas": lambda t: written(t, ";", spell=with_commas),
    "quoted decimal commas": lambda t: written(t, spell=with_commas),
    "thousands": lambda t: written(t, spell=lambda x: f"{x:,}"),
    "exponents": lambda t: written(t, spell=lambda x: f"{x:.17E}"),
    "byte-order mark": lambda t: "\ufeff" + written(t),
    "title": lambda t: "Report; 2024,,\n,,\n# by us\n\n" + written(t),
    "separator line": lambda t: "sep=;\n" + written(t, ";"),
    "blank lines": lambda t: written(t, end="\n\n  \n"),
    "empty rows below": lambda t: written(t) + ",,\n,,\n\n",
    "spare separators": lambda t: written(t, end=",\n"),
    "spaces": lambda t: written(t, pad=" ", header=lambda name: f" {name} "),
    "capitals": lambda t: written(t, header=str.upper),
    "separate accents": lambda t: unicodedata.normalize("NFD", written(t)),
    "no-break spaces": lambda t: written(t).replace(" ", "\xa0", 1),
    "gzip": lambda t: gzip.compress(written(t).encode()),
    **{gap: lambda t, gap=gap: written(t, gap=gap) for gap in ("NA", "n/a", "NaN", "null", ".")},
}


@pytest.fixture(params=TABLES)
def table(request):
    return TABLES[request.param]


@pytest.mark.parametrize("form", FORMS)
def test_every_text_form_gives_the_same_cells(table, form, save, request):
    path = save(FORMS[form](table))
    assert read(path, " ".join(table)) == table
    request.getfixturevalue("small_blocks")
    assert read_both_ways(path, " ".join(table)) == table


@pytest.mark.parametrize("form", ["title", "semicolons", "tabs", "separator line"])
def test_the_response_alone_shows_the_header(table, form, save):
    first = next(iter(table))
    assert read(save(FORMS[form](table)), first) == {first: table[first]}


def test_a_named_encoding_is_used(table, save):
    path = save(written(table).encode("utf-16"))
    assert read_both_ways(scan(path, encoding="utf-16"), " ".join(table)) == table


def test_parquet_gives_the_same_cells(table, tmp_path):
    pd.DataFrame(table).rename(columns=str.upper).to_parquet(tmp_path / "t.parquet")
    assert read_both_ways(tmp_path / "t.parquet", " ".join(table)) == table


def test_a_sheet_with_a_title_gives_the_same_cells(table, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("About").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "A title")
        for at, (name, cells) in enumerate(table.items()):
            sheet.write_column(2, at + 1, [name, *cells])
    assert read_both_ways(tmp_path / "t.xlsx", " ".join(table)) == table


@pytest.mark.parametrize(("suffix", "kind"), [("dta", "dta"), ("sav", "sav"), ("xpt", "xport")])
def test_statistical_files_give_the_same_cells(table, suffix, kind, tmp_path):
    frame = pd.DataFrame(table).map(lambda v: float(v) if isinstance(v, bool) else v)
    getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / f"t.{suffix}")
    assert read_both_ways(tmp_path / f"t.{suffix}", " ".join(table)) == table
