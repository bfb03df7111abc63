"""Products of tall matrices, arranged as BLAS does them fastest.

With AVX-512, OpenBLAS multiplies small operands where they lie. On columns that start at a cache
line that is twice as quick as repacking them, so tall products are cut into such pieces.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.blas import multiplies_unpacked

LINE = 8  # float64s in a cache line
SHORT = 1024  # with fewer rows, arranging them costs more than it saves
# Rows in a piece. A dozen columns of it fit the nearest cache, where 512 would crowd a few sets.
RUN = 520
# What OpenBLAS counts as small: m·n·k, and for aᵀb also m·n.
UNPACKED_WORK = 1_000_000
UNPACKED_RESULT = 1_200
UNLOCKED_RESULT = 600  # `@` keeps other threads waiting unless its result is this large
NARROW = 20  # up to this many columns, cutting a triangle into strips or panels saves nothing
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


def cross(a: Matrix, b: Matrix) -> Matrix:
    """aᵀb."""
    if a is b:
        return gram(a)
    (rows, height), width = a.shape, b.shape[1]
    cells = height * width
    if rows < SHORT or min(height, width) < 2 or cells > UNPACKED_RESULT:
        return a.T @ b
    longest = min(UNPACKED_WORK // cells // LINE * LINE, SHORT)
    step = min(longest, max(rows * cells // UNLOCKED_RESULT // LINE, 16) * LINE)
    rest = slice(rows - rows % step, None)
    return (runs(a, step) @ runs(b, step).mT).sum(axis=0) + a[rest].T @ b[rest]  # type: ignore[no-any-return]


def gram(rows: Matrix, root: Vector | None = None) -> Matrix:
    """rowsᵀ diag(root²) rows."""
    rows = rows if root is None else scale_rows(rows, root)
    size, width = rows.shape
    if size < SHORT or not by_strips(width):
        return rows.T @ rows
    upper, pieces = np.zeros((width, width)), runs(rows, RUN)
    for top, bottom in strips(width):
        terms = pieces[:, top:bottom] @ pieces[:, top:].mT
        # Runs are added in turn, as in `in_place.py`. `sum` would add a lone cell's in pairs.
        upper[top:bottom, top:] = terms.sum(axis=0) if top < width - 1 else terms.cumsum()[-1]
    return completed(upper, rows[size - size % RUN :])


def by_strips(width: int) -> bool:
    """Whether they beat BLAS's symmetric product, which repacks each column only once."""
    return 2 < width <= NARROW or (NARROW < width <= WIDE and multiplies_unpacked())


@lru_cache
def strips(width: int) -> tuple[tuple[int, int], ...]:
    """The top and bottom edges of strips that cover an upper triangle.

    NumPy would hand a square strip to BLAS's slow symmetric routine, so the last cell is apart.
    """
    tops = [*range(0, width - 2, STRIP if width > NARROW else width), width - 1, width]
    return tuple(pairwise(tops))


def completed(upper: Matrix, rest: Matrix) -> Matrix:
    """A cross-product from the upper triangle of its whole runs, and the rest of its rows."""
    return np.where(_above(len(upper)), upper, upper.T) + rest.T @ rest  # type: ignore[no-any-return]


@lru_cache
def _above(width: int) -> Mask:
    return np.triu(np.ones((width, width), bool))


def panels(matrix: Matrix) -> tuple[tuple[int, int, int], ...]:
    """The left and right edges of a matrix's panels, and the depth below which each is zero."""
    height, width = matrix.shape
    step = max(width, 1) if width <= NARROW else 2 * LINE if height <= WIDE else PANEL
    if width <= step:
        return ((0, width, height),)
    edges = pairwise([*range(0, width, step), width])
    return tuple((a, b, height - int(matrix[::-1, a:b].any(axis=1).argmax())) for a, b in edges)


def times(rows: Matrix, matrix: Matrix) -> Matrix:
    """rows @ matrix, with contiguous columns. Zeros below a wide matrix's diagonal are skipped."""
    count, narrow = len(rows), len(matrix) <= WIDE
    if matrix.ndim == 1:
        return times(rows, matrix[:, None])[:, 0] if narrow and count >= SHORT else rows @ matrix
    if count < SHORT and (narrow or matrix.shape[1] <= PANEL):
        return (matrix.T @ rows.T).T
    result = empty_columns(count, matrix.shape[1])
    done = count - count % RUN if narrow and matrix.size else 0
    for left, right, depth in panels(matrix):
        factor, out = np.ascontiguousarray(matrix[:depth, left:right].T), result[:, left:right]
        if done:
            np.matmul(factor, runs(rows[:, :depth], RUN), out=runs(out, RUN))
        else:
            np.matmul(factor, rows[:, :depth].T, out=out.T)
    if done:
        result[done:] = times(rows[done:], matrix)
    return result


def squares_and_last(rows: Matrix, matrix: Matrix) -> tuple[Vector, Vector]:
    """Of rows @ matrix: the sum of squares of all columns but the last, and the last."""
    product = times(rows, matrix)
    return np.einsum("ij,ij->i", product[:, :-1], product[:, :-1]), product[:, -1].copy()


def row_dots(a: Matrix, b: Matrix) -> Vector:
    """The diagonal of a bᵀ."""
    if a.size < SHORT:
        return np.vecdot(a, b)  # type: ignore[no-any-return]
    return np.einsum("ij,ij->i", a, b)  # type: ignore[no-any-return]
