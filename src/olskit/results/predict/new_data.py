"""New rows for a fit: matched to its columns by name, or by position if they have no names."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from olskit.data.chunk import Request
from olskit.data.memory.columns import is_instance, is_sparse
from olskit.data.memory.tables import MATRIX, MemoryTable, matrix_table
from olskit.data.opening import open_matrix, open_table
from olskit.data.source import Table
from olskit.design.design import Design
from olskit.design.evaluate import as_numbers
from olskit.design.kinds import Kinds, conform
from olskit.errors import OlskitError, unknown_name

RESPONSE = "<y>"


def is_matrix(data: Any) -> bool:
    """Whether `data` is bare numbers, with no names for its columns."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is None
    if isinstance(data, list | tuple):
        return not data or not isinstance(data[0], str | Mapping | os.PathLike)
    return is_sparse(data) or is_instance(data, "dask.array", "Array") or isinstance(data, range)


def as_frame(data: Any) -> Any:
    """A lone Series is a frame of one column."""
    if is_instance(data, "pandas", "Series"):
        return data.to_frame("x1" if data.name is None else data.name)
    return data.to_frame(data.name or "x1") if is_instance(data, "polars", "Series") else data


def _as_row(data: Any, columns: Sequence[str]) -> Any:
    """A pandas Series that is indexed by the model's columns, as `frame.iloc[0]` is, is one row."""
    if not is_instance(data, "pandas", "Series") or str(data.name) in columns:
        return data
    if data.index.dtype.kind != "O" or not data.index.isin(columns).any():
        return data
    return data.to_frame().T.infer_objects()


def open_new(design: Design, data: Any, wanted: Sequence[str], y: Any = None) -> Table:
    from_matrix = design.formula.response.value == RESPONSE
    names = design.matrix_names or design.formula.dot
    data = as_frame(_as_row(data, design.matrix_names or wanted))
    if isinstance(data, Mapping):  # one row may be given as plain numbers
        data = {
            k: [v] if (np.ndim(v) == 0 and not hasattr(v, "__array__")) or np.isscalar(v) else v
            for k, v in data.items()
        }
    if is_matrix(data):
        if not from_matrix:
            raise OlskitError("This model finds its columns by name. Pass a frame or a dict.")
        table = _by_position(design, data, names)
    elif design.matrix_names is None:
        table = open_table(data, [name for name in wanted if name != RESPONSE])
    else:
        table = _stacked(open_table(data, names), names)
    if RESPONSE in wanted:
        if y is None:
            raise OlskitError("This model was fitted to (X, y), so pass the new y too.")
        return table.vector(RESPONSE, y)
    if y is not None:
        raise OlskitError(f"The response `{design.layout.names[-1]}` is read from the new data.")
    return table


def _by_position(design: Design, data: Any, names: Sequence[str]) -> Table:
    if (
        isinstance(data, list | tuple | np.ndarray)
        and len(names) > 1
        and len(data)
        and np.ndim(data[0]) == 0
    ):
        data = [data]
    table = open_matrix(data)
    matrix = table.fetch(MATRIX) if isinstance(table, MemoryTable) else data
    if matrix.shape[1] != len(names):
        raise OlskitError(f"X has {matrix.shape[1]} columns, but the fit had {len(names)}.")
    return table if design.matrix_names is not None else columns_of(matrix, names)


def columns_of(matrix: Any, names: Sequence[str]) -> MemoryTable:
    """A matrix as a table of named columns."""
    place = {name: at for at, name in enumerate(names)}
    if is_sparse(matrix):
        by_column = matrix.tocsc()
        return MemoryTable(names, lambda name: by_column[:, [place[name]]].toarray()[:, 0])
    return MemoryTable(names, lambda name: matrix[:, place[name]])


def _stacked(table: Table, names: Sequence[str]) -> Table:
    if not set(names) <= set(table.names):
        unnamed = list(names) == default_names(len(names))
        if not unnamed or len(table.names) != len(names):
            raise unknown_name(
                "column", next(n for n in names if n not in table.names), table.names
            )
        names = table.names
    numbers = Kinds({}, {}, {}, ())  # all that a matrix holds
    chunks = [conform(numbers, None, c) for c in table.read(Request(tuple(names))).chunks()]
    parts = [np.column_stack([as_numbers(n, chunk.values[n]) for n in names]) for chunk in chunks]
    matrix = np.vstack([np.zeros((0, len(names))), *parts])
    return replace(matrix_table(matrix), index=getattr(table, "index", None))


def default_names(count: int) -> list[str]:
    return [f"x{j + 1}" for j in range(count)]
