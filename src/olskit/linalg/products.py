"""Products of tall matrices, arranged as BLAS does them fastest."""

import numpy as np

from olskit.linalg.arrays import Matrix, Vector

# OpenBLAS multiplies without first repacking its operands when m·n·k is at most this.
UNPACKED_WORK = 1_000_000
# Up to this many columns, that beats the half of the work that a symmetric product saves.
NARROW = 20
PANEL = 128


def cross(a: Matrix, b: Matrix) -> Matrix:
    """aᵀb."""
    rows, width = a.shape
    if rows < 1024 or max(width, b.shape[1]) > NARROW or min(width, b.shape[1]) < 2:
        return a.T @ b
    if a is b:  # NumPy would notice the symmetry, so leave out a column and add it back
        result = np.empty((width, width))
        result[1:] = cross(a[:, 1:], a)
        result[0, 1:] = result[1:, 0]
        result[0, 0] = a[:, 0] @ a[:, 0]
        return result
    runs = -(-rows * width * b.shape[1] // UNPACKED_WORK)
    step = -(-rows // runs)
    result = a[:step].T @ b[:step]
    for at in range(step, rows, step):
        result += a[at : at + step].T @ b[at : at + step]
    return result


def times(rows: Matrix, matrix: Matrix) -> Matrix:
    """rows @ matrix, with contiguous columns. Zeros below a wide matrix's diagonal are skipped."""
    if matrix.ndim == 1:
        return rows @ matrix
    count, width = len(rows), matrix.shape[1]
    result = np.empty((width, count))
    if max(matrix.shape) <= NARROW:
        step = UNPACKED_WORK // max(matrix.size, 1) // 64 * 64
        for at in range(0, count, step):
            np.matmul(matrix.T, rows[at : at + step].T, out=result[:, at : at + step])
        return result.T
    for at in range(0, width, PANEL):
        panel = matrix[:, at : at + PANEL]
        depth = len(panel) - int(panel[::-1].any(axis=1).argmax()) if width > PANEL else None
        np.matmul(panel[:depth].T, rows[:, :depth].T, out=result[at : at + PANEL])
    return result.T


def row_dots(a: Matrix, b: Matrix) -> Vector:
    """The diagonal of a bᵀ."""
    return np.einsum("ij,ij->i", a, b)  # type: ignore[no-any-return]
