"""Find a text file's separator and header row from the columns that the job mentions."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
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
    text: str  # the start of the file

    @cached_property
    def positions(self) -> dict[str, int]:
        """Where each column is that has a name of its own."""
        counts = Counter(self.names)
        return {name: at for at, name in enumerate(self.names) if counts[name] == 1}

    def sample(self) -> Iterator[list[str]]:
        """The first rows below the header."""
        return (row for row, line in _first_rows(self.text, self.separator) if line > self.lines)


def fold(text: str) -> str:
    """Text without the differences that a reader overlooks: case, width and outer spaces."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def respell(names: Sequence[str], wanted: Collection[str]) -> list[str]:
    """`names`, with the wanted spelling wherever exactly one differs from it only in case."""
    exact, asked = set(names), set(wanted)
    if asked <= exact:
        return list(names)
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
    marks = separator or SEPARATORS
    present = [mark for mark in marks if mark in text]
    folded = {fold(name) for name in wanted}

    def header(mark: str, row: list[str], line: int) -> Header:
        found = Header(mark, respell([cell.strip() for cell in row], wanted), line, text)
        return replace(found, names=["", *found.names]) if _has_row_names(found) else found

    if len(present) == 1 and len(folded) > 1:  # then a first row with every name has no rival
        for row, line in islice(_first_rows(text, present[0]), 1):
            if folded.issubset(map(fold, row)):
                return header(present[0], row, line)
    # Separators that the text lacks all give one column, so the first stands for them all.
    lacking = [mark for mark in marks if mark not in present][:1]
    found = []
    for mark in sorted(present + lacking, key=marks.index):
        numbered = list(_first_rows(text, mark))
        rows = [row for row, _ in numbered]
        if scores := _scores(rows, folded):
            at = max(scores, key=scores.__getitem__)
            even = all(len(row) == len(rows[at]) for row in rows[at:])
            found.append(((*scores[at], even), header(mark, *numbered[at])))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _has_row_names(header: Header) -> bool:
    """Whether each row starts with a name that has no header, as R's `write.table` has it.

    A comma inside a cell also makes a row too long, so with commas R's quotes must be there too.
    """
    rows = []
    for row in header.sample():
        if len(row) != len(header.names) + 1:
            break
        rows.append(row)
    names = {row[0] for row in rows}
    # Only the last row of the sample may be of another length, since it may be cut short.
    if not rows or len(list(header.sample())) > len(rows) + 1 or len(names) < len(rows):
        return False
    if "" in names or not any(row[-1].strip() for row in rows):  # a spare separator
        return False
    lines = header.text.split("\n", header.lines + 1)[header.lines - 1 : header.lines + 1]
    return header.separator != "," or all(line.startswith('"') for line in lines)


def _scores(rows: list[list[str]], wanted: set[str]) -> dict[int, tuple[int, bool, int]]:
    """For each possible header: its wanted names, whether the rows below fit it, and its names."""
    scores, above, most = {}, 0, 0
    for at, row in enumerate(rows[:TITLE_ROWS]):
        filled = len([cell for cell in row if cell.strip()])
        matches = len(wanted.intersection(map(fold, row)))
        # Under a full row, a row with numbers is data, even if one of its labels is wanted.
        follows, above = matches < 2 and above >= max(2, filled - 1), filled
        if filled and matches >= most and not (follows and any(map(_is_number, row))):
            widest = len(row) + (len(row) > 1)  # room for a spare separator
            fit = [filled <= len(below) <= widest for below in rows[at + 1 :]]
            scores[at], most = (matches, 2 * sum(fit) >= len(fit) > 0, filled), matches
            if matches == len(wanted) > 1:
                break
    return scores


def _first_rows(text: str, separator: str) -> Iterator[tuple[list[str], int]]:
    """The first rows that are not blank lines, each with the line on which it ends."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a wrong separator, or a fault that reading the rows will report
        for row in islice(reader, SAMPLE_ROWS):
            if len(row) > 1 or "".join(row).strip():
                yield row, reader.line_num


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("-").replace(".", "").replace(",", "").isdigit()
