"""Excel and OpenDocument workbooks. A sheet is as untidy as a CSV file, and is read as one."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from olskit.data.delimited import DelimitedTable
from olskit.data.files import Scan
from olskit.data.header import SAMPLE_ROWS, find_header
from olskit.data.notations import COMMA
from olskit.data.parsing import Part
from olskit.data.paths import DataFile, reading
from olskit.data.reading import Marks
from olskit.errors import OlskitError, import_extra, listing, unknown_name


def open_workbooks(
    files: Sequence[DataFile], options: Scan, wanted: Collection[str]
) -> DelimitedTable:
    fastexcel = import_extra("fastexcel", "excel", "Reading a workbook")
    parts: list[Part] = []
    for file in files:
        with reading(file.name, fastexcel.FastExcelError):
            book = fastexcel.read_excel(file.path)
            sheet = _choose_sheet(book, file.name, options.sheet, wanted)
            if not parts:
                marks = Marks.of(options.decimal, ",", _typed_text(book, sheet))
            parts.append(_part(file, _as_text(book, sheet, marks.usual is COMMA), sheet, wanted))
    return DelimitedTable(parts, marks, options.na_values, wanted)


def _part(file: DataFile, text: str, sheet: str, wanted: Collection[str]) -> Part:
    header = find_header(text, wanted, ",")
    if header is None:
        raise OlskitError(f"Sheet `{sheet}` of {file.name} is empty.")
    data = text.encode()
    return Part(file, header, lambda: (run for run in [(data, 1.0)]), file.keys)


def _choose_sheet(book: Any, name: str, sheet: str | int | None, wanted: Collection[str]) -> str:
    sheets: list[str] = book.sheet_names
    if sheet in sheets:
        return str(sheet)
    if sheet is not None:
        if str(sheet).isdecimal() and int(sheet) < len(sheets):
            return sheets[int(sheet)]
        raise unknown_name("sheet", str(sheet), sheets)
    if len(sheets) == 1:
        return sheets[0]
    matches = {}
    for candidate in sheets:
        header = find_header(_as_text(book, candidate, False, SAMPLE_ROWS), wanted, ",")
        matches[candidate] = len(set(wanted).intersection(header.names)) if header else -1
    best = [candidate for candidate in sheets if matches[candidate] == max(matches.values())]
    if len(best) != 1:
        raise OlskitError(
            f"{name} has the sheets {listing(f'`{sheet}`' for sheet in best)}. Choose one with "
            "scan(path, sheet=...) or --sheet."
        )
    return best[0]


def _load(book: Any, sheet: str, kind: str, rows: int | None) -> pl.DataFrame:
    """Every cell as one type, or null. Numbers load as booleans and text does not."""
    cells = book.load_sheet(
        sheet, header_row=None, n_rows=rows, schema_sample_rows=None, dtypes=kind
    )
    return pl.DataFrame(cells.to_polars())


def _typed_text(book: Any, sheet: str) -> list[list[str]]:
    """The early cells that are stored as text, which alone can have a decimal comma."""
    texts, truths = (_load(book, sheet, kind, SAMPLE_ROWS) for kind in ("string", "boolean"))
    pairs = zip(texts, truths, strict=True)
    return [text.filter(truth.is_null()).drop_nulls().to_list() for text, truth in pairs]


def _as_text(book: Any, sheet: str, commas: bool, rows: int | None = None) -> str:
    """The sheet as CSV, with every digit of its numbers: fastexcel's own text keeps nine."""

    def exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
        rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
        return numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)

    texts, numbers = (_load(book, sheet, kind, rows) for kind in ("string", "float"))
    columns = [exact(*pair) for pair in zip(texts, numbers, strict=True)]
    if commas:  # numbers stored as text have decimal commas, so true numbers must follow suit
        columns = [
            text.str.replace(".", ",", literal=True).zip_with(truth.is_not_null(), text)
            for text, truth in zip(columns, _load(book, sheet, "boolean", rows), strict=True)
        ]
    return pl.DataFrame(columns).write_csv(include_header=False) if columns else ""
