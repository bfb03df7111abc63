"""The door for `(X, y)`: it becomes a formula and a table, and so do new rows for such a fit.

The formula is `<y> ~ .`, or `<y> ~ <X>` where X is a matrix that travels as one wide column.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import Request
from olskit.data.memory.columns import is_instance, is_sparse
from olskit.data.memory.tables import MATRIX, MemoryTable, matrix_table
from olskit.data.opening import open_matrix, open_table
from olskit.data.source import Table
from olskit.design.design import Design
from olskit.design.evaluate import as_numbers
from olskit.design.kinds import Kinds, conform
from olskit.errors import OlskitError, unknown_name
from olskit.formula.terms import RESPONSE, Formula, parse

ARRAY_OPTIONS: dict[str, Any] = {"intercept": True, "names": None}
#: The columns of the table that hold X and y.
ARRAY_COLUMNS = (RESPONSE, MATRIX)


@dataclass(frozen=True, eq=False)
class Arrays:
    x: Any
    y: Any
    intercept: bool = True
    names: Sequence[str] | None = None

    def open(self, by_column: bool) -> tuple[str, Table, tuple[str, ...] | None]:
        """The formula, the table, and the names of X's columns if it travels whole."""
        if isinstance(self.y, str) and "~" in self.y:
            raise OlskitError('The formula comes first, as in ols("y ~ x", data).')
        table, names = _open_x(as_frame(self.x), self.names, by_column)
        terms = ("." if names is None else f"`{MATRIX}`") + ("" if self.intercept else " - 1")
        return f"`{RESPONSE}` ~ {terms}", table.vector(RESPONSE, self.y), names


def _open_x(x: Any, names: Sequence[str] | None, by_column: bool) -> tuple[Table, Any]:
    """The table, and the names of X's columns if it travels whole."""
    whole = is_matrix(x) or (hasattr(x, "__array__") and not hasattr(x, "columns"))
    table = open_matrix(x) if whole else open_table(x)
    matrix = table.fetch(MATRIX) if whole and isinstance(table, MemoryTable) else x
    count = matrix.shape[1] if whole else len(table.names)
    most = limits.SPARSE_COLUMNS if is_sparse(x) and not by_column else limits.WIDE_COLUMNS
    if count > most:
        raise OlskitError(f"X has {count:,} columns, above the limit of {most:,}.")
    chosen = None if names is None else [str(name) for name in names]
    if chosen is not None and (isinstance(names, str) or len(chosen) != count):
        raise OlskitError(f"X has {count} columns, so names= must be a list of {count} names.")
    if whole:
        own = tuple(chosen) if chosen else _usual_names(count)
        return (columns_of(matrix, own), None) if by_column else (table, own)
    if chosen is not None:
        if not isinstance(table, MemoryTable):
            raise OlskitError("names= is for arrays and frames in memory. Rename the columns.")
        fetch, originals = table.fetch, dict(zip(chosen, table.names, strict=True))
        table = replace(table, names=chosen, fetch=lambda name: fetch(originals[name]))
    return table, None


def named_table(design: Design, table: Table) -> MemoryTable:
    """X and y as one table, so that a formula can name their columns."""
    if not isinstance(table, MemoryTable):
        raise OlskitError("To change the terms of a distributed (X, y) fit, fit it by a formula.")
    names, response, y = design.matrix_names, design.response_name, table.extras[RESPONSE]
    columns = table if names is None else columns_of(table.fetch(MATRIX), names)
    return replace(
        table,
        names=[*columns.names, response],
        fetch=lambda name: y if name == response else columns.fetch(name),
        extras={},
    )


def open_new_arrays(design: Design, x: Any, wanted: Sequence[str], y: Any) -> Table:
    """New rows, matched to X's columns by name, or by position if they have no names."""
    names = design.matrix_names or design.formula.dot
    if is_matrix(x):
        table = _by_position(design, x, names)
    elif design.matrix_names is None:
        table = open_table(x, [name for name in wanted if name != RESPONSE])
    else:
        table = _stacked(open_table(x, names), names)
    if RESPONSE not in wanted:
        return table
    if y is None:
        raise OlskitError("This model was fitted to (X, y), so pass the new y too.")
    return table.vector(RESPONSE, y)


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


def columns_of(matrix: Any, names: Sequence[str]) -> MemoryTable:
    """A matrix as a table of named columns."""
    place = {name: at for at, name in enumerate(names)}
    if is_sparse(matrix):
        by_column = matrix.tocsc()
        return MemoryTable(names, lambda name: by_column[:, [place[name]]].toarray()[:, 0])
    return MemoryTable(names, lambda name: matrix[:, place[name]])


@lru_cache(maxsize=1)
def _usual_names(count: int) -> tuple[str, ...]:
    return tuple(default_names(count))


def default_names(count: int) -> list[str]:
    return [f"x{j + 1}" for j in range(count)]


def named_formula(design: Design) -> Formula:
    """The formula, over the columns of `named_table` if it was made for `(X, y)`."""
    return parse(design.formula_text) if design.formula.from_arrays else design.formula
