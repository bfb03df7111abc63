"""Products of matrices that have thousands of columns, a tile at a time.

A factor of many levels makes such matrices, and most are triangular or nearly diagonal, so a tile
skips what is zero. Ctrl-C is heard between tiles, which it is not inside one long call to BLAS.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.products import row_dots
from olskit.linalg.threads import parallel_map

TILE = 320  # smaller ones slow BLAS, and larger ones skip less


def product(left: Matrix, right: Matrix, symmetric: bool = False) -> Matrix:
    """left @ right. If that is known to be `symmetric`, one triangle is copied from the other."""
    if min(*left.shape, *right.shape) <= 2 * TILE:
        return left @ right
    return _by_tiles(lambda rows: left[rows], len(left), right, symmetric)


def sandwich(rows: Matrix, middle: Matrix) -> Matrix:
    """rows · middle · rowsᵀ, for a symmetric `middle`. The result is symmetric to the last bit."""
    if min(rows.shape) <= 2 * TILE:
        result: Matrix = rows @ middle @ rows.T
        return (result + result.T) / 2  # type: ignore[no-any-return]
    down = _strips(middle.T)

    def left(run: slice) -> Matrix:
        strip = np.zeros(rows[run].shape)
        _fill(strip, rows[run], middle, down)
        return strip

    return _by_tiles(left, len(rows), rows.T, symmetric=True)


def _by_tiles(
    left: Callable[[slice], Matrix], height: int, right: Matrix, symmetric: bool
) -> Matrix:
    """`left` gives a run of the left factor's rows, so that it need never be held whole."""
    result, down = np.zeros((height, right.shape[1])), _strips(right.T)

    def fill(rows: slice) -> None:
        _fill(result[rows], left(rows), right, down[rows.start // TILE * symmetric :])
        if symmetric:
            result[rows, rows] = (result[rows, rows] + result[rows, rows].T) / 2
            result[rows.stop :, rows] = result[rows, rows.stop :].T

    parallel_map(fill, _runs(height))
    return result


def _fill(out: Matrix, left: Matrix, right: Matrix, down: list[tuple[slice, Mask]]) -> None:
    in_left = (left != 0).any(axis=0)
    for columns, in_right in down:
        if (shared := in_left & in_right).any():
            at = _places(shared)
            np.matmul(left[:, at], right[at, columns], out=out[:, columns])


def quadratic_forms(rows: Matrix, middle: Matrix) -> Vector:
    """The diagonal of rows · middle · rowsᵀ, for a symmetric `middle`."""
    if min(rows.shape) <= 2 * TILE:
        return row_dots(rows @ middle, rows)

    def of(strip: tuple[slice, Mask]) -> Vector:
        own, first = rows[strip[0]], int(strip[1].argmax())
        total = np.zeros(len(own))
        for at in range(first, len(middle), TILE):
            earlier, here = slice(first, at), slice(at, at + TILE)
            reach = (
                2 * (own[:, earlier] @ middle[earlier, here]) + own[:, here] @ middle[here, here]
            )
            total += row_dots(reach, own[:, here])
        return total

    return np.concatenate(parallel_map(of, _strips(rows)))


def cholesky(matrix: Matrix, overwrite: bool = False) -> tuple[Matrix, bool]:
    """The upper triangle R with RᵀR = matrix, and whether that is not positive definite.

    Only the upper triangle is read. To `overwrite` it, the tiles below it must hold zeros.
    """
    if len(matrix) <= 2 * TILE:
        root, failed = lapack.dpotrf(matrix)
        return root, bool(failed)
    root, runs = matrix if overwrite else np.zeros(matrix.shape, order="F"), _runs(len(matrix))
    # Zeros at the top of a column stay zeros, as they do in a band or between clusters.
    top = {
        run.start: next((r.start for r in runs[:at] if matrix[r, run].any()), run.start)
        for at, run in enumerate(runs)
    }

    def left_over(rows: slice, columns: slice) -> Matrix:
        above = slice(max(top[rows.start], top[columns.start]), rows.start)
        return matrix[rows, columns] - root[above, rows].T @ root[above, columns]

    def fill(rows: slice, columns: slice) -> None:
        root[rows, columns] = blas.dtrsm(1, root[rows, rows], left_over(rows, columns), trans_a=1)

    for done, rows in enumerate(runs, 1):
        root[rows, rows], failed = lapack.dpotrf(left_over(rows, rows))
        if failed:
            return root, True
        parallel_map(partial(fill, rows), [r for r in runs[done:] if top[r.start] <= rows.start])
    return root, False


def _runs(count: int) -> list[slice]:
    return [slice(at, at + TILE) for at in range(0, count, TILE)]


def _strips(matrix: Matrix) -> list[tuple[slice, Mask]]:
    """Runs of rows, each with the columns in which it is not all zero."""
    return parallel_map(lambda run: (run, (matrix[run] != 0).any(axis=0)), _runs(len(matrix)))


def _places(marked: Mask) -> slice | Indices:
    """A slice that covers them, which needs no copy, unless that would be mostly waste."""
    at = np.flatnonzero(marked)
    return slice(at[0], at[-1] + 1) if at[-1] - at[0] < 2 * len(at) else at
