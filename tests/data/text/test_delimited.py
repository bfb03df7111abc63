"""What the text reader decides, and what it refuses."""

import gzip
import random
from datetime import datetime

import numpy as np
import pytest

from olskit.data.chunk import Request
from olskit.data.files.scan import scan
from olskit.data.opening import Streamed, open_table
from olskit.errors import OlskitError
from tests.data.cells import notes_of, read, read_both_ways


def column(*cells, separator=","):
    return f"y{separator}x\n" + "".join(f"{i}{separator}{c}\n" for i, c in enumerate(cells))


MANY = list(range(100, 160))


@pytest.mark.parametrize("pad", ["", " "])
def test_floats_are_correctly_rounded(save, pad):
    rng = np.random.default_rng(0)
    cells = [
        repr(x) for x in (rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)).tolist()
    ]
    cells += ["9007199254740993", "9007199254740993.0000000000000000001", "2.2250738585072011e-308"]
    assert read(save(column(*(c + pad for c in cells))), "x")["x"] == list(map(float, cells))


@pytest.mark.parametrize(
    ("late", "separator", "value"),
    [("1.5", ",", 1.5), ("1,5", ";", 1.5), ("NA", ",", None), ('"1,234.5"', ",", 1234.5)],
)
def test_a_column_may_change_its_look_late(save, small_blocks, late, separator, value):
    assert read_both_ways(save(column(*MANY, late, separator=separator)), "x")["x"] == [
        *MANY,
        value,
    ]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["10", "2", "NA", "2.0"], [10, 2, None, 2]),
        (["0.5", "10", "2"], [0.5, 10, 2]),
        (["007", "7", "NA"], ["007", "7", None]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1E5", "100000"], ["1E5", "100000"]),
        (["9007199254740993", "", "9007199254740992"], [2**53 + 1, None, 2**53]),
        (["9" * 25, "9" * 24 + "8"], ["9" * 25, "9" * 24 + "8"]),
        (["01/02/2024", "02/01/2024"], ["01/02/2024", "02/01/2024"]),
        (["AA", "Aa"], ["AA", "Aa"]),
        ([*MANY, "A1"], [*map(str, MANY), "A1"]),
    ],
)
def test_labels_are_numbers_only_when_that_loses_nothing(save, small_blocks, cells, labels):
    assert read_both_ways(save(column(*cells)), labels="x")["x"] == labels


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *((c, (2024, 1, 31)) for c in ("31/01/2024", "1/31/2024", "31.1.2024", "2024/01/31")),
        *((c, (2024, 1, 31)) for c in ("31 Jan 2024", '"January 31, 2024"', "31JAN2024")),
        ("2024-03", (2024, 3, 1)),
        ("2024-01-31T23:30:05.25-01:00", (2024, 2, 1, 0, 30, 5, 250000)),
        ("1/31/2024 12:05 AM", (2024, 1, 31, 0, 5)),
    ],
)
def test_unambiguous_dates_are_dates(save, cell, moment):
    assert read(save(column(cell, "")), "x")["x"] == [datetime(*moment), None]


def test_the_last_date_can_settle_the_order_of_day_and_month(save, small_blocks):
    path = save(column(*["01/02/2024"] * 30, "13/02/2024"))
    assert read_both_ways(path, "x")["x"][0] == datetime(2024, 2, 1)


