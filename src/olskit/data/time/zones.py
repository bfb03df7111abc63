"""Dates that belong to a time zone: each is an instant, and also a reading of a local clock."""

import datetime
import re
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices

SECOND = 1_000_000  # microseconds
DAY = 86_400 * SECOND
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
# Python's dates run from the year 1 to 9999. Beyond them a zone keeps the offset that it had there.
_ASKED_SECONDS = (-719_160 * 86_400, 2_932_894 * 86_400)
_FIXED_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])(\d\d):?(\d\d)")


class Zoned(np.ndarray[Any, Any]):
    """Instants as datetime64 in UTC, with their zone's name or else each one's offset from UTC.

    Indexing and copying keep the zone. Arithmetic gives a plain array.
    """

    zone: str | None = None
    offsets: Indices | None = None  # in microseconds

    def __getitem__(self, rows: Any) -> Any:
        chosen = np.asarray(self)[rows]
        if not isinstance(chosen, np.ndarray):
            return chosen
        return in_zone(chosen, self.zone, None if self.offsets is None else self.offsets[rows])

    def copy(self, order: Any = "C") -> Any:
        return in_zone(np.array(self), self.zone, self.offsets)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return in_zone, (np.asarray(self), self.zone, self.offsets)


def in_zone(instants: NDArray[Any], zone: str | None, offsets: Indices | None = None) -> Any:
    """Instants in UTC, as those of a zone such as `Europe/London` or `+05:30`."""
    if zone is None and offsets is None:
        return np.asarray(instants)
    zoned = np.asarray(instants).view(Zoned)
    zoned.zone, zoned.offsets = zone, offsets
    return zoned


def zone_name(tzinfo: Any) -> str | None:
    """The name of a zoneinfo or pytz zone, or of a fixed offset."""
    name = getattr(tzinfo, "key", None) or getattr(tzinfo, "zone", None)
    offset = None if name else tzinfo.utcoffset(None)
    if offset is None or offset.seconds % 60:
        return name
    hours, minutes = divmod(abs(offset).seconds // 60, 60)
    return f"{'-' if offset.days < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


def microseconds(times: NDArray[Any]) -> Indices:
    """Dates since 1970, or durations. What is missing is the least integer."""
    times = np.asarray(times)
    if np.datetime_data(times.dtype)[0] in ("Y", "M", "W", "D", "h", "m", "s", "ms"):
        if times.dtype.kind == "m" and np.datetime_data(times.dtype)[0] in "YM":
            raise OlskitError("A duration in months or years has no fixed length. Use numbers.")
        seconds = times.astype(f"{times.dtype.kind}8[s]")[~np.isnat(times)].view(np.int64)
        if np.abs(seconds).max(initial=0) >= 2**63 // SECOND:
            raise OlskitError("A date or duration is beyond 290,000 years. Check its unit.")
    return times.astype(f"{times.dtype.kind}8[us]", copy=False).view(np.int64)


def wall_time(dates: NDArray[Any]) -> NDArray[Any]:
    """What the local clock and calendar showed, as datetime64 without a zone."""
    instants = microseconds(dates)
    if isinstance(dates, Zoned):
        instants = instants + np.where(np.isnat(dates), 0, _offsets(dates))
    return instants.view("datetime64[us]")


def from_wall_time(wall: NDArray[Any], zone: str) -> Any:
    """Readings of a zone's clock as instants. An hour that comes twice is taken the first time."""
    local, absent = microseconds(wall), np.isnat(wall)
    known = np.where(absent, 0, local)
    before, after = (_zone_offsets(known + reach, zone) for reach in (-DAY, DAY))
    offsets = np.where(_zone_offsets(known - before, zone) == before, before, after)
    return in_zone((local - np.where(absent, 0, offsets)).view("datetime64[us]"), zone)


def concatenate(parts: Sequence[NDArray[Any]]) -> Any:
    """Arrays end to end, with their zones if they have any."""
    whole = np.concatenate([np.asarray(part) for part in parts])
    if not any(isinstance(part, Zoned) for part in parts):
        return whole
    zones = {getattr(part, "zone", None) for part in parts}
    if len(zones) == 1 and None not in zones:
        return in_zone(whole, zones.pop())
    return in_zone(whole, None, np.concatenate([_offsets(part) for part in parts]))


def _offsets(dates: NDArray[Any]) -> Indices:
    if isinstance(dates, Zoned) and dates.offsets is not None:
        return dates.offsets
    instants = np.where(np.isnat(dates), 0, microseconds(dates))
    return _zone_offsets(instants, getattr(dates, "zone", None) or "UTC")


def _zone_offsets(instants: Indices, zone: str) -> Indices:
    """The zone is asked about each day, and about each second only on days when clocks change."""
    fixed = _FIXED_OFFSET.fullmatch("+00:00" if zone.upper() in ("UTC", "ETC/UTC", "Z") else zone)
    if fixed:
        minutes = int(fixed[1] + "1") * (60 * int(fixed[2]) + int(fixed[3]))
        return np.full(len(instants), minutes * 60 * SECOND)
    try:
        rules = ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise OlskitError(
            f"The time zone {zone!r} is not known here. Check its name, or install tzdata."
        ) from None

    def ask(seconds: Indices) -> Indices:
        distinct, at = np.unique(seconds.clip(*_ASKED_SECONDS), return_inverse=True)
        moments = (_EPOCH + datetime.timedelta(seconds=second) for second in distinct.tolist())
        found = [moment.astimezone(rules).utcoffset() for moment in moments]
        return np.array(found, "timedelta64[us]").view(np.int64)[at]

    days, at = np.unique(instants // DAY, return_inverse=True)
    opening, closing = ask(np.append(days, days + 1) * 86_400).reshape(2, -1)
    offsets, changing = opening[at], (opening != closing)[at]
    offsets[changing] = ask(instants[changing] // SECOND)
    return offsets
