"""What the model leaves out, tried on the excerpt: the data's other columns, seasons and breaks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL
from olskit.audit.measurements.excerpt import Added, Excerpt, Regressed, quasi_differences
from olskit.audit.measurements.other_columns import DataColumn, DataColumns
from olskit.audit.measurements.variables import Screening
from olskit.design.selection import ROW_ORDER_NAME
from olskit.formula.functions import FUNCTIONS
from olskit.formula.syntax import quote
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector

# A column is tried if this share of the rows has it.
MOSTLY_PRESENT = 0.7
# A factor with more levels is absorbed, not written out.
WRITTEN_LEVELS = 12
# A column that leaves less than this share of the errors was used to compute the response.
RESTATES = 0.01
# Columns add up to the response if they leave this share of its variance, with so many rows each.
ROUNDING, ROWS_PER_PART = 1e-4, 3
#: The lengths of a season that are tried, where times are numbers.
CYCLES = (4, 7, 12, 24, 52)
# A break leaves this share of the rows on each side (Andrews, 1993). The search over the dates
# between is worth about this many independent tests at the audit's level.
TRIMMED, DATES = 0.1, 40
SLOPES = 8
MOST_CORRELATION = 0.98


@dataclass(frozen=True)
class Omission:
    kind: Literal["column", "groups", "season", "break"]
    name: str  # the column; the season; or the variable whose slope breaks, if any
    terms: tuple[str, ...]  # that would add it to the formula, if any can
    added: Added
    p: float  # allowing for dependence, but not for the other omissions that were tried
    when: str = ""  # the first time after a break


def other_columns(
    audited: AuditedFit, screening: Screening, columns: DataColumns, discount: float
) -> Iterator[Omission]:
    excerpt, absorbed = screening.excerpt, bool(audited.estimate.effects)
    whole, formula = Regressed.of(excerpt, audited.directions, absorbed), audited.design.formula
    unit = audited.roles.unit if audited.roles.unit in audited.table.names else None
    spelt = {node.value for each in formula.variables for node in each.walk()}
    units = [columns.roles[unit]] if unit in columns.roles and unit not in spelt else []
    tried = [
        column
        for column in [*columns.unused, *units]
        if not column.is_date
        and column.present.mean() >= MOSTLY_PRESENT
        and column.distinct > 1
        and (column.is_label or column in units or not _restates(column, screening))
    ]
    parts = _parts(tried, excerpt.response)
    for column in (column for column in tried if column not in parts):
        present, values = column.present, column.values
        labels = column.is_label or column in units
        own = whole if present.all() else Regressed.of(excerpt[present], whole.directions, absorbed)
        codes, term = column.codes[present], quote(column.name)
        many = labels and column.distinct > WRITTEN_LEVELS
        if many:
            added = own.with_groups(codes) if column.repeats and not absorbed else None
        elif labels:
            added = own.with_columns(np.eye(column.distinct)[codes])
            term = term if column.is_text else f"C({term})"
        else:
            added = own.with_columns(values[present, None] - values[present].mean())
        if added is not None and 1 - added.gain > RESTATES:
            p = added.p(1.0 if column in units else discount)
            yield Omission("groups" if many else "column", column.name, (term,), added, p)


def _restates(column: DataColumn, screening: Screening) -> bool:
    """Whether it numbers the rows, or is the response or a regressor in other units or bins."""
    excerpt, at = screening.excerpt, np.flatnonzero(column.present)
    if not np.ptp((column.values - excerpt.positions)[at]) and not column.is_time:
        return True
    at = at[:: max(len(at) // 200, 1)]
    values = column.values[at]
    places = [screening.places[v.node] for v in screening.numbers if not v.range.binary]
    regressors = excerpt.numbers[at][:, places if column.distinct > 2 else []]
    return _in_step(values, np.column_stack([excerpt.response[at], regressors]))


def _parts(columns: list[DataColumn], response: Vector) -> list[DataColumn]:
    """The columns that add up to the response, as a test's sections do to its score."""
    numbers = [c for c in columns if c.values.dtype.kind == "f" and c.present.all()]
    if len(numbers) < 2 or len(response) < ROWS_PER_PART * len(numbers) or not np.ptp(response):
        return []
    z = np.column_stack([*(column.values for column in numbers), response])
    correlations = np.corrcoef(z, rowvar=False)
    if not np.isfinite(correlations).all():
        return []
    slopes = np.linalg.lstsq(correlations[:-1, :-1], correlations[:-1, -1], rcond=None)[0]
    if 1 - slopes @ correlations[:-1, -1] > ROUNDING:
        return []
    return list(compress(numbers, slopes**2 > RESTATES))


def _in_step(values: Vector, others: Matrix) -> bool:
    """Whether one of the others never falls, or never rises, from one value to the next."""
    order = np.argsort(values)
    starts = np.unique(values[order], return_index=True)[1]
    low, high = (each.reduceat(others[order], starts) for each in (np.minimum, np.maximum))
    in_step = (high[:-1] <= low[1:]).all(axis=0) | (low[:-1] >= high[1:]).all(axis=0)
    return len(starts) > 1 and bool((in_step & (np.ptp(others, axis=0) > 0)).any())


