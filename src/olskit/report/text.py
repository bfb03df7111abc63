"""Plain text, set in columns and wrapped for a terminal."""

import re
import textwrap
from collections.abc import Sequence
from unicodedata import combining, east_asian_width

from olskit.errors import printable

LINE = 88


def wrap(text: str, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        LINE,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def width(text: str) -> int:
    """The columns that text takes in a terminal."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def aligned(rows: Sequence[Sequence[str]], gap: str = "  ") -> list[str]:
    """Lines with the first column set left and the others right."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        pads = [" " * (size - width(cell)) for cell, size in zip(row, widths, strict=True)]
        cells = [
            row[0] + pads[0],
            *(pad + cell for pad, cell in zip(pads[1:], row[1:], strict=True)),
        ]
        lines.append(gap.join(cells).rstrip())
    return lines


def on_the_point(cells: Sequence[str]) -> list[str]:
    """Numbers padded to one width, with their points in line. Other cells are left as they are."""
    units = [re.match(r"[-(<]*[0-9,]+", cell) for cell in cells]
    tails = [len(cell) - m.end() if m else 0 for cell, m in zip(cells, units, strict=True)]
    longest = max(tails, default=0)
    padded = [
        cell + " " * (longest - tail) if whole else cell
        for cell, tail, whole in zip(cells, tails, units, strict=True)
    ]
    size = max(map(len, padded), default=0)
    return [c.rjust(size) if whole else c for c, whole in zip(padded, units, strict=True)]


def centred(cells: Sequence[str]) -> list[str]:
    """Cells padded to one width, each in its middle."""
    longest = max(map(width, cells))
    return [cell.center(longest + len(cell) - width(cell)) for cell in cells]
