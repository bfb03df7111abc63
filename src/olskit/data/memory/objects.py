"""Columns of Python objects: numbers if they all are, times if they all are, else text."""

import datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from olskit.data.chunk import Column
from olskit.data.memory.coding import encode, encode_objects, spread, with_gaps
from olskit.data.time.zones import in_zone, zone_name
from olskit.errors import OlskitError, public_name

_TRUTHS = (bool, np.bool_)
_UNUSABLE = (bytes, complex, np.complexfloating, datetime.time, tuple, frozenset)


def from_cells(name: str, cells: list[Any], as_labels: bool) -> Column:
    if cells and type(cells[0]) is float and set(map(type, cells)) == {float}:
        return np.array(cells)
    try:
        coded = encode_objects(cells)
    except TypeError as error:
        raise unusable_error(name, "lists or other containers") from error
    return spread(from_distinct(name, coded.labels.tolist(), as_labels), coded.codes)


def from_distinct(name: str, cells: list[Any], as_labels: bool) -> Column:
    """One entry for each of `cells`, which are few enough to look at one by one."""
    if cells and set(map(type, cells)) == {str}:
        return encode_objects(cells)
    present = np.array([not _is_missing(cell) for cell in cells], bool)
    typed = _typed(name, [c for c, kept in zip(cells, present, strict=True) if kept], as_labels)
    if as_labels and isinstance(typed, np.ndarray):
        return with_gaps(encode(typed), present)
    return spread(typed, np.where(present, np.cumsum(present) - 1, -1))


def unusable_error(name: str, what: object) -> OlskitError:
    return OlskitError(
        f"Column `{public_name(name)}` holds {what}, which cannot be modelled. Convert it to "
        "numbers, text or dates, or leave it out."
    )


def _is_missing(cell: Any) -> bool:
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    if isinstance(cell, Decimal):
        return cell.is_nan()
    return isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64) and cell != cell


def _typed(name: str, cells: list[Any], as_labels: bool) -> Column:
    kinds = set(map(type, cells))
    if kinds and not as_labels and all(kind.__name__ == "Period" for kind in kinds):
        return _dates(name, [cell.start_time for cell in cells])

    def all_are(*classes: type) -> bool:
        return all(issubclass(kind, classes) for kind in kinds)

    if not cells:
        return np.zeros(0)
    for kind in kinds:
        if issubclass(kind, _UNUSABLE):
            raise unusable_error(name, f"values of type {kind.__name__}")
    if all_are(*_TRUTHS):
        return np.array(cells, bool)
    if all_are(datetime.timedelta, np.timedelta64):
        return np.array(cells, "timedelta64[us]")
    if all_are(datetime.date, np.datetime64):
        return np.array(cells, "datetime64") if kinds == {datetime.date} else _dates(name, cells)
    if all_are(Real, Decimal, *_TRUTHS):
        whole = all_are(Integral) or (as_labels and all(map(_is_exact_whole, cells)))
        if whole and max(abs(int(cell)) for cell in cells) < 2**63:
            return np.array([int(cell) for cell in cells], np.int64)
        if not (whole and as_labels):  # through floats, long IDs would be rounded together
            try:
                return np.array([float(cell) for cell in cells])
            except OverflowError:
                raise unusable_error(name, "numbers beyond 1e308") from None
    return encode_objects([str(cell) for cell in cells])


def _is_exact_whole(cell: Any) -> bool:
    if isinstance(cell, Decimal):
        return cell.is_finite() and cell == cell.to_integral_value()
    return isinstance(cell, Integral)


def _dates(name: str, cells: list[Any]) -> Column:
    zones = [getattr(cell, "tzinfo", None) for cell in cells]
    if not any(zones):
        return np.array(cells, "datetime64[us]")
    if not all(zones):
        raise OlskitError(
            f"Column `{public_name(name)}` has dates with a time zone and dates without one. Give "
            "a zone to all of them, or to none."
        )
    wall = np.array([cell.replace(tzinfo=None) for cell in cells], "datetime64[us]")
    offsets = np.array([cell.utcoffset() for cell in cells], "timedelta64[us]")
    names = set(map(zone_name, {id(zone): zone for zone in zones}.values()))
    zone = names.pop() if len(names) == 1 else None
    return in_zone(wall - offsets, zone, offsets.view(np.int64))  # type: ignore[no-any-return]