@dataclass(frozen=True)
class _Series:
    """The excerpt in order of time."""

    excerpt: Excerpt
    regressed: Regressed
    times: Any
    periods: Indices
    step: float
    term: str | None  # the time, as a formula spells it

    def tried(self, columns: Matrix) -> tuple[Added, float] | None:
        """With a p-value that allows for the AR(1) errors that the columns leave."""
        weighted = columns * self.regressed.root[:, None]
        if (added := self.regressed.with_weighted(weighted)) is None:
            return None
        adjacent: Mask = np.append(False, np.diff(self.periods) == 1)
        now, earlier = added.residuals[adjacent], np.roll(added.residuals, 1)[adjacent]
        rho = now @ earlier / (np.sqrt((now @ now) * (earlier @ earlier)) or 1)
        # Fitting a level and a step lowers it by about twice Kendall's (1954) bias.
        rho = float(np.clip(rho + (2 + 6 * rho) / len(self.periods), 0, MOST_CORRELATION))
        white = self.regressed.differenced(rho, adjacent)
        checked = white.with_weighted(quasi_differences(weighted, rho, adjacent))
        return None if checked is None else (added, checked.test.p)


def over_time(audited: AuditedFit, screening: Screening, columns: DataColumns) -> list[Omission]:
    """For a lone series. In a panel, whatever the units share is a shock to the period."""
    name, excerpt = audited.roles.time, screening.excerpt
    if name is None or audited.estimate.effects:
        return []
    times = excerpt.positions if name == ROW_ORDER_NAME else None
    times = columns.roles[name].values if name in columns.roles else times
    if times is None or times.dtype.kind == "U" or len(np.unique(times)) < len(times):
        return []
    order = np.argsort(times)
    elapsed = (times[order] - times[order[0]]).astype(np.float64)
    gaps = np.diff(elapsed)
    step = float(gaps[gaps < 1.5 * gaps.min()].mean())
    periods = np.append(0, np.rint(gaps / step).cumsum()).astype(np.int64)
    regressed = Regressed.of(excerpt[order], audited.directions, False)
    term = quote(name) if name in audited.table.names else None
    series = _Series(excerpt[order], regressed, times[order], periods, step, term)
    slopes = [v for v in screening.numbers if v.node.label != name and v.column is not None]
    drawn = {v.node.text: screening.drawn(v)[order] for v in slopes[:SLOPES]}
    return [*_seasons(series), *_breaks(series, drawn)]


def _seasons(series: _Series) -> Iterator[Omission]:
    """Once a cycle is found, a longer one must beat it by BIC: 24 months fit whatever 12 do."""
    count, best = len(series.periods), np.inf
    for name, term, phases in _cycles(series):
        codes = np.unique(phases, return_inverse=True)[1]
        # A cycle must come round at least three times to be told from a wander.
        rounds = np.count_nonzero(np.diff(phases) < 0)
        if rounds >= 2 and (found := series.tried(np.eye(codes.max() + 1)[codes])):
            added, p = found
            bic = count * np.log(added.residuals @ added.residuals) + added.test.df * np.log(count)
            if bic < best or series.times.dtype.kind == "M":
                best = bic if p < LEVEL else best
                yield Omission("season", name, (term,) if series.term else (), added, p)


def _cycles(series: _Series) -> Iterator[tuple[str, str, Indices]]:
    time = series.term
    if series.times.dtype.kind == "M":
        for name in ("month", "weekday", "hour"):
            of_date: Any = FUNCTIONS[name].of_date
            yield f"each {name}", f"{name}({time})", of_date(series.times)
        return
    start, step = float(series.times[0]), series.step
    whole = step == 1 and not start % 1
    period = time if whole else f"floor(({time} - {start:.10g}) / {step:.10g} + 0.5)"
    for length in CYCLES:
        term = f"C({period} - {length} * floor({period} / {length}))"
        yield f"a cycle of {length} periods", term, series.periods % length


def _breaks(series: _Series, slopes: dict[str, Vector]) -> Iterator[Omission]:
    """Quandt's (1960) search for the date, of a step in the level or in one slope."""
    regressed, count = series.regressed, len(series.periods)
    q, e = np.linalg.qr(regressed.rows[:, :-1])[0], regressed.own[2]
    dates = np.arange(max(int(TRIMMED * count), 4), min(int((1 - TRIMMED) * count), count - 4))
    for name, values in {"": np.ones(count), **slopes}.items() if len(dates) else ():
        x = (values - values.mean() * bool(name)) * regressed.root
        size, along = (x * x).cumsum()[dates - 1], (q * x[:, None]).cumsum(axis=0)[dates - 1]
        left = np.maximum(size - (along * along).sum(axis=1), 1e-9 * size + 1e-300)
        at = int(dates[np.argmax((x * e).cumsum()[dates - 1] ** 2 / left)])
        after = (np.arange(count) >= at) * 1.0
        step = np.column_stack([after, after * values] if name else [after])
        if (found := series.tried(step)) is None:
            continue
        dated = series.times.dtype.kind == "M"
        when = np.datetime_as_string(series.times[at], "auto") if dated else ""
        when = str(when) or f"{series.times[at]:.10g}"
        term = f"I({series.term} >= {when!r})" if dated else f"I({series.term} >= {when})"
        terms = (term, f"{name}:{term}")[: 1 + bool(name)] if series.term else ()
        omission = Omission("break", name, terms, *found, when)
        yield replace(omission, p=min(omission.p * DATES, 1.0))
