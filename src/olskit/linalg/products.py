"""Products of tall matrices, arranged as BLAS does them fastest.

OpenBLAS multiplies small operands where they lie, without repacking them. On columns that start at
a cache line that is twice as quick as its usual way, so tall products are cut into such pieces.
"""

import numpy as np

from olskit.linalg.arrays import Indices, Matrix, Vector

LINE = 8  # float64s in a cache line
SHORT = 1024  # with fewer rows, arranging them costs more than it saves
# What OpenBLAS counts as small: m·n·k, and for aᵀb also m·n.
UNPACKED_WORK = 1_000_000
UNPACKED_RESULT = 1_200
UNLOCKED_RESULT = 600  # `@` keeps other threads waiting unless its result is this large
NARROW = 20  # up to this many columns, cutting a symmetric product into strips saves nothing
STRIP = 12
WIDE = 64  # beyond this many, repacking repays itself
PANEL = 128


def empty_columns(rows: int, width: int) -> Matrix:
    """An empty matrix, each of whose columns is contiguous and starts at a cache line."""
    if rows < SHORT:
        return np.empty((width, rows)).T
    length = rows + -rows % LINE
    cells = np.empty(width * length + LINE)
    start = -cells.__array_interface__["data"][0] // 8 % LINE
    return cells[start : start + width * length].reshape(width, length)[:, :rows].T


def scale_rows(rows: Matrix, factor: Vector) -> Matrix:
    """diag(factor) · rows."""
    result = empty_columns(*rows.shape)
    np.multiply(rows.T, factor, out=result.T)
    return result


def take_rows(rows: Matrix, chosen: Indices) -> Matrix:
    if len(chosen) < SHORT:
        return rows.T[:, chosen].copy().T
    result = empty_columns(len(chosen), rows.shape[1])
    for column, out in zip(rows.T, result.T, strict=True):
        column.take(chosen, out=out, mode="wrap")  # the default mode copies twice
    return result


def runs(rows: Matrix, step: int) -> Matrix:
    """Run × column × row, for as many whole runs as there are."""
    count = len(rows) // step
    return rows[: count * step].T.reshape(rows.shape[1], count, step).swapaxes(0, 1)


def _run_length(cells: int) -> int:
    return min(UNPACKED_WORK // cells // LINE * LINE, SHORT)


def cross(a: Matrix, b: Matrix) -> Matrix:
    """aᵀb."""
    (rows, height), width = a.shape, b.shape[1]
    cells = (STRIP if a is b and width <= WIDE else height) * width
    if rows < SHORT or min(height, width) < 2 or cells > UNPACKED_RESULT:
        return a.T @ b
    if a is not b:
        step = min(_run_length(cells), max(rows * cells // UNLOCKED_RESULT // LINE, 16) * LINE)
        rest = slice(rows - rows % step, None)
        return (runs(a, step) @ runs(b, step).mT).sum(axis=0) + a[rest].T @ b[rest]  # type: ignore[no-any-return]
    # Strips of the upper triangle. NumPy would hand a square one to the slow symmetric routine,
    # so the last column is left out of them.
    result, strip = np.empty((width, width)), STRIP if width > NARROW else width
    for at in range(0, width - 1, strip):
        own = slice(at, min(at + strip, width - 1))
        result[own, at:] = product = cross(a[:, own], a[:, at:])
        result[own.stop :, own] = product[:, own.stop - at :].T
    result[-1, -1] = np.dot(a[:, -1], a[:, -1])
    return result


def times(rows: Matrix, matrix: Matrix) -> Matrix:
    """rows @ matrix, with contiguous columns. Zeros below a wide matrix's diagonal are skipped."""
    if matrix.ndim == 1:
        return rows @ matrix
    count, width = len(rows), matrix.shape[1]
    if count < SHORT and width <= PANEL:
        return (matrix.T @ rows.T).T
    result = empty_columns(count, width)
    narrow = len(matrix) <= WIDE
    strip = max(width, 1) if width <= NARROW else 2 * LINE if narrow else PANEL
    for at in range(0, width, strip):
        panel, out = matrix[:, at : at + strip], result[:, at : at + strip]
        depth = len(panel) - int(panel[::-1].any(axis=1).argmax()) if width > strip else None
        left, right, done = np.ascontiguousarray(panel[:depth].T), rows[:, :depth], 0
        if narrow and left.size:
            step = _run_length(left.size)
            np.matmul(left, runs(right, step), out=runs(out, step))
            done = count - count % step
        np.matmul(left, right[done:].T, out=out[done:].T)
    return result


def row_dots(a: Matrix, b: Matrix) -> Vector:
    """The diagonal of a bᵀ."""
    if a.size < SHORT:
        return np.vecdot(a, b)  # type: ignore[no-any-return]
    return np.einsum("ij,ij->i", a, b)  # type: ignore[no-any-return]
