"""Rows in order of unit and time, and the earlier values that `lag` and `diff` read.

Every row gets one integer, its *clock*, that increases down the table. Units are set so far apart
on it that no lag reaches from one into the next, which makes a panel one long series with gaps.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MemorySource
from olskit.data.source import Source
from olskit.design.evaluate import as_numbers, lag_key
from olskit.design.kinds import conformed, kind_of
from olskit.design.learned.levels import Levels, Tally, tally
from olskit.design.selection import ROW_ORDER_NAME, Roles
from olskit.design.time.calendar import Calendar
from olskit.design.time.distinct import LONG_RUN, Distinct
from olskit.design.time.spacing import FEWEST_STEPS, SETTLE, learn_calendar, uneven_error
from olskit.design.time.strides import panel_calendar
from olskit.design.time.times import Times, read_times
from olskit.errors import OlskitError, counted, public_name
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


def in_order(
    source: Source, timeline: Timeline, lags: Sequence[tuple[str, int]], fitting: bool = True
) -> tuple[Source, Timeline]:
    """The source with a clock and lagged columns. Rows in memory are sorted; streams must be.

    For a fit, the timeline comes back knowing the gaps within units.
    """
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
        steps = _steps(clock[clock >= 0], timeline.span)
        source = replace(source, whole=_with_lags(whole, clock, lags))
    else:
        edges, steps = source.reduce(partial(_edge, timeline, lags)) or ([], {})
        steps, last = Counter(steps), -1
        for _, where, first, (clock, _), _ in edges:
            if len(clock):
                if first <= last:
                    raise _disorder(timeline, where, first == last)
                steps.update(_steps(np.array([last, first]), timeline.span) if last >= 0 else {})
                last = clock[-1]
        back, ahead = _reach(lags)
        before = carry_forward([(start, tail) for start, _, _, tail, _ in edges], back)
        after = _carry_back([(start, head) for start, *_, head in edges], ahead)
        source = conformed(source, partial(_decorate, timeline, lags, before, after))
    return source, _with_gaps(timeline, steps, lags) if fitting else timeline


def _steps(clock: Indices, span: int) -> dict[int, int]:
    """How often each number of periods lies between neighbouring rows of a unit."""
    steps = np.diff(clock)
    at = np.flatnonzero(steps != 1)
    longer = steps[at[clock[at] // span == clock[at + 1] // span]]
    lengths, counts = np.unique(np.minimum(longer, MARGIN), return_counts=True)
    adjacent = len(steps) - len(at)
    return {1: adjacent} | dict(zip(lengths.tolist(), counts.tolist(), strict=True))


def _with_gaps(timeline: Timeline, steps: dict[int, int], lags: Any) -> Timeline:
    """Refuses a period that most rows do not keep, and a lag shorter than every step."""
    calendar, total = timeline.calendar, sum(steps.values())
    counts = calendar.step == 1 and calendar.kind == "steps"  # whole numbers mean what they say
    usual = max(steps, key=steps.__getitem__, default=1)
    if usual > 1 and not counts and total >= FEWEST_STEPS and steps[usual] > total / 2:
        length = counted(usual, "period") if calendar.kind == "ranks" else calendar.length(usual)
        raise uneven_error(timeline.time, length)
    distances = {abs(lag) for _, lag in lags}
    _check_unit_of_lags(timeline, distances)
    shortest = min((step for step, count in steps.items() if count), default=0)
    for lag in sorted(distances):
        if total and not shortest <= lag < timeline.span - MARGIN:
            raise timeline.unreached(counted(lag, "period"))
    return replace(timeline, calendar=replace(calendar, gaps=total - steps.get(1, 0)))


def _check_unit_of_lags(timeline: Timeline, lags: set[int]) -> None:
    """With years 5 apart, `lag(y, 5)` may mean 5 years or 25. A lag of 1 to 4 shows which."""
    calendar = timeline.calendar
    step = calendar.step * calendar.stride
    if calendar.kind == "months":
        step /= 12
    elif calendar.dates or calendar.durations or calendar.code or isinstance(step, float):
        return
    if lags and step > 1 and step % 1 == 0 and not any(lag % step for lag in lags):
        lag, periods = min(lags), int(min(lags) // step)
        raise OlskitError(
            f"The period of `{public_name(timeline.time)}` is {calendar.period}, so a lag of {lag} "
            f"may reach back {calendar.length(periods)} or {calendar.length(lag)}. Lags count "
            f"periods: write {periods} for the first. For the second, number the periods 1, 2, …."
        )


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


def _carry_back(
    heads: list[tuple[int, tuple[Indices, Matrix]]], depth: int
) -> dict[int, tuple[Indices, Matrix]]:
    """From the first rows of each run of rows, the `depth` rows that come after each."""
    mirrored = [(start, (clock[::-1], rows[::-1])) for start, (clock, rows) in reversed(heads)]
    found = carry_forward(mirrored, depth)
    return {start: (clock[::-1], rows[::-1]) for start, (clock, rows) in found.items()}


def _reach(lags: Sequence[tuple[str, int]]) -> tuple[int, int]:
    """How many periods they look back, and how many ahead. A lead is a negative lag."""
    periods = [0, *(lag for _, lag in lags)]
    return max(periods), -min(periods)


def rows_before(before: dict[int, S], chunk: Chunk) -> S:
    if chunk.start not in before:
        raise OlskitError("The data came in a different order on a second pass. Persist it first.")
    return before[chunk.start]


def _sources(chunk: Chunk, lags: Sequence[tuple[str, int]], rows: Indices) -> Matrix:
    for name, _ in lags:
        column: Any = chunk.values[name]
        if kind_of(column) == "text" and (column.codes >= 0).any():
            raise OlskitError(
                f"`{name}` holds text, which cannot be lagged, even in a comparison. Make a column "
                "of numbers from it, such as 0 and 1, and lag that."
            )
    columns = [as_numbers(name, chunk.values[name][rows]) for name, _ in lags]
    return np.array(columns, np.float64).reshape(len(lags), len(rows)).T


def _edge(timeline: Timeline, lags: Sequence[tuple[str, int]], chunk: Chunk) -> Any:
    clock = timeline.clock(chunk)
    _check_increasing(timeline, chunk, clock)
    timed = np.flatnonzero(clock >= 0)
    back, ahead = _reach(lags)
    last, first = timed[-max(back, 1) :], timed[:ahead]
    opening = timed[0] if len(timed) else 0
    tail, head = ((clock[rows], _sources(chunk, lags, rows)) for rows in (last, first))
    edge = chunk.start, chunk.locate(opening), clock[opening], tail, head
    return [edge], _steps(clock[timed], timeline.span)


def _decorate(
    timeline: Timeline, lags: Any, before: dict[int, Any], after: dict[int, Any], chunk: Chunk
) -> Chunk:
    around = (rows_before(before, chunk), after[chunk.start]) if chunk.size else None
    return _with_lags(chunk, timeline.clock(chunk), lags, around)


def _with_lags(chunk: Chunk, clock: Indices, lags: Any, around: Any = None) -> Chunk:
    """`around` holds the clock and values of some rows before the chunk, and of some after it."""
    values = chunk.values | {CLOCK: clock}
    if lags:
        timed = np.flatnonzero(clock >= 0)
        known, earlier = clock[timed], _sources(chunk, lags, timed)
        if around is not None:
            before, after = around
            known = np.concatenate([before[0], known, after[0]])
            earlier = np.vstack([before[1], earlier, after[1]])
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