REFUSALS = {
    r"`x` is numeric except for '\?' in row 61 of .*table.csv.*na_values.*C\(x\)": column(
        *MANY, "?"
    ),
    "'1,234' .row 61.*decimals or thousands": column(*MANY, '"1,234"'),
    "'1.234' .row 1.*decimals or thousands": column("1.234", "12", separator=";"),
    "day or the month first": column("01/02/2024", "03/04/2024"),
    "seems to hold dates.*'1/31/24'": column("1/31/24", "2/1/24"),
    "dates except for '2024-02-30'": column("2024-01-01", "2024-01-02", "2024-02-30"),
    "seems to hold numbers.*'12 kg'": column("12 kg", "15 kg"),
    "numeric except for '-'": column(1, 2, "-"),
    "'kg' in row 1.*units": "y,x\n,kg\n1,2\n3,4\n5,7\n",
    "'NORTH' and 'North'.*letter case": column(*["North"] * 30, "NORTH"),
    "row 4.*totals row": "g,y,x\na,1,5\nb,2,\nc,4,6\nTotal,7,\n",
    "row 5.*totals row": "g,y,x\na,1,5\nb,2,1\nc,4,6\nd,1,1\n,8,13\n",
    "'Total'.*If that is a totals row": column(1, 2, "Total"),
    "Row 61 .* has 3 cells.*quotes": column(*MANY, "1,5"),
    "Row 2 .* has 2 cells.*cut short": "y,x,z\n1,2,3\n4,5",
    "Row 1 .* has 4 cells": "y,x,z\n1,2,3,4\n4,5\n",
    "Row 2 .* opens a quote": 'y,x,z\n1,2,a\n3,4,"b\n5,6,c\n',
    "Row 1 .* opens a quote": 'y,x,z\n1,2,"a\n3,4,"b\n5,6,c\n',
    "2 columns .* are named `x`": "y,x,x\n1,2,3\n",
    "not UTF-8.*encoding=.*--encoding": column("é").encode("cp1252"),
    "is not UTF-8": column(*["a"] * 60, "é").encode("cp1252"),
    "table.csv is not UTF-8": column(*MANY).encode("utf-16"),
    "csv is not UTF-8 text": "y,x,Größe\n1,2,3\n".encode("cp1252"),
    "csv is not UTF-8 text. Name|except for '1\ufffd2' in row 61": column(*MANY, "1\xa02").encode(
        "cp1252"
    ),
    "cut short": gzip.compress(column(*MANY).encode())[:-20],
    "is empty": "",
}


@pytest.mark.parametrize("message", REFUSALS)
@pytest.mark.parametrize("streamed", [False, True])
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(save, request, message, streamed):
    path = save(REFUSALS[message])
    if streamed:
        request.getfixturevalue("small_blocks")
    with pytest.raises(OlskitError, match=message):
        read(Streamed(path, 7) if streamed else path, "y x")


def test_options_settle_what_is_ambiguous(save):
    path = save(column("1.234", "?", "-999", "12", separator=";"))
    for decimal, first in ((".", 1.234), (",", 1234)):
        options = scan(path, decimal=decimal, na_values=["?", -999.0])
        assert read_both_ways(options, "x")["x"] == [first, None, None, 12]


def test_numbers_with_the_wrong_mark_do_not_become_a_factor(save):
    with pytest.raises(OlskitError, match=r"seems to hold numbers.*'1\.5'"):
        read(scan(save(column("1.5", "2.25")), decimal=","), "x")


def test_what_the_reader_decided_is_noted(save):
    assert "'NA' is a level" in notes_of(save(column("EU", "NA")), "x")
    assert "letter case" in notes_of(save(column("a", "A")), labels="x")
    assert "labelled 'Total'" in notes_of(save("g,y\nBP,1\nShell,5\nTotal,2\n"), "y")
    assert "no name" in notes_of(save(",y,x\n0,1,2\n1,3,5\n"), "y")
    assert not notes_of(save(column("EU", "AS")), "y x")


def test_loose_quotes_in_an_unused_column_lose_no_rows(save):
    path = save('y,size,x\n1,5" pipe,2\n3,big,4\n5,7" pipe,6\n7, "a, b" ,8\n')
    assert read_both_ways(path, "y x") == {"y": [1, 3, 5, 7], "x": [2, 4, 6, 8]}


@pytest.mark.parametrize("end", ["\n", "\r", "\n\n"])
@pytest.mark.parametrize("note", ["Zürich", '"é, è"', "xœ", "xÚ"])
def test_an_unused_column_may_be_in_another_encoding(save, small_blocks, note, end):
    rows = (f"{note},{at}.5,".encode("cp1252") + "éè"[at % 2].encode() for at in range(40))
    path = save(end.encode().join([b"note,y,g", *rows]))
    assert read_both_ways(path, "y g") == {
        "y": [at + 0.5 for at in range(40)],
        "g": ["é", "è"] * 20,
    }
    for wanted in ({"values": "note"}, {"labels": "note"}):
        with pytest.raises(OlskitError, match="not UTF-8"):
            read(path, **wanted)


