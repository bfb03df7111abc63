"""The period of a panel whose units keep one step, each from a start of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.source import Source
from olskit.data.time.zones import DAY
from olskit.design.learned.levels import Levels
from olskit.design.selection import Roles
from olskit.design.time.calendar import Calendar
from olskit.design.time.spacing import HALF_MONTH, day_of_month
from olskit.design.time.times import Times, read_times
from olskit.linalg.arrays import Indices

Count: TypeAlias = Callable[[Times], Indices]

EARLY_ROWS = 4096  # enough to show most panels' period without a pass
FIRST_MONDAY = 4 * DAY


@dataclass(frozen=True)
class Stride:
    """The greatest common divisor of differences within units: a summary that merges."""

    units: Indices
    anchors: Indices  # one value of each unit
    divisor: int

    @classmethod
    def of(cls, units: Indices, values: Indices, divisor: int = 0) -> "Stride":
        counts = np.bincount(units)
        distinct, anchors = np.flatnonzero(counts), np.zeros(len(counts), np.int64)
        anchors[units] = values
        return cls(
            distinct,
            anchors[distinct],
            int(np.gcd.reduce(values - anchors[units], initial=divisor)),
        )

    def __add__(self, other: "Stride") -> "Stride":
        units, anchors = np.append(self.units, other.units), np.append(self.anchors, other.anchors)
        return Stride.of(units, anchors, int(np.gcd(self.divisor, other.divisor)))


def _within_units(
    calendar: Calendar, divisor: Callable[[Count], int], repeats: Callable[[Count], bool]
) -> Calendar:
    """A longer period, if units keep one but start apart, as firms' years end in different months.

    `divisor` takes a pass for the `Stride` of a measure of the times, and `repeats` one to see
    whether a unit has some value of it twice.
    """
    monthly = replace(calendar, kind="months", origin=0, step=1, times=None, trading=False)
    if calendar.kind == "months":
        stride = divisor(monthly.periods)
        return replace(monthly, stride=stride) if stride > calendar.step else calendar
    if calendar.daily:
        days = replace(calendar, kind="steps").positions
        same_day = not divisor(lambda times: day_of_month(days(times)))
        for shifted in (monthly, replace(monthly, shift=calendar.shift + HALF_MONTH)):
            stride = divisor(shifted.periods)
            if stride >= (1 if same_day else 2) and not repeats(shifted.periods):
                return replace(shifted, stride=stride)
    steps = calendar
    if calendar.kind in ("ranks", "parts"):
        if not calendar.daily:
            return calendar
        steps = replace(monthly, kind="steps", origin=FIRST_MONDAY, step=DAY)
    stride = divisor(steps.periods)
    return replace(steps, stride=stride) if stride > 1 else calendar


def panel_calendar(source: Source, roles: Roles, units: Levels, calendar: Calendar) -> Calendar:
    """The calendar of all the times, or a coarser one that every unit keeps."""
    time, unit = str(roles.time), str(roles.unit)

    def measured(measure: Count, chunk: Chunk) -> tuple[Indices, Indices]:
        times, absent = read_times(time, chunk.values[time])
        codes = units.codes(chunk.labels[unit])
        known = codes >= 0 if absent is None else (codes >= 0) & ~absent
        return codes[known], measure(times)[known]

    def divisor(measure: Count) -> int:
        if Stride.of(*measured(measure, early)).divisor == 1:  # as it nearly always is
            return 1
        found = source.reduce(lambda chunk: Stride.of(*measured(measure, chunk)))
        return found.divisor if found else 1

    def repeats(measure: Count) -> bool:
        def count(chunk: Chunk) -> int:
            pairs = np.array(measured(measure, chunk))
            return int((~np.diff(pairs[:, np.lexsort(pairs)]).any(axis=0)).sum())

        return bool(source.reduce(count))

    early = source.head().slice(0, EARLY_ROWS)
    return _within_units(calendar, divisor, repeats)
