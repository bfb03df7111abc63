"""The one rule that finds the period of a time column: the longest step that its times keep to.

Numbers that spell dates are dates. Dates a day or more apart are counted on their own zone's
calendar, in months, their parts or days. Anything else is counted in its shortest step. Times that
keep to no step are consecutive, and those that nearly keep to one are refused.
"""

from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from olskit.data.time.zones import DAY, microseconds
from olskit.design.time.calendar import (
    GRID_TOLERANCE,
    MONTH_PARTS,
    PART_TOLERANCE,
    WEEK_TOLERANCE,
    Calendar,
    duration_text,
    fractional_months,
    months,
)
from olskit.design.time.times import CODED_YEARS, CODES, Times, coded_dates
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Indices, Vector

HOUR, WEEK = DAY // 24, 7 * DAY
# A year of 52 or 53 weeks ends just before or after a month does. This moves both into one.
HALF_MONTH = 15 * DAY
SHORTEST_MONTH = 25 * DAY  # from a month's last working day to the next's, with holidays
# Times that are on a grid only roughly may be so by chance, unless this share are one step apart.
LEAST_ADJACENT = 0.2
# Fewer steps than this cannot show that one of them is the usual one.
FEWEST_STEPS = 6
# A step is meant if this share of steps are it. Half are 14 days when dates are twice a month.
USUAL_SHARE = 2 / 3
SETTLE = "Number the periods 1, 2, 3, …, or pass time=ok.ROW_ORDER if the rows are consecutive."


def learn_calendar(name: str, times: Times) -> Calendar:
    """`times` are distinct and sorted, both the instants and the wall times."""
    values = times.instants
    if times.kind == "dates":
        return replace(_of_dates(name, times), dates=True)
    if times.kind == "durations":
        return replace(_grid(values) or _consecutive(name, times), durations=True)
    if code := _code(name, values):
        dates = np.unique(microseconds(coded_dates(values, code)))
        return replace(_of_days(name, dates, 0), code=code)
    if (values == np.floor(values)).all() and abs(values).max() < 2.0**63:
        whole = values.astype(np.int64)
        return Calendar("steps", int(whole[0]), _gcd(np.diff(whole)) or 1)
    return _grid(values) or _consecutive(name, times)


def _gcd(values: Vector) -> int:
    return int(np.gcd.reduce(values))


def _code(name: str, numbers: Vector) -> str | None:
    """How the numbers spell dates, if they all do."""
    for code, (scale, sizes) in CODES.items():
        size = prod(sizes.values())
        if not _in_coded_years(numbers, size / scale) or np.isnat(coded_dates(numbers, code)).any():
            continue
        years, parts = np.divmod(np.rint(numbers * scale), size)
        several, seen = years[0] < years[-1], set(parts.tolist())
        if several and (seen == {1, 2} or (seen == {1, 2, 3, 4} and "m" in sizes)):
            raise OlskitError(
                f"The time `{public_name(name)}` looks like a year and a part of it, as in "
                f"{numbers[0]:.10g}, but the parts stop at {len(seen)}. They may fill the year, or "
                "leave a gap in it. Use dates, or text such as 2024Q1 or 2024-01."
            )
        if scale == 1 or (several and len(seen) > 1):
            return code
    for size, last, part in ((100, 53, "week"), (1000, 366, "day")):
        if _in_coded_years(numbers, size):
            years, parts = np.divmod(numbers, size)
            if years[0] < years[-1] and parts.min() == 1 and last - 1 <= parts.max() <= last:
                raise OlskitError(
                    f"The time `{public_name(name)}` looks like a year and a {part} of it, as in "
                    f"{numbers[0]:.10g}, which would put a gap at each New Year. Use dates, or "
                    "number the periods 1, 2, 3, …."
                )
    return None


def _in_coded_years(numbers: Vector, year: float) -> bool:
    return bool(CODED_YEARS[0] * year < numbers[0] and numbers[-1] < CODED_YEARS[1] * year)


def _grid(values: Vector) -> Calendar | None:
    """The shortest step, if every time is a whole number of such steps from the first."""
    gaps, first = np.diff(values), values[0].item()
    if values.dtype.kind == "f":  # 0.1 + 0.2 and 0.3 are one time
        gaps = gaps[gaps > 8 * np.spacing(np.abs(values).max())]
    if not len(gaps):
        return Calendar("steps", first)
    if values.dtype.kind == "i" and _gcd(gaps) == gaps.min():
        return Calendar("steps", first, _gcd(gaps))
    single = gaps < 1.5 * gaps.min()
    step = gaps.sum() / np.rint(gaps / gaps[single].mean()).sum()
    periods = (values - first) / step
    error = np.abs(periods - np.rint(periods)).max()
    if error < (GRID_TOLERANCE if single.mean() >= LEAST_ADJACENT else 1e-6):
        return Calendar("steps", first, float(step))
    return None


