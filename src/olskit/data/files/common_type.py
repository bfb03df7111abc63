"""One type for a column that files store differently, in which no labels merge or split."""

from collections.abc import Mapping, Sequence
from itertools import chain

import polars as pl

from olskit.errors import OlskitError

INT64_DIGITS = 18  # any whole number this long fits
_TIME_UNITS = ("ms", "us", "ns")


def common_type(name: str, holders: Mapping[pl.DataType, str], as_labels: bool) -> pl.DataType:
    """`holders` gives a file for each type that the column has."""
    types = [dtype for dtype in holders if dtype != pl.Null] or [pl.Null()]
    first = types[0]
    if len(types) == 1:
        return first
    for dtype in types:
        if _family(dtype) != _family(first):
            raise OlskitError(
                f"Column `{name}` is {first} in {holders[first]} but {dtype} in "
                f"{holders[dtype]}. Save both with the same type."
            )
    if first.is_numeric():
        return _common_number(types, as_labels)
    if not first.is_temporal():
        return pl.String()
    unit = max((getattr(dtype, "time_unit", "ms") for dtype in types), key=_TIME_UNITS.index)
    if first == pl.Duration:
        return pl.Duration(unit)  # type: ignore[arg-type]
    zones = {getattr(dtype, "time_zone", None) for dtype in types}
    return pl.Datetime(unit, zones.pop() if len(zones) == 1 else "UTC")  # type: ignore[arg-type]


def common_order(orders: Sequence[Sequence[str]]) -> list[str]:
    """One order for the categories of several files, some of which may lack a few."""
    fullest_first = sorted(orders, key=len, reverse=True)
    labels = list(dict.fromkeys(chain.from_iterable(fullest_first)))
    return sorted(labels) if all(list(order) == sorted(order) for order in orders) else labels


def converted(
    name: str, column: pl.Series, dtype: pl.DataType, as_labels: bool, file: str
) -> pl.Series:
    """The column as `dtype`, or a refusal if that would change what a cell means."""
    if column.dtype == dtype and not (as_labels and dtype.is_float()):
        return column
    column = column.alias("")
    if column.dtype == pl.Null or not (dtype.is_numeric() or dtype.is_temporal()):
        return column.cast(pl.String).cast(dtype) if dtype == pl.Enum else column.cast(dtype)
    if not dtype.is_float():
        cast = column.cast(dtype, strict=False)
        unsafe = cast.cast(column.dtype, strict=False).ne_missing(column)
    elif as_labels:
        # A label is the number as it is written. It is in doubt if a narrow float holds another
        # (0.1 is 0.100000001), or if it is so large that its neighbours have the same float.
        cast = column.cast(pl.String).cast(dtype)
        unsafe = cast.abs() >= (2.0**24 if column.dtype == pl.Float32 else 2.0**53)
        if column.dtype.is_float():
            unsafe = (unsafe | (cast != column.cast(dtype))) & cast.is_finite()
    else:
        return column.cast(dtype)
    if unsafe.any():
        raise OlskitError(
            f"Column `{name}` is {column.dtype} in {file} and of another type elsewhere, and no "
            f"type holds both so that {column.filter(unsafe)[0]} is sure to stay the same. Save "
            "all the files with one type."
        )
    return cast


def _family(dtype: pl.DataType) -> object:
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    if dtype in (pl.Date, pl.Datetime):
        return "instant" if getattr(dtype, "time_zone", None) else "date"
    return "duration" if dtype == pl.Duration else dtype


def _common_number(types: Sequence[pl.DataType], as_labels: bool) -> pl.DataType:
    if all(dtype.is_unsigned_integer() and dtype != pl.UInt128 for dtype in types):
        return pl.UInt64()
    decimals = [dtype for dtype in types if isinstance(dtype, pl.Decimal)]
    if any(dtype.is_float() for dtype in types) or any(d.scale or not as_labels for d in decimals):
        return pl.Float64()
    long = any((dtype.precision or 38) > INT64_DIGITS for dtype in decimals)
    return pl.Decimal(38, 0) if long else pl.Int64()
