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
    found = []
    for mark in separator or SEPARATORS:
        rows, lines = _first_rows(text, mark)
        if scores := _scores(rows, {fold(name) for name in wanted}):
            at = max(scores, key=scores.__getitem__)
            names = respell([cell.strip() for cell in rows[at]], wanted)
            even = all(len(row) == len(names) for row in rows[at:])
            found.append(((*scores[at], even), Header(mark, names, lines[at], rows[at + 1 :])))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _scores(rows: list[list[str]], wanted: set[str]) -> dict[int, tuple[int, bool, int]]:
    """For each possible header: its wanted names, whether the rows below fit it, and its names."""
    scores, above = {}, 0
    for at, row in enumerate(rows[:TITLE_ROWS]):
        filled = sum(bool(cell.strip()) for cell in row)
        matches = len(wanted.intersection(map(fold, row)))
        # Under a full row, a row with numbers is data, even if one of its labels is wanted.
        is_data = matches < 2 and above >= max(2, filled - 1) and any(map(_is_number, row))
        above = filled
        if filled and not is_data:
            widest = len(row) + (len(row) > 1)  # room for a spare separator
            fit = [filled <= len(below) <= widest for below in rows[at + 1 :]]
            scores[at] = (matches, 2 * sum(fit) >= len(fit) > 0, filled)
            if matches == len(wanted) > 1:
                break
    return scores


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
