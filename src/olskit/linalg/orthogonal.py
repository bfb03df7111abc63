"""Gram-Schmidt on columns that are known only through their cross-products.

Columns are taken in order, and the last is the response. The result is an upper-triangular V with
a unit diagonal: column j of X·V is what is left of column j after regression on the independent
columns before it. So V's last column holds the coefficients, and a column of which nothing is
left is aliased.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from olskit.linalg import extended
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.extended import Extended
from olskit.linalg.tiles import cholesky

# A float64 pivot below this share of its column's sum of squares has too few digits to trust.
DOUBTFUL_PIVOT = 1e-10
# Once columns are this nearly orthogonal, one more float64 step loses nothing.
SETTLED_CORRELATION = 1e-3
# Each round gains at least 6 of the 32 digits, so more would only stir the rounding.
MOST_ROUNDS = 6


class Orthogonal(NamedTuple):
    """V, the sum of squares left in each column of X·V, and which regressors are independent."""

    transform: Extended
    squares: Vector
    independent: Mask


def orthogonalise(gram: Matrix, candidates: Mask) -> tuple[Matrix, Vector, Mask]:
    """One float64 step: V, the squares, and the `candidates` whose pivots are beyond doubt."""
    size = len(gram)
    squares = gram.diagonal()
    norms = np.sqrt(np.where(squares > 0, squares, 1))
    unit = gram.T / norms  # by columns, as LAPACK would otherwise copy it to be
    unit /= norms[:, None]
    if all(candidates.tolist()):  # the usual case, with no gathering of rows and columns
        root, failed = cholesky(unit)
        pivots = root.diagonal()
        if not failed and pivots[pivots.argmin()] ** 2 > DOUBTFUL_PIVOT:
            scale = pivots * norms
            transform = lapack.dtrtri(root, overwrite_c=1)[0]
            transform *= scale
            transform /= norms[:, None]
            transform.flat[:: size + 1] = 1
            return transform, scale**2, candidates
    chosen = np.flatnonzero(candidates & (squares[:-1] > 0))
    root, passed = _skipping_cholesky(unit[np.ix_(chosen, chosen)])
    chosen = chosen[passed]
    transform, left = np.eye(size), unit.diagonal()
    if len(chosen):
        root = root[np.ix_(passed, passed)]
        shares = solve_triangular(root, unit[chosen], trans="T", check_finite=False)
        shares *= chosen[:, None] < np.arange(size)
        transform[chosen] -= solve_triangular(root, shares, check_finite=False)
        left = left - (shares**2).sum(axis=0)
    independent = np.zeros(size - 1, bool)
    independent[chosen] = True
    return transform * norms / norms[:, None], left * norms**2, independent


def _skipping_cholesky(unit: Matrix) -> tuple[Matrix, Mask]:
    """The Cholesky factor of the columns whose pivots are beyond doubt, and which those are."""
    size = len(unit)
    root, failed = lapack.dpotrf(unit) if size else (unit, 0)
    if not failed and (root.diagonal() ** 2 > DOUBTFUL_PIVOT).all():
        return root, np.ones(size, bool)
    root = np.zeros((size, size))
    if size == 1:
        return root, np.zeros(1, bool)
    half = size // 2
    root[:half, :half], early = _skipping_cholesky(unit[:half, :half])
    rows = np.flatnonzero(early)
    if len(rows):
        top = root[np.ix_(rows, rows)]
        root[rows, half:] = solve_triangular(top, unit[rows, half:], trans="T", check_finite=False)
    shares = root[:half, half:]
    root[half:, half:], late = _skipping_cholesky(unit[half:, half:] - shares.T @ shares)
    return root, np.concatenate([early, late])


def refine(
    gram_of: Callable[[Matrix], Matrix],
    start: Matrix,
    candidates: Mask,
    rounding: Vector,
    unseen: Vector,
    slices: int,
) -> Orthogonal:
    """Repeat the step on the cross-products of X·V, which `gram_of(V)` takes in double-double.

    A column is aliased once what is left of it is no more than the `rounding` in the columns that
    were combined to leave it. For the response, `unseen` takes its place.
    """
    transform, live, rounds = start, candidates.copy(), 0
    while True:
        gram = gram_of(transform)
        squares = gram.diagonal()
        gone = squares <= rounding**2 @ transform**2
        gone[-1] = squares[-1] <= unseen**2 @ transform[:, -1] ** 2
        used = None
        for j in np.flatnonzero(gone[:-1] & live):
            live[j], rounds = False, 0
            if transform[j, j + 1 :].any():
                used = j
                break
        if used is not None:  # later columns were regressed on noise, so they start again
            transform = transform.copy()
            transform[:, used + 1 :] = np.eye(len(gram))[:, used + 1 :]
            continue
        step, left, independent = orthogonalise(gram, live)
        rounds += 1
        if rounds > MOST_ROUNDS or (
            (independent == live).all()
            and (left[:-1] >= squares[:-1] * (1 - SETTLED_CORRELATION**2))[live].all()
            and (gone[-1] or left[-1] > squares[-1] / 4)
        ):
            left[-1] = 0 if gone[-1] else max(left[-1], 0)
            return Orthogonal(extended.matmul(transform, step, slices), left, independent)
        transform = transform @ step
