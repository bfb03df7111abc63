"""Turn one column of any library into a NumPy array or into codes, copying only when needed."""

import sys
from typing import Any

import numpy as np

from olskit.data.chunk import Coded, Column
from olskit.errors import OlskitError

# Integers are their own codes while their range is at most this many times their count.
DIRECT_CODE_RANGE = 4


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` for the classes of a library that we never import ourselves."""
    library = sys.modules.get(module)  # which another thread may be halfway through importing
    return isinstance(value, tuple(getattr(library, name, ()) for name in classes))


def is_sparse(value: object) -> bool:
    return is_instance(value, "scipy.sparse", "sparray", "spmatrix")


def to_column(name: str, vector: Any, as_labels: bool = False) -> Column:
    """Numbers and times as an array, text as codes. With `as_labels`, anything as codes."""
    if isinstance(vector, Coded):
        return vector
    if type(vector) is np.ndarray:
        column = _from_numpy(name, vector, as_labels)
    elif is_instance(vector, "pandas", "Series", "Index", "Categorical") or is_instance(
        vector, "pandas.api.extensions", "ExtensionArray"
    ):
        column = _from_pandas(name, vector, as_labels)
    elif is_instance(vector, "polars", "Series"):
        column = _from_polars(name, vector, as_labels)
    elif is_instance(vector, "pyarrow", "Array", "ChunkedArray"):
        column = _from_arrow(name, vector, as_labels)
    elif isinstance(vector, np.ma.MaskedArray):
        cells = np.where(np.ma.getmaskarray(vector), None, vector.data)  # type: ignore[call-overload]
        column = _from_numpy(name, cells, as_labels)
    else:
        cells = np.asarray(vector, dtype=object if isinstance(vector, list | tuple) else None)
        column = _from_numpy(name, cells, as_labels)
    return encode(column) if as_labels and not isinstance(column, Coded) else column


def encode(values: Any) -> Coded:
    """Codes for an array of numbers or times."""
    kind = values.dtype.kind
    if kind == "b":
        return Coded(values.astype(np.int8), np.array([False, True]))
    absent = np.isnan(values) if kind in "fmM" else None
    if absent is not None and absent.any():
        present = encode(values[~absent])
        codes = np.full(len(values), -1)
        codes[~absent] = present.codes
        return Coded(codes, present.labels)
    if kind in "iuf" and len(values):
        low, high = values.min().item(), values.max().item()
        if high - low <= DIRECT_CODE_RANGE * len(values) and max(-low, high) < 2**53:
            whole = values.astype(np.int64, copy=False)
            if kind != "f" or (whole == values).all():
                labels = np.arange(int(low), int(high) + 1, dtype=float if kind == "f" else None)
                return Coded(whole - int(low) if low else whole, labels)
    labels, codes = np.unique(values, return_inverse=True)
    return Coded(codes, labels)


def _from_numpy(name: str, values: Any, as_labels: bool) -> Column:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise OlskitError(f"`{name}` must be one column of values, but has shape {values.shape}.")
    kind = values.dtype.kind
    if kind in "biufmM":
        return values  # type: ignore[no-any-return]
    if kind not in "OUST":
        raise OlskitError(f"Column `{name}` has type {values.dtype}, which cannot be modelled.")
    import polars as pl

    if kind in "US":
        return _from_polars(name, pl.Series(values.astype(str, copy=False)), as_labels)
    cells = values.tolist()
    try:
        series = pl.Series(cells)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        series = None
    if series is None or series.dtype == pl.Object:
        series = _mixed_cells(cells)
    return _from_polars(name, series, as_labels)


def _mixed_cells(cells: list[Any]) -> Any:
    """Python objects of several types: numbers if they all are, else text."""
    import polars as pl

    def absent(cell: Any) -> bool:
        if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
            return True
        return isinstance(cell, float | np.floating) and bool(np.isnan(cell))

    cells = [None if absent(cell) else cell for cell in cells]
    if all(cell is None or (np.ndim(cell) == 0 and hasattr(cell, "__float__")) for cell in cells):
        try:
            return pl.Series([None if c is None else float(c) for c in cells], dtype=pl.Float64)
        except (TypeError, ValueError, OverflowError):
            pass  # NumPy's own strings and complex numbers have a `__float__` that fails
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _from_pandas(name: str, series: Any, as_labels: bool) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(name, np.asarray(series.values if series.ndim else series), as_labels)
    pd = sys.modules["pandas"]
    array = getattr(series, "array", series)
    if isinstance(dtype, pd.CategoricalDtype):
        return Coded(array.codes, _label_array(name, array.categories), declared=True)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return np.asarray(array.tz_convert(None))
    if isinstance(dtype, pd.PeriodDtype):
        return np.asarray(array.to_timestamp())
    if isinstance(dtype, pd.ArrowDtype) or getattr(dtype, "storage", "") == "pyarrow":
        return _from_arrow(name, array.__arrow_array__(), as_labels)
    if dtype.kind in "biuf" and not as_labels:
        target = np.float32 if str(dtype) == "Float32" else np.float64
        return np.asarray(array.to_numpy(dtype=target, na_value=np.nan))
    try:
        codes, labels = pd.factorize(array)
    except TypeError as error:
        raise OlskitError(f"Column `{name}` holds values that cannot be modelled.") from error
    # Objects may be numbers: convert each distinct value, then spread them over the rows.
    distinct = _from_numpy(name, np.asarray(labels, dtype=object), as_labels)
    if as_labels and not isinstance(distinct, Coded):
        distinct = encode(distinct)
    if isinstance(distinct, Coded):
        return Coded(np.append(distinct.codes, -1)[codes], distinct.labels)
    gap = np.array("NaT", distinct.dtype) if distinct.dtype.kind in "mM" else np.nan
    return np.append(distinct, gap)[codes]  # type: ignore[no-any-return]


def _label_array(name: str, categories: Any) -> Any:
    if categories.dtype.kind in "biufM":
        return to_column(name, categories)
    return np.array([str(label) for label in categories], dtype=object)


def _from_arrow(name: str, array: Any, as_labels: bool) -> Column:
    import polars as pl

    pa = sys.modules["pyarrow"]
    if not pa.types.is_dictionary(array.type):
        return _from_polars(name, pl.Series(array), as_labels)
    if isinstance(array, pa.ChunkedArray):
        array = array.unify_dictionaries().combine_chunks()
    labels = _from_polars(name, pl.Series(array.dictionary), False)
    codes = array.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    if isinstance(labels, Coded):
        return Coded(codes, labels.labels[labels.codes], declared=True)
    return Coded(codes, labels, declared=True)


def _from_polars(name: str, series: Any, as_labels: bool) -> Column:
    import polars as pl

    dtype = series.dtype
    if dtype == pl.Float64 or dtype == pl.Float32:
        return series.to_numpy()  # type: ignore[no-any-return]
    series = series.alias("")  # polars would take a name such as `^a$` for a pattern
    if isinstance(dtype, pl.Enum):
        labels = np.array(dtype.categories.to_list(), dtype=object)
        return Coded(_physical_codes(series), labels, declared=True)
    if dtype == pl.String or dtype == pl.Categorical:
        return _encode_text(series.cast(pl.String))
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
            present = encode(series.drop_nulls().to_numpy())
            codes = np.full(len(series), -1)
            codes[series.is_not_null().to_numpy()] = present.codes
            return Coded(codes, present.labels)
    elif dtype in (pl.Date, pl.Datetime, pl.Duration):
        return series.to_numpy()  # type: ignore[no-any-return]
    elif not (dtype.is_numeric() or dtype == pl.Null):
        raise OlskitError(f"Column `{name}` has type {dtype}, which cannot be modelled.")
    return series.cast(pl.Float64).to_numpy()  # type: ignore[no-any-return]


def _encode_text(series: Any) -> Coded:
    import polars as pl

    categories = pl.Categories.random()
    coded = series.cast(pl.Categorical(categories))
    labels = np.array(categories.to_series().to_list(), dtype=object)
    return Coded(_physical_codes(coded), labels)


def _physical_codes(series: Any) -> Any:
    import polars as pl

    return series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
