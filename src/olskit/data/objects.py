"""Columns of Python objects: numbers if they all are, times if they all are, else text."""

import datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from olskit.data.chunk import Column
from olskit.data.coding import encode, encode_objects, spread, with_gaps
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
        times = np.array([_in_utc(cell) for cell in cells], "datetime64")
        return times if kinds == {datetime.date} else times.astype("datetime64[us]")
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


def _in_utc(cell: Any) -> Any:
    if getattr(cell, "tzinfo", None) is None:
        return cell
    return cell.astimezone(datetime.UTC).replace(tzinfo=None)
