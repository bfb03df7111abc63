"""Dates written as text: their grammar, and the one way from their fields to an instant.

A file's cells are matched by polars (see `notations`). Text in memory is matched here by `re`,
since polars cannot run in a forked child.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olskit.data.time.zones import DAY, SECOND, in_zone
from olskit.linalg.arrays import Vector

YEAR, MONTH, DAY_OF_MONTH = "(?P<y>[0-9]{4})", "(?P<m>[0-9]{1,2})", "(?P<d>[0-9]{1,2})"
CLOCK = (
    r"(?:(?:t|,? )(?P<h>[0-9]{1,2}):(?P<min>[0-5][0-9])(?::(?P<s>[0-5][0-9])(?P<part>\.[0-9]+)?)?"
    r"(?: ?(?P<half>[ap])m)?"
    r" ?(?:(?P<utc>z|utc)|(?P<sign>[-+])(?P<zh>[0-9]{2}):?(?P<zm>[0-9]{2})?)?)?"
)
#: Fields that are words, as numbers.
WORDS = {"a": "0", "p": "12", "z": "1", "utc": "1", "+": "1", "-": "-1"}
#: The fields of the polars Struct in which a file's dates travel.
INSTANT, OFFSET = "<instant>", "<offset>"

ISO_DATE = re.compile(f"{YEAR}-{MONTH}-{DAY_OF_MONTH}{CLOCK}")
#: Also a year, month, quarter or hour, which is read as its start: 2024, 2024-01, 2024m1, 2024Q1.
DATE_OR_PERIOD = re.compile(
    f"{YEAR}(?:[-/ :]?(?:q(?P<q>[1-4])|m?{MONTH}"
    f"(?:[-/]{DAY_OF_MONTH}(?:[t ](?P<hour>[0-9]{{2}})|{CLOCK}))?))?"
)


def read_dates(cells: Sequence[str], pattern: re.Pattern[str] = DATE_OR_PERIOD) -> Any:
    """Each cell as datetime64, or NaT where it is not a date of that pattern."""
    blank = (None,) * pattern.groups
    matches = (pattern.fullmatch(cell.strip().lower()) for cell in cells)
    columns = zip(*(found.groups() if found else blank for found in matches), strict=True)
    fields = {"y": np.zeros(0)}
    for name, column in zip(pattern.groupindex, columns, strict=False):
        numbers = {text: float(WORDS.get(text, text) or "nan") for text in set(column)}
        fields[name] = np.fromiter(map(numbers.__getitem__, column), float, len(column))
    return dated(*from_fields(fields))


def from_fields(fields: Mapping[str, Vector]) -> tuple[NDArray[Any], Vector]:
    """Instants (NaT for no such date), and offsets from UTC in microseconds (NaN for none).

    `fields` are named as the grammar's groups, and are NaN where they were not written.
    """
    absent = np.full(len(fields["y"]), np.nan)

    def field(name: str, default: Any = 0) -> Any:
        values = fields.get(name, absent)
        return np.where(np.isnan(values), default, values).astype(np.int64)

    month, day = field("m", 3 * field("q", 1) - 2), field("d", 1)
    hour, half = field("h", field("hour")), field("half", -1)
    months = (12 * (field("y") - 1970) + month - 1).view("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).view("timedelta64[D]")
    real = ~np.isnan(fields["y"]) & (month >= 1) & (month <= 12) & (hour <= 24)
    real &= days.astype("datetime64[M]") == months
    hour = np.where(half < 0, hour, hour % 12 + half)
    offset = field("sign") * (60 * field("zh") + field("zm")) * 60 * SECOND
    clock = (3600 * hour + 60 * field("min") + field("s")) * SECOND
    clock += np.rint(np.nan_to_num(fields.get("part", absent)) * SECOND).astype(np.int64)
    instants = (days.view(np.int64) * DAY + clock - offset).view("datetime64[us]")
    instants[~real] = np.datetime64("NaT", "us")
    return instants, np.where(field("sign") | field("utc"), offset, np.nan)


def dated(instants: NDArray[Any], offsets: Vector) -> Any:
    """A column of dates, which keeps its offsets if any were written."""
    if np.isnan(offsets).all():
        return instants
    return in_zone(instants, None, np.nan_to_num(offsets).astype(np.int64))
