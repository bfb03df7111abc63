"""Find a text file's separator and header row from the columns that the job mentions."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from olskit.errors import OlskitError, unknown_name

SEPARATORS = ",;\t|"
TITLE_ROWS = 100  # the header is among this many first rows
SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Header:
    separator: str
    names: Sequence[str]  # one for each cell; "" where it has none
    lines: int  # of the file, up to and including the header
    sample: Sequence[Sequence[str]]  # the first rows below it


def fold(text: str) -> str:
    """Text without the differences that a reader overlooks: case, width and outer spaces."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def respell(names: Sequence[str], wanted: Collection[str]) -> list[str]:
    """`names`, with the wanted spelling wherever exactly one differs from it only in case."""
    exact, asked = set(names), set(wanted)
    counts = Counter(map(fold, names))
    spellings = {fold(name): name for name in sorted(asked - exact)}
    return [
        spellings.get(fold(name), name) if name not in asked and counts[fold(name)] == 1 else name
        for name in names
    ]


def position(name: str, names: Sequence[str], file: str) -> int:
    """Where the one column called `name` is."""
    count = names.count(name)
    if count > 1:
        raise OlskitError(f"{count} columns of {file} are named `{name}`. Rename all but one.")
    if not count:
        raise OlskitError(f"In {file}: {unknown_name('column', name, filter(None, names))}")
    return names.index(name)


def find_header(text: str, wanted: Collection[str], separator: str | None) -> Header | None:
    """The row that names the most wanted columns; of equals, the one that best heads a table."""
    folded = {fold(name) for name in wanted}
    best: tuple[tuple[int, bool, int], Header] | None = None
    for mark in separator or SEPARATORS:
        rows, lines = _first_rows(text, mark)
        widths = [len(row) for row in rows]
        above = 0
        for at, row in enumerate(rows[:TITLE_ROWS]):
            filled = sum(bool(cell.strip()) for cell in row)
            # Under a full row, a row with numbers is data, even if one of its labels is wanted.
            is_data = above >= max(2, filled - 1) and any(map(_is_number, row))
            above = filled
            matches = len(folded.intersection(map(fold, row)))
            if not filled or (is_data and matches < 2):
                continue
            below = widths[at + 1 :]
            fitting = sum(filled <= width <= len(row) + (len(row) > 1) for width in below)
            score = (matches, 2 * fitting >= len(below) > 0, filled)
            if best is None or score > best[0]:
                names = respell([cell.strip() for cell in row], wanted)
                best = score, Header(mark, names, lines[at], rows[at + 1 :])
            if matches == len(folded) > 1:
                break
    return best[1] if best else None


def _first_rows(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows that are not blank lines, and the line on which each ends."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows, lines = [], []
    try:
        for row in islice(reader, SAMPLE_ROWS):
            if len(row) > 1 or "".join(row).strip():
                rows.append(row)
                lines.append(reader.line_num)
    except csv.Error:
        pass  # a wrong separator, or a fault that reading the rows will report
    return rows, lines


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("-").replace(".", "").replace(",", "").isdigit()
