"""The times and units of a table, as one count of periods.

Every row gets one integer, its *clock*, that increases down the table. Units are set so far apart
on it that no lag reaches from one into the next, which makes a panel one long series with gaps.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MemorySource
from olskit.data.source import Source
from olskit.design.learned.levels import Levels, Tally, tally
from olskit.design.selection import ROW_ORDER_NAME, Roles
from olskit.design.time.calendar import Calendar
from olskit.design.time.distinct import LONG_RUN, Distinct
from olskit.design.time.spacing import SETTLE, learn_calendar
from olskit.design.time.strides import panel_calendar
from olskit.design.time.times import Times, read_times
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Indices

CLOCK = "<clock>"
MARGIN = 8 * limits.LAGS  # between units: more than nested lags can add up to


@dataclass(frozen=True)
class Timeline:
    time: str
    unit: str | None
    calendar: Calendar
    units: Levels | None
    first: int  # the earliest period
    span: int  # the clock's distance from one unit to the next
    unit_starts: Indices | None = None  # for row order: the position of each unit's first row

    def clock(self, chunk: Chunk) -> Indices:
        """−1 where the time or the unit is missing."""
        absent = None
        if self.time == ROW_ORDER_NAME:
            clock = np.arange(chunk.start, chunk.start + chunk.size)
        else:
            times, absent = read_times(self.time, chunk.values[self.time], self.calendar.dates)
            clock = self.calendar.periods(times) - self.first
        if self.units is not None and self.unit is not None:
            codes = self.units.codes(chunk.labels[self.unit])
            clock += codes * self.span
            if self.unit_starts is not None:
                clock -= self.unit_starts[codes]
            absent = codes < 0 if absent is None else absent | (codes < 0)
        return clock if absent is None else np.where(absent, -1, clock)

    def describe(self) -> str:
        return describe_time(self.time, self.calendar)

    def unreached(self, what: str) -> OlskitError:
        """The error for lags that join no two rows."""
        within = "" if self.unit is None else f" within a `{public_name(self.unit)}`"
        return OlskitError(
            f"No two rows{within} are {what} apart in `{public_name(self.time)}`, whose period is "
            f"{self.calendar.period}, so the lags reach no other row. Change the lags. Or: {SETTLE}"
        )


def describe_time(time: str, calendar: Calendar) -> str:
    if time == ROW_ORDER_NAME:
        return "the order of the rows"
    return f"{public_name(time)}, {calendar.describe()}"


def survey(source: Source, roles: Roles, calendar: Calendar | None = None) -> Timeline:
    """One pass that finds the times and the units. New data passes the fit's `calendar`."""
    if roles.time is None:
        raise OlskitError(
            "Lags, HAC errors and AR errors need the order of the rows. Pass time= with the "
            "column of times, or time=ok.ROW_ORDER if the rows are consecutive periods."
        )
    in_memory = isinstance(source, MemorySource)
    dates = calendar is not None and calendar.dates
    found = source.reduce(partial(_survey, roles.time, roles.unit, in_memory, dates))
    seen, units, rows = found or ({}, None, 0)
    levels = None if units is None else Levels(units.labels)
    first, last = 0, rows
    if len(seen) > 1:
        raise OlskitError(f"The time `{roles.time}` holds both {' and '.join(seen)}. Use one kind.")
    for kind, (instants, wall) in seen.items():
        values = instants.values()
        times = Times(kind, values, values if wall is None else wall.values())
        if calendar is None:
            calendar = learn_calendar(roles.time, times)
            if levels is not None:
                calendar = panel_calendar(source, roles, levels, calendar)
            cut = np.count_nonzero(instants.ends - instants.starts >= LONG_RUN)
            skips = np.count_nonzero(np.diff(calendar.periods(times)) > 1)
            calendar = replace(calendar, gaps=int(skips - cut))
        else:
            calendar.check(roles.time, times)
            calendar = calendar.extended(times)
        first, last = calendar.periods(Times(kind, values[[0, -1]], times.wall[[0, -1]])).tolist()
    span = last - first + 1 + MARGIN
    if span * (1 if units is None else len(units.labels)) >= 1 << 62:
        raise OlskitError(f"The times in `{roles.time}` are too far apart to count as periods.")
    starts = None
    if units is not None and roles.time == ROW_ORDER_NAME:
        starts = np.concatenate([[0], np.cumsum(units.counts)]).astype(np.int64)
    calendar = calendar or Calendar("steps", gaps=0)
    return Timeline(roles.time, roles.unit, calendar, levels, first, span, starts)


def _survey(time: str, unit: str | None, any_order: bool, dates: bool, chunk: Chunk) -> Any:
    times, units = {}, None
    if time != ROW_ORDER_NAME:
        read, absent = read_times(time, chunk.values[time], dates)
        known = slice(None) if absent is None else ~absent
        if len(instants := read.instants[known]):
            if instants.dtype.kind == "f" and np.abs(instants).max() < 2**53:
                whole = instants.astype(np.int64)
                instants = whole if (whole == instants).all() else instants
            wall = None if read.wall is read.instants else Distinct.of(read.wall[known])
            times[read.kind] = Distinct.of(instants), wall
    if unit is not None:
        column = chunk.labels[unit]
        column = column[np.flatnonzero(column.codes >= 0)]
        units = tally(column)
        if not any_order:  # a stream keeps its own order of units
            codes, first_rows = np.unique(column.codes, return_index=True)
            order = codes[np.argsort(first_rows)]
            units = Tally(units.labels[order], units.counts[order])
    return times, units, chunk.size
