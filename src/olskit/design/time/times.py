"""A time column as numbers, whatever it holds."""

import re
from dataclasses import dataclass

import numpy as np

from olskit.data.chunk import Coded, Column, missing
from olskit.data.memory.coding import spread
from olskit.data.memory.stray import quoted
from olskit.data.time.dates import from_fields, read_dates
from olskit.data.time.zones import Zoned, microseconds, wall_time
from olskit.design.kinds import kind_of
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Mask, Vector

#: Numbers that spell a date: what makes each whole, and the fields after the year with their sizes.
CODES = {
    "YYYYQ": (1, {"q": 10}),
    "YYYYMM": (1, {"m": 100}),
    "YYYYMMDD": (1, {"d": 100, "m": 100}),
    "YYYY.Q": (10, {"q": 10}),
    "YYYY.MM": (100, {"m": 100}),
}
# Outside these years, a number that looks like a code is more likely a count.
CODED_YEARS = (1600, 2200)
_UNTIL = re.compile(r"/\d{4}-\d\d-\d\d$")  # pandas writes a week as 2024-01-01/2024-01-07


@dataclass(frozen=True)
class Times:
    """Numbers that sort as the times do. Dates and durations are in microseconds."""

    kind: str  # "numbers", "dates" or "durations"
    instants: Vector
    wall: Vector  # on the local clock; `instants` itself unless there is a zone


def read_times(name: str, column: Column, dates: bool = False) -> tuple[Times, Mask | None]:
    """The times, and which are missing. Text of digits alone is numbers, unless `dates`."""
    absent = missing(column)
    if isinstance(column, Coded):
        labels = column.labels if kind_of(column) != "text" else _from_text(name, column, dates)
        codes = np.maximum(column.codes, 0)
        column = np.asanyarray(spread(labels, codes)) if len(labels) else np.zeros(len(codes))
    if column.dtype.kind in "mM":
        instants: Vector = microseconds(column)
    elif column.dtype.kind != "f":
        instants = column.astype(np.int64, copy=False)
    elif np.isinf(column).any():
        raise OlskitError(f"The time `{public_name(name)}` has an infinite value.")
    else:
        instants = column.astype(np.float64, copy=False)
    instants = wall = instants if absent is None else np.where(absent, 0, instants)
    if isinstance(column, Zoned):
        wall = np.where(np.isnat(column), 0, microseconds(wall_time(column)))
    return Times(kind_of(column), instants, wall), absent


def _from_text(name: str, column: Coded, dates: bool) -> Vector:
    cells = column.labels.tolist()
    if not dates and all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return np.array(list(map(int, cells)), np.int64)
    read: Vector = read_dates([_UNTIL.sub("", cell) for cell in cells])
    if not np.isnat(read).any():
        return read
    if column.declared and (cells != sorted(cells) or _sort_as_counted(cells)):
        return np.arange(len(cells))
    example = quoted(cells[np.isnat(read).argmax()])
    raise OlskitError(
        f"The time `{public_name(name)}` holds text, such as {example}, whose order is not known. "
        "Use whole numbers, dates, or periods written as 2024-01 or 2024Q1."
    )


def _sort_as_counted(cells: list[str]) -> bool:
    """Whether the alphabet puts these in order of time, as it does `wave 07` and `2024-W07`.

    It is the order that `astype("category")` declares, in which April comes before January.
    """
    if all(len(cell) == 1 for cell in cells):
        return True
    shape, *others = {re.sub("[0-9]", "0", cell) for cell in cells}
    numbers = re.findall("0+", shape)
    return not others and (len(numbers) <= 1 or numbers[0] == "0000")


def coded_dates(numbers: Vector, code: str) -> Vector:
    """Codes such as 202401 as datetime64, or NaT where a number is not such a code."""
    scale, sizes = CODES[code]
    rest = np.rint(numbers * float(scale))
    real, fields = np.abs(numbers * float(scale) - rest) < 0.02, {}  # room for float32
    for field, size in sizes.items():
        rest, fields[field] = np.divmod(rest, size)
    real &= (CODED_YEARS[0] <= rest) & (rest <= CODED_YEARS[1])
    return from_fields(fields | {"y": np.where(real, rest, np.nan)})[0]
