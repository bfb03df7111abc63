"""Adding up rows by group: each a loop for numba, beside the NumPy call that stands in for it."""

import numpy as np

from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.compiled import Loop, read_only


def _add_rows(totals: Matrix, codes: Indices, columns: Matrix, scale: Vector) -> None:
    for row in range(len(codes)):
        group, factor = np.uint64(codes[row]), scale[row] if len(scale) else 1.0
        for j in range(len(columns)):
            totals[group, j] += columns[j, row] * factor


def _add_rows_numpy(totals: Matrix, codes: Indices, columns: Matrix, scale: Vector) -> None:
    flat, starts = totals.reshape(-1), codes * totals.shape[1]
    for j, column in enumerate(columns):
        np.add.at(flat[j:], starts, column * scale if len(scale) else column)


def _subtract_rows(columns: Matrix, table: Matrix, codes: Indices) -> None:
    for row in range(len(codes)):
        group = np.uint64(codes[row])
        for j in range(len(columns)):
            columns[j, row] -= table[group, j]


def _subtract_rows_numpy(columns: Matrix, table: Matrix, codes: Indices) -> None:
    columns -= table.take(codes, axis=0).T


def _sum_rows_numpy(zeros: Matrix, codes: Indices, columns: Matrix, _: Vector) -> None:
    """Unlike `add.at`, this lets other threads run."""
    for total, column in zip(zeros.T, columns, strict=True):
        total[:] = np.bincount(codes, column, len(total))


_SUM_ROWS = Loop(_add_rows, _sum_rows_numpy, saving=0.5)
_ADD_ROWS = Loop(_add_rows, _add_rows_numpy, saving=0.7)
_SUBTRACT_ROWS = Loop(_subtract_rows, _subtract_rows_numpy, saving=0.6)


def add_rows(totals: Matrix, codes: Indices, rows: Matrix, scale: Vector | None = None) -> None:
    """totals[codes[i]] += scale[i]·rows[i], in place."""
    scale = np.zeros(0) if scale is None else np.ascontiguousarray(scale)
    _ADD_ROWS(totals, _checked(codes, len(totals)), rows.T, read_only(scale))


def subtract_rows(rows: Matrix, table: Matrix, codes: Indices) -> None:
    """rows[i] −= table[codes[i]], in place."""
    _SUBTRACT_ROWS(rows.T, table, _checked(codes, len(table)))


def _checked(codes: Indices, count: int) -> Indices:
    """Compiled loops check no bounds, and a file that changes can bring labels with no code."""
    codes = np.ascontiguousarray(codes, np.intp)
    if len(codes) and codes.view(np.uintp).max() >= count:
        raise IndexError("a group that the fit did not see")
    return read_only(codes)


def group_sums(codes: Indices, rows: Matrix | Vector, count: int) -> Matrix:
    """The sum of the rows in each of `count` groups."""
    if rows.ndim == 1:
        return np.bincount(codes, rows, count)
    totals = np.zeros((count, rows.shape[1]))
    _SUM_ROWS(totals, _checked(codes, count), rows.T, read_only(np.zeros(0)))
    return totals
