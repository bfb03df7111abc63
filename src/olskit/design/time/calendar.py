"""Times to whole-numbered periods. `spacing` finds the calendar of a column."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from olskit.data.time.zones import DAY, SECOND, microseconds
from olskit.design.time.times import Times, coded_dates
from olskit.errors import OlskitError, counted, public_name
from olskit.linalg.arrays import Indices, Vector

# Fractional years are often printed to 2 or 3 decimals: 1959.083 is February.
GRID_TOLERANCE = 0.1
WEEK_TOLERANCE = 2 * DAY  # a holiday moves a weekly figure by a day or two
# What a month may be cut into. Months differ in length and weekends move a date, so it may lie
# this share of a part from its usual place.
MONTH_PARTS, PART_TOLERANCE = {2: "half-month", 3: "ten-day period"}, 0.25
LONGER_STEP = 2  # times the fit's longest: room for a holiday beside a weekend
LONGEST_CLOSURE = 14 * DAY  # a longer step between trading days is hardly a holiday
_UNITS = (
    *(("week", 7 * DAY), ("day", DAY), ("hour", 3600 * SECOND), ("minute", 60 * SECOND)),
    *(("second", SECOND), ("millisecond", 1000), ("microsecond", 1)),
)


@dataclass(frozen=True)
class Calendar:
    """A period is `step` units, or months, after `origin`; or `origin` plus a place in `times`.

    Or it is one of `per_month` parts of a month.

    The defaults are those of a model of format 1, which has no `gaps`.
    """

    kind: Literal["steps", "months", "parts", "ranks"]
    origin: int | float = 0
    step: int | float = 1
    times: Vector | None = None
    dates: bool = False  # or else numbers or durations
    longest: int | float = 0  # of the steps between `times`, which all count as one period
    carried: bool = False  # whether the fit's last residuals reach into new periods
    durations: bool = False
    code: str | None = None  # how numbers spell dates, such as "YYYYMM"
    local: bool = False  # whether dates are read on their own zone's clock, rather than in UTC
    daily: bool = False  # whether the time of day is dropped
    trading: bool = False  # whether `times` are weekdays
    shift: int = 0  # added first, to join dates either side of a midnight or a month's end
    stride: int = 1  # steps to a period, where each unit has a month or a weekday of its own
    gaps: int | None = None  # how often a row is more than one period after the one before
    per_month: int = 1

    def positions(self, times: Times) -> Vector:
        """The times on the scale of `origin` and `step`."""
        values = times.wall if self.local else times.instants
        if self.code:
            values = microseconds(coded_dates(values, self.code))
        if self.kind == "months":
            return months(values + self.shift)
        if self.kind == "parts":
            return self.per_month * fractional_months(values + self.shift)
        return (values + self.shift) // DAY * DAY if self.daily else values

    def periods(self, times: Times) -> Indices:
        values, origin, step = self.positions(times), self.origin, self.step
        if self.times is not None:
            return np.searchsorted(self.times, values) + int(origin)
        if values.dtype.kind == "i" and isinstance(step, int) and self.kind == "steps":
            count = (
                values - int(origin) if step == 1 else (values - int(origin) + step // 2) // step
            )
        else:
            count = np.rint((values - origin) / step).astype(np.int64)
        return count if self.stride == 1 else count // self.stride

    @property
    def period(self) -> str:
        """The length of a period, in words."""
        if self.kind == "ranks":
            return "1 trading day" if self.trading else "each distinct time"
        return self.length(1)

    def length(self, periods: int) -> str:
        length = periods * self.step * self.stride
        if self.kind == "months":
            units = (("year", 12), ("quarter", 3), ("month", 1))
            return next(counted(int(length // n), unit) for unit, n in units if not length % n)
        if self.kind == "parts":
            return counted(int(length), MONTH_PARTS[self.per_month])
        if self.dates or self.durations or self.code:
            return duration_text(length)
        return f"{length:,}" if isinstance(length, int) else f"{length:.4g}"

    def describe(self) -> str:
        """The period and the gaps, as a summary states them."""
        coded = f", coded {self.code}" if self.code else ""
        gaps = counted(self.gaps, "gap") if self.gaps else "no gaps"
        if self.trading and self.longest > LONGEST_CLOSURE:
            gaps += f", though one step is {self.longest // DAY:,} days"
        return f"period {self.period}{coded}, {gaps}"

    def check(self, name: str, times: Times) -> None:
        """Refuse new times that cannot be counted in the fit's periods."""
        name = public_name(name)
        held = "dates" if self.dates else "durations" if self.durations else "numbers"
        if times.kind != held and (self.gaps is not None or "dates" in (times.kind, held)):
            raise OlskitError(f"The time `{name}` held {held} in the fit, so it must in new rows.")
        if self.code and np.isnat(coded_dates(times.instants, self.code)).any():
            raise OlskitError(f"The time `{name}` was {self.code} in the fit, so it must be again.")
        distinct = np.unique(self.positions(times))
        if self.kind in ("steps", "parts") or (self.kind == "months" and self.gaps is not None):
            periods = (distinct - self.origin) / self.step
            weekly = self.daily and not self.step % (7 * DAY)
            room = WEEK_TOLERANCE / self.step + 1e-9 if weekly else GRID_TOLERANCE
            room = {"steps": room, "parts": PART_TOLERANCE + GRID_TOLERANCE, "months": 0}[self.kind]
            if np.abs(periods - np.rint(periods)).max() > room:
                raise OlskitError(
                    f"The time `{name}` falls between the fit's periods in some new rows. Give "
                    f"times that continue the fit's spacing, which is {self.period}."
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

    def extended(self, times: Times) -> "Calendar":
        """The calendar for new data, whose earlier and later times continue the count."""
        if self.times is None:
            return self
        distinct = np.unique(self.positions(times))
        earlier, later = distinct[distinct < self.times[0]], distinct[distinct > self.times[-1]]
        known = np.concatenate([earlier, self.times, later])
        return replace(self, origin=self.origin - len(earlier), times=known)

    def ending(self) -> "Calendar":
        """The same count, kept from the last time alone: all that a forecast needs."""
        if self.times is None:
            return self
        return replace(self, origin=self.origin + len(self.times) - 1, times=self.times[-1:].copy())


def months(instants: Vector) -> Indices:
    """Months since January 1970."""
    return instants.astype("datetime64[us]").astype("datetime64[M]").view(np.int64)


def fractional_months(instants: Vector) -> Vector:
    """Months since January 1970, with the share of its own month that is before each day."""
    whole = months(instants)
    first, after = (
        (whole + k).view("datetime64[M]").astype("M8[D]").view(np.int64) for k in (0, 1)
    )
    return whole + (instants // DAY - first) / (after - first)  # type: ignore[no-any-return]


def duration_text(length: float) -> str:
    """Microseconds in the largest unit that they fill, allowing for a step that was estimated."""
    for unit, size in _UNITS:
        if round(length / size) and abs(length / size - round(length / size)) < 1e-3:
            return counted(round(length / size), unit)
    return f"{length / SECOND:.4g} seconds"
