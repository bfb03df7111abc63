"""Turn one column of any library into a NumPy array or into codes, copying only when needed.

Nothing here uses polars' thread pool, which does not survive a fork.
"""

import json
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from olskit.data.chunk import Coded, Column, Counted
from olskit.data.memory.coding import encode, spread, with_gaps
from olskit.data.memory.objects import from_cells, from_distinct, unusable_error
from olskit.data.memory.stray import may_be_amounts, refuse_stray
from olskit.data.streams.forking import check_polars_can_run
from olskit.data.time import dates
from olskit.data.time.periods import NO_PERIOD, period_starts
from olskit.data.time.zones import Zoned, in_zone, microseconds, zone_name
from olskit.errors import OlskitError, public_name

# Text is taken for dates only if one of its first few distinct cells is a date.
DATE_PROBES = 8
MANY_ROWS = 10_000  # with fewer, a further call to polars costs more than it can save


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` for the classes of a library that we never import ourselves."""
    return type(value) is not np.ndarray and isinstance(value, _classes(module, classes))


def _classes(module: str, names: Sequence[str]) -> tuple[Any, ...]:
    library = sys.modules.get(module)  # which another thread may be halfway through importing
    return tuple([getattr(library, name, ()) for name in names]) if library else ()


def is_sparse(value: object) -> bool:
    return is_instance(value, "scipy.sparse", "sparray", "spmatrix")


def to_column(name: str, vector: Any, as_labels: bool = False) -> Column:
    """Numbers and times (ISO text too) as an array, text as codes. `as_labels` codes anything."""
    if isinstance(vector, Coded):
        return vector
    kind: type = type(vector)
    column = _converter(kind)(name, vector, as_labels)
    if not isinstance(column, Coded):
        return encode(column) if as_labels else column
    if as_labels or column.declared or column.labels.dtype.kind != "O":
        return column
    categorical = is_instance(getattr(vector, "dtype", None), "polars", "Categorical")
    return column if categorical else _dates_if_iso(name, column)


def numbers_if_amounts(
    name: str, vector: Any, column: Column, note: Callable[[str], None]
) -> Column:
    """For the whole of a `column` made from `vector`: text such as `$1,200` is numbers."""
    if not isinstance(column, Coded) or not may_be_amounts(column):
        return column
    if is_instance(getattr(vector, "dtype", None), "polars", "Categorical"):
        return column
    from olskit.data.text.held import read_amounts

    check_polars_can_run("A column of amounts held as text")
    return read_amounts(public_name(name), column, note)


def _dates_if_iso(name: str, text: Coded) -> Column:
    """Text that is mostly ISO dates is dates, as it is in a CSV file. Blank cells are missing."""
    if not any(dates.ISO_DATE.match(cell.strip()) for cell in text.labels[:DATE_PROBES]):
        return text
    read = dates.read_dates(text.labels.tolist(), dates.ISO_DATE)
    stray = np.isnat(read)
    counts = np.bincount(text.codes + 1, minlength=len(stray) + 1)[1:]
    dated = counts[~stray].sum()
    stray[stray] = [bool(cell.strip()) for cell in text.labels[stray]]
    if stray.any():
        cell, cells = text.labels[stray][0], dated + counts[stray].sum()
        refuse_stray(public_name(name), "dates", dated, cells, cell, "one of its rows")
        return text
    return spread(read, text.codes)


@lru_cache
def _converter(kind: type) -> Callable[[str, Any, bool], Column]:
    if kind is np.ndarray or issubclass(kind, Zoned | Counted):
        return _from_numpy
    for converter, module, *classes in (
        (_from_pandas, "pandas", "Series", "Index", "Categorical"),
        (_from_pandas, "pandas.api.extensions", "ExtensionArray"),
        (_from_polars, "polars", "Series"),
        (_from_arrow, "pyarrow", "Array", "ChunkedArray"),
    ):
        if issubclass(kind, _classes(module, classes)):
            return converter
    return _from_sequence


def _from_sequence(name: str, vector: Any, as_labels: bool) -> Column:
    if isinstance(vector, np.ma.MaskedArray):
        cells = np.where(np.ma.getmaskarray(vector), None, vector.data)  # type: ignore[call-overload]
    else:
        cells = np.asarray(vector, dtype=object if isinstance(vector, list | tuple) else None)
    return _from_numpy(name, cells, as_labels)


def _from_numpy(name: str, values: Any, as_labels: bool) -> Column:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise OlskitError(
            f"`{public_name(name)}` must be one column of values, but has shape {values.shape}."
        )
    kind = values.dtype.kind
    if kind in "biufmM":
        return values  # type: ignore[no-any-return]
    if kind not in "OUST":
        raise unusable_error(name, f"values of type {values.dtype}")
    return from_cells(name, (values.astype(str) if kind == "S" else values).tolist(), as_labels)


def _from_pandas(name: str, series: Any, as_labels: bool) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(name, np.asarray(getattr(series, "values", series)), as_labels)
    pd = sys.modules["pandas"]
    array = getattr(series, "array", series)
    if isinstance(dtype, pd.CategoricalDtype):
        return Coded(array.codes.copy(), _label_array(name, array.categories), declared=True)
    if isinstance(dtype, pd.DatetimeTZDtype):
        instants, zone = np.asarray(array.tz_convert(None)), zone_name(dtype.tz)
        offsets = None if zone else microseconds(np.asarray(array.tz_localize(None)) - instants)
        return in_zone(instants, zone, offsets)  # type: ignore[no-any-return]
    if isinstance(dtype, pd.PeriodDtype):
        return period_starts(array.asi8, array.freqstr)
    if isinstance(dtype, pd.ArrowDtype) or getattr(dtype, "storage", "") == "pyarrow":
        return _from_arrow(name, array.__arrow_array__(), as_labels)
    if dtype.kind in "biuf" and not as_labels:
        target = np.float32 if str(dtype) == "Float32" else np.float64
        return np.asarray(array.to_numpy(dtype=target, na_value=np.nan))
    try:
        codes, labels = pd.factorize(np.asarray(array) if dtype.kind == "O" else array)
    except TypeError as error:
        raise unusable_error(name, "lists or other containers") from error
    return spread(from_distinct(name, labels.tolist(), as_labels), codes)


def _label_array(name: str, categories: Any) -> Any:
    if categories.dtype.kind in "biufM":
        return to_column(name, categories)
    return np.array([str(label) for label in categories], dtype=object)


def _from_arrow(name: str, array: Any, as_labels: bool) -> Column:
    pa = sys.modules["pyarrow"]
    if array.type in (pa.float64(), pa.float32()):
        return np.asarray(array.to_numpy(zero_copy_only=False))
    if pa.types.is_timestamp(array.type):
        instants = array.cast(pa.timestamp(array.type.unit)).to_numpy(zero_copy_only=False)
        return in_zone(instants, array.type.tz)  # type: ignore[no-any-return]
    if getattr(array.type, "extension_name", "") == "pandas.period":
        ordinals = array.cast(pa.int64()).fill_null(NO_PERIOD).to_numpy()
        return period_starts(ordinals, json.loads(array.type.__arrow_ext_serialize__())["freq"])
    if pa.types.is_run_end_encoded(array.type):
        from pyarrow import compute

        return _from_arrow(name, compute.run_end_decode(array), as_labels)
    if pa.types.is_decimal256(array.type):  # which polars does not have
        return from_cells(name, array.to_pylist(), as_labels)
    if pa.types.is_nested(array.type):
        raise unusable_error(name, f"values of type {array.type}")
    declared = pa.types.is_dictionary(array.type)
    if not declared and array.type not in (pa.string(), pa.large_string()):
        if pa.types.is_integer(array.type) and not array.null_count:
            return np.asarray(array.to_numpy())
        import polars as pl

        return _from_polars(name, pl.Series(array), as_labels)
    array = array if declared else array.dictionary_encode()
    if isinstance(array, pa.ChunkedArray):
        # This also unifies the dictionaries. Older pyarrow cannot combine no chunks at all.
        array = array.combine_chunks() if array.num_chunks else pa.nulls(0, array.type)
    indices = array.indices.cast(pa.int32())
    codes = (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
    if not declared:
        return Coded(codes, array.dictionary.to_numpy(zero_copy_only=False))
    labels: Any = _from_arrow(name, array.dictionary, False)
    if not isinstance(labels, Coded):
        return Coded(codes, labels, declared=True)
    return Coded(np.append(labels.codes, -1).take(codes), labels.labels, declared=True)


def _from_polars(name: str, series: Any, as_labels: bool) -> Column:
    import polars as pl

    dtype = series.dtype
    if isinstance(dtype, (pl.Float64, pl.Float32)):
        return _with_nan_for_nulls(series)
    series = series.alias("")  # polars would take a name such as `^a$` for a pattern
    if hasattr(dtype, "ext_name") and dtype.ext_name() == "pandas.period":
        ordinals = series.ext.storage().fill_null(NO_PERIOD).to_numpy()
        return period_starts(ordinals, json.loads(dtype.ext_metadata())["freq"])
    if isinstance(dtype, pl.Enum):
        return Coded(
            physical_codes(series), np.array(dtype.categories.to_list(), object), declared=True
        )
    if dtype == pl.String:
        categories = pl.Categories.random()
        coded = series.cast(pl.Categorical(categories))  # the categories last only as long as this
        return Coded(physical_codes(coded), np.array(categories.to_series().to_list(), object))
    if isinstance(dtype, pl.Categorical):
        return _from_categorical(series)
    if as_labels and isinstance(dtype, pl.Decimal) and dtype.scale == 0:  # a database's IDs
        fits = (dtype.precision or 38) <= 18
        return _from_polars(name, series.cast(pl.Int64 if fits else pl.String), as_labels)
    if dtype.is_integer() or dtype == pl.Boolean:
        if dtype in (pl.Int128, pl.UInt128):
            series = series.cast(pl.String if as_labels else pl.Float64)
            return _from_polars(name, series, as_labels)
        if not series.null_count():
            return series.to_numpy()  # type: ignore[no-any-return]
        if as_labels:  # through floats, long IDs would be rounded into one another
            present = series.is_not_null()
            return with_gaps(encode(series.filter(present).to_numpy()), present.to_numpy())
    elif dtype in (pl.Date, pl.Datetime, pl.Duration):
        return in_zone(series.to_numpy(), getattr(dtype, "time_zone", None))  # type: ignore[no-any-return]
    elif isinstance(dtype, pl.Struct) and series.struct.fields == [dates.INSTANT, dates.OFFSET]:
        return dates.dated(*(field.to_numpy() for field in series.struct.unnest()))  # type: ignore[no-any-return]
    elif dtype == pl.Object:
        return from_cells(name, series.to_list(), as_labels)
    elif not (dtype.is_numeric() or dtype == pl.Null):
        raise unusable_error(name, f"values of type {dtype}")
    return _with_nan_for_nulls(series.cast(pl.Float64))


def _with_nan_for_nulls(floats: Any) -> Column:
    """`to_numpy` would fill them a row at a time, ten times as slowly."""
    if floats.null_count() and len(floats) >= MANY_ROWS:
        floats = floats.zip_with(floats.is_not_null(), type(floats)([np.nan], dtype=floats.dtype))
    return floats.to_numpy()  # type: ignore[no-any-return]


def _from_categorical(series: Any) -> Coded:
    """polars numbers categories across the whole process, in an order that threads decide."""
    codes, known = physical_codes(series), series.dtype.categories
    used = np.flatnonzero(np.bincount(codes + 1)[1:])
    labels = np.array([known[code] for code in used.tolist()], object)
    order = np.argsort(labels)
    ranks = np.full(used.max(initial=0) + 2, -1)
    ranks[used[order]] = np.arange(len(used))
    return Coded(ranks.take(codes), labels[order])


def physical_codes(series: Any) -> Any:
    codes = series.to_physical().to_numpy()  # as floats, if there are nulls
    if codes.dtype.kind == "f":
        return np.fmax(codes, -1).astype(np.int32)
    return codes.view(np.int32) if codes.dtype == np.uint32 else codes.astype(np.int32)
