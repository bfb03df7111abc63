"""Rows in order of unit and time, and the earlier values that `lag` and `diff` read.

Every row gets one integer, its *clock*, that increases down the table. Units are set so far apart
on it that no lag reaches from one into the next, which makes a panel one long series with gaps.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.data.memory import MemorySource
from olskit.data.source import Source
from olskit.design.calendar import Calendar, holds_dates, instants, learn_calendar
from olskit.design.evaluate import as_numbers, lag_key
from olskit.design.levels import Levels, Tally, tally, tally_numbers
from olskit.design.selection import ROW_ORDER_NAME, Roles
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Indices, Matrix, Vector

S = TypeVar("S")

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
            values, absent = instants(self.time, chunk.values[self.time])
            clock = self.calendar.periods(values) - self.first
        if self.units is not None and self.unit is not None:
            codes = self.units.codes(chunk.labels[self.unit])
            clock += codes * self.span
            if self.unit_starts is not None:
                clock -= self.unit_starts[codes]
            absent = codes < 0 if absent is None else absent | (codes < 0)
        return clock if absent is None else np.where(absent, -1, clock)


def survey(source: Source, roles: Roles, calendar: Calendar | None = None) -> Timeline:
    """One pass that finds the times and the units. New data passes the fit's `calendar`."""
    if roles.time is None:
        raise OlskitError(
            "Lags, HAC errors and AR errors need the order of the rows. Pass time= with the "
            "column of times, or time=ok.ROW_ORDER if the rows are consecutive periods."
        )
    in_memory = isinstance(source, MemorySource)
    found = source.reduce(partial(_survey, roles.time, roles.unit, in_memory))
    times, units, rows = found or (None, None, 0)
    first, last = 0, rows
    if times is not None and len(times.labels):
        distinct, dates = np.sort(times.labels), holds_dates(source.head().values[roles.time])
        if calendar is None:
            calendar = learn_calendar(distinct, dates)
        else:
            calendar.check(roles.time, distinct, dates)
            calendar = calendar.extended(distinct)
        first, last = calendar.periods(distinct[[0, -1]]).tolist()
    span = last - first + 1 + MARGIN
    if span * (1 if units is None else len(units.labels)) >= 1 << 62:
        raise OlskitError(f"The times in `{roles.time}` are too far apart to count as periods.")
    starts = None
    if units is not None and roles.time == ROW_ORDER_NAME:
        starts = np.concatenate([[0], np.cumsum(units.counts)]).astype(np.int64)
    levels = None if units is None else Levels(units.labels)
    calendar = calendar or Calendar("steps")
    return Timeline(roles.time, roles.unit, calendar, levels, first, span, starts)


def _survey(time: str, unit: str | None, any_order: bool, chunk: Chunk) -> Any:
    times = units = None
    if time != ROW_ORDER_NAME:
        values, absent = instants(time, chunk.values[time])
        values = values if absent is None else values[~absent]
        if values.dtype.kind == "i" and len(values) and not holds_dates(chunk.values[time]):
            values = np.array([values.min(), values.max()])
        times = tally_numbers(values)
    if unit is not None:
        column = chunk.labels[unit]
        column = column[np.flatnonzero(column.codes >= 0)]
        units = tally(column)
        if not any_order:  # a stream keeps its own order of units
            codes, first_rows = np.unique(column.codes, return_index=True)
            order = codes[np.argsort(first_rows)]
            units = Tally(units.labels[order], units.counts[order])
    return times, units, chunk.size


def in_order(source: Source, timeline: Timeline, lags: Sequence[tuple[str, int]]) -> Source:
    """The source with a clock and lagged columns. Rows in memory are sorted; streams must be."""
    lags = [(name, lag) for name, lag in lags if lag]
    if isinstance(source, MemorySource):
        whole = source.whole
        if timeline.unit_starts is not None and timeline.unit is not None:
            codes = whole.labels[timeline.unit].codes.astype(np.uint64)  # missing units go last
            whole = whole.take(np.argsort(codes, kind="stable"))
        clock = timeline.clock(whole)
        if not (clock[1:] > clock[:-1]).all():
            order = np.argsort(clock)
            whole, clock = whole.take(order), clock[order]
            _check_increasing(timeline, whole, clock)
        return replace(source, whole=_with_lags(whole, clock, lags, None))
    edges = source.reduce(partial(_edge, timeline, lags)) or []
    last = -1
    for _, where, first, (clock, _) in edges:
        if len(clock):
            if first <= last:
                raise _disorder(timeline, where, first == last)
            last = clock[-1]
    depth = max((lag for _, lag in lags), default=0)
    before = carry_forward([(start, tail) for start, _, _, tail in edges], depth)
    return _OrderedStream(source, timeline, lags, before)


