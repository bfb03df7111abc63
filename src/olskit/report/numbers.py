"""Numbers and tables as text."""

import math
from collections.abc import Sequence
from unicodedata import combining, east_asian_width


def number(value: float | None, digits: int = 4) -> str:
    """So many significant digits at any scale. What is undefined is shown as a dash."""
    if value is None or math.isnan(value):
        return "-"
    if value == 0 or math.isinf(value):
        return f"{value + 0:g}"
    size = int(f"{value:.{digits - 1}e}".partition("e")[2])
    if not -5 < size < max(7, digits):
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - size, 0)}f}"


def precise_digits(value: float, se: float) -> int:
    """At least 4 digits, and enough to show the second digit of the standard error."""
    if not (se > 0 and math.isfinite(value) and value):
        return 4
    return min(max(4, math.floor(math.log10(abs(value))) - math.floor(math.log10(se)) + 2), 12)


def share(value: float) -> str:
    """An R², with enough digits that it is not rounded up to 1."""
    digits = 4 if not 0 < 1 - value < 1e-3 else min(2 - math.floor(math.log10(1 - value)) - 1, 12)
    return "-" if math.isnan(value) else f"{value:.{max(digits, 4)}f}"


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
