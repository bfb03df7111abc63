"""Rows in order of unit and time, and the earlier and later values that lags and leads read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MemorySource
from olskit.data.source import Source
from olskit.design.evaluate import as_numbers, lag_key
from olskit.design.kinds import conformed, kind_of
from olskit.design.time.spacing import FEWEST_STEPS, uneven_error
from olskit.design.time.timeline import CLOCK, MARGIN, Timeline
from olskit.errors import OlskitError, counted, public_name
from olskit.linalg.arrays import Indices, Matrix, Vector

S = TypeVar("S")

MANY_LAGS = 50  # fewer take no more room than a table's own columns do, which have no limit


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
        steps = _steps(clock[np.searchsorted(clock, 0) :], timeline.span)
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


def _lagged_names(lags: Sequence[tuple[str, int]]) -> list[str]:
    return list(dict.fromkeys(name for name, _ in lags))


def _sources(chunk: Chunk, lags: Sequence[tuple[str, int]], rows: Indices | slice) -> Matrix:
    names = _lagged_names(lags)
    for name in names:
        column: Any = chunk.values[name]
        if kind_of(column) == "text" and (column.codes >= 0).any():
            raise OlskitError(
                f"`{name}` holds text, which cannot be lagged, even in a comparison. Make a column "
                "of numbers from it, such as 0 and 1, and lag that."
            )
    columns = [as_numbers(name, chunk.values[name][rows]) for name in names]
    count = chunk.size if isinstance(rows, slice) else len(rows)
    return np.array(columns, np.float64).reshape(len(names), count).T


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
    if len(lags) > MANY_LAGS:
        limits.check_dense(chunk.size, len(lags), "The lagged columns", "Use fewer lags.")
    if lags:
        timed = slice(None) if clock.min(initial=0) >= 0 else np.flatnonzero(clock >= 0)
        known, sources, own = clock[timed], _sources(chunk, lags, timed), slice(None)
        if around is not None:
            before, after = around
            own = slice(len(before[0]), len(before[0]) + len(known))
            known = np.concatenate([before[0], known, after[0]])
            sources = np.vstack([before[1], sources, after[1]])
        by_name = dict(zip(_lagged_names(lags), sources.T, strict=True))
        for name, lag in lags:
            column = _lagged(known, by_name[name], lag)[own]
            if len(column) < chunk.size:
                column, found = np.full(chunk.size, np.nan), column
                column[timed] = found
            values[lag_key(name, lag)] = column
    return replace(chunk, values=values)


def _lagged(clock: Indices, values: Vector, lag: int) -> Vector:
    """The value `lag` periods before each row, or NaN. Most lie as many rows before."""
    column, wanted = np.roll(values, lag), clock - lag
    others = np.flatnonzero(np.roll(clock, lag) != wanted)
    at = np.minimum(np.searchsorted(clock, wanted[others]), len(clock) - 1)
    column[others] = np.where(clock[at] == wanted[others], values[at], np.nan)
    return column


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
