"""Excel and OpenDocument workbooks. A sheet is as untidy as a CSV file, and is read as one."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

from olskit.data.files.paths import DataFile, reading
from olskit.data.files.scan import Scan
from olskit.data.text.delimited import DelimitedTable
from olskit.data.text.header import SAMPLE_ROWS, Header, find_header
from olskit.data.text.notations import COMMA
from olskit.data.text.parsing import Part
from olskit.data.text.type_inference import Marks
from olskit.errors import OlskitError, import_extra, listing, unknown_name

Cells: TypeAlias = list[list[Any]]  # by row from A1; "" is an empty cell, or an error

_ODS_MERGE = re.compile(rb'number-rows-spanned="(?!1")')


def open_workbooks(
    files: Sequence[DataFile], options: Scan, wanted: Collection[str]
) -> DelimitedTable:
    calamine = import_extra("python_calamine", "excel", "Reading a workbook")
    parts: list[Part] = []
    notes = []
    for file in files:
        is_ods = file.path.suffix.lower() == ".ods"  # whose merged cells calamine does not list
        with (
            reading(file.name, calamine.CalamineError, OverflowError),
            calamine.CalamineWorkbook.from_path(file.path) as book,
        ):
            name = _choose_sheet(book, file.name, options.sheet, wanted)
            sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            merges = [] if is_ods else sheet.merged_cell_ranges
            cells = _unmerged(sheet.to_python(skip_empty_area=False), merges)
        if not parts:
            # Only cells that are stored as text can have a decimal comma.
            typed = ([c for c in row if isinstance(c, str)] for row in cells[:SAMPLE_ROWS])
            marks = Marks.of(options.decimal, ",", typed)
        text = _as_text(cells, marks.usual is COMMA)
        header = find_header(text, wanted, ",")
        if header is None:
            raise OlskitError(f"Sheet `{name}` of {file.name} is empty.")
        parts.append(_part(file, header, text.encode()))
        notes += _ods_notes(file) if is_ods else _merge_notes(file, header, merges, wanted)
    table = DelimitedTable(parts, marks, options.na_values, wanted)
    for note in notes:
        table.note(note)
    return table


def _part(file: DataFile, header: Header, data: bytes) -> Part:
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
        unmerged = book.get_sheet_by_name(candidate, load_merged_cells=False)
        cells = unmerged.to_python(nrows=SAMPLE_ROWS)
        header = find_header(_as_text(cells, False), wanted, ",")
        matches[candidate] = len(set(wanted).intersection(header.names)) if header else -1
    best = [candidate for candidate in sheets if matches[candidate] == max(matches.values())]
    if len(best) != 1:
        raise OlskitError(
            f"{name} has the sheets {listing(f'`{sheet}`' for sheet in best)}. Choose one with "
            "scan(path, sheet=...) or --sheet."
        )
    return best[0]


def _unmerged(cells: Cells, merges: Sequence[Any]) -> Cells:
    """A cell merged down several rows is in each of them.

    A row with nothing of its own only makes the one above it taller, so it becomes a blank line.
    """
    filled: dict[int, dict[int, Any]] = {}
    for (top, left), (bottom, _) in merges:
        for row in range(top + 1, min(bottom + 1, len(cells))):
            if left < len(cells[top]):
                filled.setdefault(row, {})[left] = cells[top][left]
    for row, above in filled.items():
        own = any(cell != "" for at, cell in enumerate(cells[row]) if at not in above)
        cells[row] = [above.get(at, cell) for at, cell in enumerate(cells[row])] if own else []
    return cells


def _merge_notes(
    file: DataFile, header: Header, merges: Sequence[Any], wanted: Collection[str]
) -> list[str]:
    """What was made of the merged cells that are below the header, in the columns wanted."""
    notes = []
    for (top, left), (bottom, right) in merges:
        names = header.names[left : right + 1]
        if top < header.lines or (len(wanted) > 1 and not any(n in wanted for n in names)):
            continue
        if bottom > top:
            notes.append(f"In {file.name}, a cell merged down several rows counts in each of them.")
        if right > left:
            notes.append(f"In {file.name}, a cell merged across columns counts in the first alone.")
    return notes


def _ods_notes(file: DataFile) -> list[str]:
    with reading(file.name, zipfile.BadZipFile, KeyError), zipfile.ZipFile(file.path) as archive:
        if not _ODS_MERGE.search(archive.read("content.xml")):
            return []
    return [
        f"{file.name} has merged cells, which count in their first row alone. To have them count "
        "in each, save it as .xlsx."
    ]


def _as_text(cells: Cells, commas: bool) -> str:
    """The sheet as CSV. With `commas`, true numbers follow suit with those stored as text."""

    def written(cell: Any) -> Any:
        if isinstance(cell, datetime.time):  # which Excel also uses for lengths under a day
            cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
        if isinstance(cell, datetime.timedelta):
            cell = cell.total_seconds()
        if not isinstance(cell, float):
            return cell
        number = repr(cell).removesuffix(".0")
        return number.replace(".", ",") if commas else number

    text = io.StringIO()
    csv.writer(text).writerows(map(written, row) for row in cells)
    return text.getvalue()