def _of_dates(name: str, times: Times) -> Calendar:
    """Steps below a day are elapsed time or steps of the local clock, whichever are longer."""
    wall = times.wall
    elapsed = _grid(times.instants)
    on_clock = (
        _grid(wall) if wall is not times.instants and len(wall) == len(times.instants) else None
    )
    grid = elapsed
    if on_clock and (not elapsed or on_clock.step > (1 + GRID_TOLERANCE) * elapsed.step):
        grid = replace(on_clock, local=True)
    # Local midnights that were moved to UTC fall at 23:00 in summer and 00:00 in winter.
    hours = wall % DAY
    straddle = hours.max() - hours.min() > 22 * HOUR and ((hours + HOUR) % DAY <= 2 * HOUR).all()
    shift = HOUR if straddle else 0
    days = (wall + shift) // DAY * DAY
    same_hour = straddle or hours.max() - hours.min() <= HOUR
    if (np.diff(days) > 0).all() and (same_hour or not grid or grid.step >= SHORTEST_MONTH):
        return _of_days(name, days, shift)
    return grid or _consecutive(name, times)


def _of_days(name: str, days: Indices, shift: int) -> Calendar:
    """`days` are distinct midnights, found by adding `shift` to the wall times."""
    gaps = np.diff(days)
    daily = partial(Calendar, local=True, daily=True, shift=shift)
    if not len(gaps):
        return daily("steps", int(days[0]), DAY)
    shortest, even = int(gaps.min()), _gcd(gaps) == gaps.min()
    if np.median(gaps) >= SHORTEST_MONTH and (
        not even or len(gaps) <= 3 or not np.ptp(day_of_month(days))
    ):
        counts = {move: months(days + move) for move in (0, HALF_MONTH)}
        steps = {move: _gcd(np.diff(at)) for move, at in counts.items() if np.diff(at).all()}
        if steps:
            move = max(steps, key=steps.__getitem__)
            return Calendar(
                "months", int(counts[move][0]), steps[move], local=True, shift=shift + move
            )
    if even and shortest > DAY:
        return daily("steps", int(days[0]), shortest)
    usual = _commonest(gaps)[0]
    if not usual % WEEK and len(gaps) >= FEWEST_STEPS:
        origin = _commonest(days % usual)[0]
        weeks, late = np.divmod(days - origin + WEEK_TOLERANCE, usual)
        if np.diff(weeks).all() and late.max() <= 2 * WEEK_TOLERANCE:
            return daily("steps", origin, usual)
    if shortest > DAY and len(gaps) >= FEWEST_STEPS and (parts := _parts_of_months(days)):
        return daily("parts", parts[1], per_month=parts[0])
    if shortest > DAY:
        return replace(
            _consecutive(name, Times("dates", days, days)), local=True, daily=True, shift=shift
        )
    if np.is_busday((days // DAY).view("datetime64[D]")).all():
        return daily("ranks", times=days, longest=int(gaps.max()), trading=True)
    return daily("steps", int(days[0]), DAY)


def _parts_of_months(days: Indices) -> tuple[int, float] | None:
    """How many dates a month has, as with the 1st and 15th, and the first one's usual place."""
    in_months = fractional_months(days)
    count = round(1 / float(np.median(np.diff(in_months))))
    if count not in MONTH_PARTS:
        return None
    places = count * (in_months - in_months[0])
    periods = np.rint(places)
    late = places - periods
    if np.ptp(late) > 2 * PART_TOLERANCE or not np.diff(periods).all():
        return None
    return count, float(count * in_months[0] + (late.min() + late.max()) / 2)


def day_of_month(instants: Vector) -> Indices:
    """From 0, with the 28th and later alike, since any of them may be a month's end."""
    opening = months(instants).view("datetime64[M]").astype("datetime64[D]").view(np.int64)
    return np.minimum(instants // DAY - opening, 27)  # type: ignore[no-any-return]


def _commonest(values: Vector) -> tuple[Any, int]:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()].item(), int(counts.max())


def _consecutive(name: str, times: Times) -> Calendar:
    """Times with no step of their own, such as those of trades."""
    values, gaps = times.instants, np.diff(times.instants)
    usual, count = _commonest(gaps if gaps.dtype.kind == "i" else gaps.astype(np.float32))
    # Weeks that start again each New Year have a long step, but no gap and no time in between.
    about_usual = not usual % DAY and (np.abs(gaps - usual) < usual / 2).all()
    if len(gaps) >= FEWEST_STEPS and count > USUAL_SHARE * len(gaps) and not about_usual:
        text = f"{usual:.4g}" if times.kind == "numbers" else duration_text(usual)
        raise uneven_error(name, text)
    return Calendar("ranks", times=values, longest=gaps.max().item())


def uneven_error(name: str, usual: str) -> OlskitError:
    return OlskitError(
        f"Most times in `{public_name(name)}` are {usual} apart, but some fall in between, so the "
        f"period is not clear. {SETTLE}"
    )