def carry_forward(
    tails: list[tuple[int, tuple[Indices, Matrix]]], depth: int
) -> dict[int, tuple[Indices, Matrix]]:
    """From the last rows of each run of rows, the `depth` rows that come before each."""
    before: dict[int, tuple[Indices, Matrix]] = {}
    if tails:
        clock, rows = (part[:0] for part in tails[0][1])
        for start, (own_clock, own_rows) in tails:
            before[start] = clock, rows
            clock, rows = np.concatenate([clock, own_clock]), np.concatenate([rows, own_rows])
            clock, rows = (part[max(len(part) - depth, 0) :] for part in (clock, rows))
    return before


def rows_before(before: dict[int, S], chunk: Chunk) -> S:
    if chunk.start not in before:
        raise OlskitError("The data came in a different order on a second pass. Persist it first.")
    return before[chunk.start]


def _sources(chunk: Chunk, lags: Sequence[tuple[str, int]], rows: Indices) -> Matrix:
    columns = [as_numbers(name, chunk.values[name][rows]) for name, _ in lags]
    return np.array(columns, np.float64).reshape(len(lags), len(rows)).T


def _edge(timeline: Timeline, lags: Sequence[tuple[str, int]], chunk: Chunk) -> list[Any]:
    clock = timeline.clock(chunk)
    _check_increasing(timeline, chunk, clock)
    timed = np.flatnonzero(clock >= 0)
    last = timed[-max([1, *(lag for _, lag in lags)]) :]
    opening = timed[0] if len(timed) else 0
    tail = clock[last], _sources(chunk, lags, last)
    return [(chunk.start, chunk.locate(opening), clock[opening], tail)]


def _decorate(timeline: Timeline, lags: Any, before: dict[int, Any], chunk: Chunk) -> Chunk:
    return _with_lags(chunk, timeline.clock(chunk), lags, rows_before(before, chunk))


def _with_lags(
    chunk: Chunk, clock: Indices, lags: Any, before: tuple[Indices, Matrix] | None
) -> Chunk:
    values = chunk.values | {CLOCK: clock}
    if lags:
        timed = np.flatnonzero(clock >= 0)
        known, earlier = clock[timed], _sources(chunk, lags, timed)
        if before is not None:
            known, earlier = np.concatenate([before[0], known]), np.vstack([before[1], earlier])
        known = np.append(known, np.iinfo(np.int64).max)
        for j, (name, lag) in enumerate(lags):
            at = np.searchsorted(known, clock - lag)
            column: Vector = np.append(earlier[:, j], np.nan)[at]
            column[known[at] != clock - lag] = np.nan
            values[lag_key(name, lag)] = column
    return replace(chunk, values=values)


def _check_increasing(timeline: Timeline, chunk: Chunk, clock: Indices) -> None:
    timed = np.flatnonzero(clock >= 0)
    steps = np.diff(clock[timed])
    if (steps <= 0).any():
        at = int(np.argmax(steps <= 0))
        pair = timed[at : at + 2]
        later = pair[chunk.row_positions()[pair].argmax()]
        raise _disorder(timeline, chunk.locate(later), steps[at] == 0)


def _disorder(timeline: Timeline, where: str, repeated: bool) -> OlskitError:
    time = public_name(timeline.time)
    if not repeated:
        keys = f"`{timeline.unit}`, then " * (timeline.unit is not None) + f"`{time}`"
        return OlskitError(
            f"Streamed data must be sorted by {keys}, but {where} is out of order. Sort it, or "
            "load it into memory."
        )
    if timeline.unit is None:
        return OlskitError(
            f"The time `{time}` is repeated in {where}. If this is a panel, pass unit= with the "
            "column that tells its series apart."
        )
    return OlskitError(
        f"The time `{time}` is repeated within a `{public_name(timeline.unit)}` in {where}. Each "
        "unit needs one row for each period."
    )


@dataclass(frozen=True)
class _OrderedStream(Source):
    inner: Source
    timeline: Timeline
    lags: Sequence[tuple[str, int]]
    before: dict[int, tuple[Indices, Matrix]]

    @property
    def distributed(self) -> bool:  # type: ignore[override]
        return self.inner.distributed

    def head(self) -> Chunk:
        head = self.inner.head()
        return _with_lags(head, self.timeline.clock(head), self.lags, None)

    def chunks(self) -> Iterator[Chunk]:
        return (_decorate(self.timeline, self.lags, self.before, c) for c in self.inner.chunks())

    def reduce(self, summarise: Callable[[Chunk], S | None]) -> S | None:
        decorate = partial(_decorate, self.timeline, self.lags, self.before)
        return self.inner.reduce(lambda chunk: summarise(decorate(chunk)))