def test_a_replacement_character_that_is_in_the_file_is_text(save):
    assert read(save(column("a\ufffd", "b")), "x")["x"] == ["a\ufffd", "b"]


def test_rows_with_no_values_keep_their_place(save):
    assert read(save("y,x\n1,2\n,\n\n3,4\n,\n"), "x")["x"] == [2, None, 4]
    assert read(save("x\n1,5\n\n3\n\n"), "x")["x"] == [1.5, None, 3]
    assert open_table(save("y,x\n1,2\n3,4\n")).read(Request()).head().size == 2
    assert open_table(save("y,x\n"), ["y"]).read(Request(("y",), ("x",))).head().size == 0


@pytest.mark.parametrize("wanted", [["prise"], ["price"], ["price", "sqfeet"], []])
def test_the_header_is_found_whatever_is_misspelt(save, wanted):
    path = save("Price\n\nprice;sqft;kind\n1,5;2;price\n2,5;3;prise\n3,5;4;b\n")
    assert list(open_table(path, wanted).names) == ["price", "sqft", "kind"]


def test_case_is_ignored_only_when_one_column_matches(save):
    assert list(open_table(save("Y,ab,AB\n1,2,3\n"), ["y", "Ab"]).names) == ["y", "ab", "AB"]


@pytest.mark.parametrize("seed", range(4))
def test_mangled_files_give_cells_or_a_refusal(save, small_blocks, seed):
    rng = random.Random(seed)
    whole = b"y,x,g,d\n" + b"".join(
        b'%d,%d.5,"a, %d",2024-01-%02d\n' % (i, i * i, i % 3, i + 1) for i in range(12)
    )
    scraps = [*(bytes([c]) for c in b'",;\t|\n\r\0 .-e9\xff'), b"NA", b'""', b"\xef\xbb\xbf", b""]
    read_back = 0
    for _ in range(60):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 5)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 0, 1, 3, 200])] = rng.choice(scraps)
        try:
            table = open_table(save(bytes(data)), ["y", "x"])
            names = tuple(table.names)
            cut = rng.randint(0, len(names))
            chunk = table.read(Request(names[:cut], names[cut // 2 :])).head()
        except OlskitError:
            continue
        assert all(len(c) == chunk.size for c in (*chunk.values.values(), *chunk.labels.values()))
        read_back += 1
    assert 6 <= read_back <= 54  # neither answer will do for every file


@pytest.mark.parametrize("seed", range(4))
def test_a_mangled_cell_of_an_unused_column_changes_no_other_cell(save, small_blocks, seed):
    rng = random.Random(seed)
    scraps = [*(bytes([c]) for c in b";\t|' .-e9"), b"NA", b"\xef\xbb\xbf"]
    expected = {"y": list(range(12)), "x": [i * i + 0.5 for i in range(12)]}
    for _ in range(15):
        notes = [b"note"] * 12
        for at in rng.sample(range(12), 3):
            notes[at] = b"".join(rng.choices(scraps, k=rng.randint(0, 4)))
        rows = b"".join(b"%d,%s,%d.5\n" % (i, note, i * i) for i, note in enumerate(notes))
        assert read_both_ways(save(b"y,note,x\n" + rows), "y x") == expected, rows


def test_a_title_that_lists_the_columns_is_not_the_header(save):
    assert read(save("y, x\ny;x\n1;2\n3;5\n"), "y x") == {"y": [1, 3], "x": [2, 5]}


def test_a_total_is_seen_below_a_long_run_of_zeros(save):
    with pytest.raises(OlskitError, match="totals row"):
        read(save(column(*[0] * 40, 2, "", 3, 5)), "x")


def test_thousands_of_labels_keep_their_rows(save):
    ids = [f"a long name {i * 7 % 1500}" if i % 9 else None for i in range(4000)]
    assert read_both_ways(save(column(*(i or "" for i in ids))), labels="x")["x"] == ids
