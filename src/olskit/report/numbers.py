"""Numbers and tables as text."""

import math
import re
from collections.abc import Sequence
from unicodedata import combining, east_asian_width


def number(value: float | None, digits: int = 4) -> str:
    """So many significant digits at any scale. What is undefined is shown as a dash."""
    if value is None or math.isnan(value):
        return "-"
    if value == 0 or math.isinf(value):
        return f"{value:zg}"
    size = int(f"{value:.{digits - 1}e}".partition("e")[2])
    if not -5 < size < max(7, digits):
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - size, 0)}f}"


def precise_digits(value: float, se: float) -> int:
    """At least 4 digits, and enough to show the second digit of the standard error."""
    if not (se > 0 and math.isfinite(value) and value):
        return 4
    return min(max(4, math.floor(math.log10(abs(value))) - math.floor(math.log10(se)) + 2), 15)


def share(value: float) -> str:
    """An R², with enough digits that it is not rounded up to 1."""
    if not abs(value) < 10:  # with instruments or few rows, it may be far below zero
        return number(value)
    digits = min(1 - math.floor(math.log10(1 - value)), 12) if 0 < 1 - value < 1e-3 else 4
    return f"{value:z.{digits}f}"


def p_value(p: float) -> str:
    return "-" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}"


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


def degrees(df: float) -> str:
    """Degrees of freedom, which are fractional under a penalty or Satterthwaite's rule."""
    return f"{df:,.1f}".removesuffix(".0")


def centred(cells: Sequence[str]) -> list[str]:
    """Cells padded to one width, each in its middle."""
    longest = max(map(width, cells))
    return [cell.center(longest + len(cell) - width(cell)) for cell in cells]
