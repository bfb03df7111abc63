"""Times to whole-numbered periods, keeping the gaps wherever the spacing is regular."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from olskit.data.chunk import Coded, Column, missing
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Indices, Mask, Vector

_DAY = 86_400_000_000  # microseconds
_YEAR_AND_PART = re.compile(r"(\d{4})[-/ :]?(?:([Qq])([1-4])|[Mm]?(0?[1-9]|1[0-2]))")
# Fractional years are often printed to 2 or 3 decimals: 1959.083 is February.
GRID_TOLERANCE = 0.1
LONGER_STEP = 2  # times the fit's longest: room for a holiday beside a weekend


@dataclass(frozen=True)
class Calendar:
    """A period is `step` units, or months, after `origin`; or `origin` plus a place in `times`."""

    kind: Literal["steps", "months", "ranks"]
    origin: int | float = 0
    step: int | float = 1
    times: Vector | None = None
    dates: bool = False  # or else numbers
    longest: int | float = 0  # of the steps between `times`, which all count as one period
    carried: bool = False  # whether the fit's last residuals reach into new periods

    def periods(self, instants: Vector) -> Indices:
        if self.times is not None:
            return np.searchsorted(self.times, instants) + int(self.origin)
        if self.kind == "months":
            instants = _months(instants)
        if instants.dtype.kind == "i" and self.step == 1:
            return instants - int(self.origin)
        return np.rint((instants - self.origin) / self.step).astype(np.int64)

    def check(self, name: str, distinct: Vector, dates: bool) -> None:
        """Refuse new times that cannot be counted in the fit's periods."""
        name = public_name(name)
        if dates != self.dates:
            held = "dates" if self.dates else "numbers"
            raise OlskitError(f"The time `{name}` held {held} in the fit, so it must in new rows.")
        if self.kind == "steps":
            periods = (distinct - self.origin) / self.step
            if np.abs(periods - np.rint(periods)).max() > GRID_TOLERANCE:
                raise OlskitError(
                    f"The time `{name}` falls between the fit's periods in some new rows. Give "
                    "times that continue the fit's spacing."
                )
        elif self.times is not None and self.longest:
            earlier, later = distinct[distinct < self.times[0]], distinct[distinct > self.times[-1]]
            runs = [np.append(self.times[-1:], later)] if self.carried else [earlier, later]
            if any((np.diff(run) > LONGER_STEP * self.longest).any() for run in runs):
                raise OlskitError(
                    f"The times in `{name}` count as consecutive periods, but the new rows skip "
                    "far more than the fit's ever did. Give every period, or fit with the periods "
                    "numbered 1, 2, 3, …."
                )

    def extended(self, distinct: Vector) -> "Calendar":
        """The calendar for new data, whose earlier and later times continue the count."""
        if self.times is None:
            return self
        earlier, later = distinct[distinct < self.times[0]], distinct[distinct > self.times[-1]]
        times = np.concatenate([earlier, self.times, later])
        return replace(self, origin=self.origin - len(earlier), times=times)

    def ending(self) -> "Calendar":
        """The same count, kept from the last time alone: all that a forecast needs."""
        if self.times is None:
            return self
        return replace(self, origin=self.origin + len(self.times) - 1, times=self.times[-1:].copy())


def instants(name: str, column: Column) -> tuple[Vector, Mask | None]:
    """Numbers that sort as the times do (dates are microseconds), and which are missing."""
    absent = missing(column)
    if isinstance(column, Coded):
        labels = column.labels if column.labels.dtype.kind != "O" else _parse(name, column)
        column = np.append(labels, labels[:1] if len(labels) else 0)[column.codes]
    if column.dtype.kind in "mM":
        column = column.astype(f"{column.dtype.str[1:3]}[us]").view(np.int64)
    elif column.dtype.kind != "f":
        column = column.astype(np.int64, copy=False)
    elif np.isinf(column).any():
        raise OlskitError(f"The time `{public_name(name)}` has an infinite value.")
    return (column if absent is None else np.where(absent, 0, column)), absent


def holds_dates(column: Column) -> bool:
    if not isinstance(column, Coded):
        return column.dtype.kind == "M"
    return column.labels.dtype.kind == "M" or (
        column.labels.dtype.kind == "O" and _dates(column.labels) is not None
    )


def _parse(name: str, column: Coded) -> Vector:
    dates = _dates(column.labels)
    if dates is not None:
        return dates
    if column.declared:
        return np.arange(len(column.labels))
    raise OlskitError(
        f"The time `{public_name(name)}` holds text, such as {column.labels[0]!r}, whose order is "
        "not known. Use whole numbers, dates, or periods written as 2024-01 or 2024Q1."
    )


def _dates(labels: Vector) -> Vector | None:
    dates = []
    for label in labels:
        found = _YEAR_AND_PART.fullmatch(label)
        if found:
            month = 3 * int(found[3]) - 2 if found[2] else int(found[4])
            label = f"{found[1]}-{month:02}"
        elif not re.match(r"\d{4}(-\d\d-\d\d([T ][\d:.]+)?)?$", label):
            return None
        dates.append(label)
    try:
        return np.array(dates, "datetime64[us]")
    except ValueError:
        return None


def _months(microseconds: Vector) -> Indices:
    return microseconds.astype("datetime64[us]").astype("datetime64[M]").view(np.int64)


def learn_calendar(distinct: Vector, dates: bool) -> Calendar:
    """`distinct` holds the sorted times; for integers, the first and last are enough."""
    gaps, first = np.diff(distinct), distinct[0].item()
    if not dates:
        if (distinct == np.floor(distinct)).all() and abs(distinct).max() < 2.0**63:
            return Calendar("steps", int(first))
        if len(gaps):
            step = gaps.sum() / np.rint(gaps / gaps.min()).sum()
            periods = (distinct - first) / step
            regular = np.abs(periods - np.rint(periods)).max() < GRID_TOLERANCE
            if regular and periods[-1] < 2 * len(distinct):
                return Calendar("steps", first, float(step))
    elif len(gaps):
        days, months = np.rint(gaps / _DAY).astype(np.int64), _months(distinct)
        weekly = days.min() >= 7 and not (days % 7).any()
        if days.min() >= 25 and np.diff(months).min() > 0 and not (weekly and len(gaps) > 3):
            step = int(np.gcd.reduce([12, *np.diff(months)]))
            return Calendar("months", int(months[0]), step, dates=True)
        if weekly:
            return Calendar("steps", first, int(np.gcd.reduce(days)) * _DAY, dates=True)
    return Calendar("ranks", times=distinct, dates=dates, longest=gaps.max(initial=0).item())
