"""Products of matrices that have thousands of columns, a tile at a time.

A factor of many levels makes such matrices, and most are triangular or nearly diagonal, so a tile
skips what is zero. Ctrl-C is heard between tiles, which it is not inside one long call to BLAS.
"""

from itertools import combinations_with_replacement
from itertools import product as pairs

import numpy as np

from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.products import row_dots
from olskit.linalg.threads import parallel_map

TILE = 320  # smaller ones slow BLAS, and larger ones skip less


def product(left: Matrix, right: Matrix, symmetric: bool = False) -> Matrix:
    """left @ right. If that is known to be `symmetric`, one triangle is copied from the other."""
    if min(*left.shape, right.shape[1]) <= 2 * TILE:
        return left @ right
    result = np.zeros((len(left), right.shape[1]))
    across, down = _strips(left), _strips(right.T)

    def fill(tile: tuple[tuple[slice, Mask], ...]) -> None:
        (rows, in_left), (columns, in_right) = tile
        if (shared := in_left & in_right).any():
            at = _places(shared)
            np.matmul(left[rows, at], right[at, columns], out=result[rows, columns])
        if symmetric and rows != columns:
            result[columns, rows] = result[rows, columns].T

    if symmetric:
        upper = combinations_with_replacement(range(len(across)), 2)
        parallel_map(fill, [(across[i], down[j]) for i, j in upper])
    else:
        parallel_map(fill, list(pairs(across, down)))
    return result


def sandwich(rows: Matrix, middle: Matrix) -> Matrix:
    """rows · middle · rowsᵀ, for a symmetric `middle`. The result is symmetric to the last bit."""
    result = product(product(rows, middle), rows.T, symmetric=True)
    step = TILE if min(rows.shape) > 2 * TILE else max(len(rows), 1)
    for at in range(0, len(rows), step):
        tile = result[at : at + step, at : at + step]
        tile += tile.T
        tile /= 2
    return result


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


def _strips(matrix: Matrix) -> list[tuple[slice, Mask]]:
    """Runs of rows, each with the columns in which it is not all zero."""
    runs = [slice(at, at + TILE) for at in range(0, len(matrix), TILE)]
    return parallel_map(lambda run: (run, (matrix[run] != 0).any(axis=0)), runs)


def _places(marked: Mask) -> slice | Indices:
    """A slice that covers them, which needs no copy, unless that would be mostly waste."""
    at = np.flatnonzero(marked)
    return slice(at[0], at[-1] + 1) if at[-1] - at[0] < 2 * len(at) else at
