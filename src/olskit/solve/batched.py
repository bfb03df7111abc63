"""Many small least-squares problems at once, from their cross-products, in float64.

The last axis of every array counts the systems, so that each step is a few long vector operations.
A system that fails its error estimate is marked, and the caller gives it to the ordinary solver.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from olskit import limits
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.solve.least_squares import GRAM_ERROR

# Of a variance, by the ordinary solver's estimate. It leaves room for the rounding of running sums.
TOLERANCE = 3e-11
# A column this near to the others, in units of its own rounding, may be one that is aliased.
NEAR_ROUNDING = 100.0
# Columns that explain this share of a constant may span it, which changes what R² means.
SPANS_CONSTANT = 1 - 1e-5


@dataclass(frozen=True)
class Solutions:
    """As `Solution`. Column 0 is the constant, whose coefficient is zero without an intercept."""

    basis: Matrix  # column × column × system: Q = Z·basis
    qty: Matrix  # column × response × system
    coef: Matrix  # column × response × system
    unscaled: Matrix  # column × system: the diagonal of (XᵀWX)⁻¹
    intercept_row: Matrix  # of R⁻¹. Its other rows are those of `basis`.
    estimated: Mask  # column × system: those that are not zero throughout
    rss: Matrix  # response × system, as are the rest
    explained: Matrix
    trusted: Mask

    @property
    def r2(self) -> Matrix:
        return self.explained / (self.explained + self.rss)  # type: ignore[no-any-return]


def solve_batch(
    gram: Sequence[Matrix] | Matrix,
    cross: Matrix,
    squares: Matrix,
    shift: Matrix,
    rounding: Vector,
    intercept: bool,
) -> Solutions:
    """With Z = [1, X − shift] and Y shifted too: ZᵀWZ, ZᵀWY, and the diagonal of YᵀWY.

    Only `gram[j][: j + 1]` is read. `shift` has a row for each column of Z, and then of Y.
    """
    k, count = len(gram), squares.shape[1]
    diagonal = np.array([gram[j][j] for j in range(k)])
    estimated = diagonal != 0
    estimated[0] = intercept
    basis = np.zeros((k, k, count))
    for j in range(k):  # Gram-Schmidt, in the inner product that `gram` defines
        along = np.einsum("abs,as->bs", basis[:j, :j], gram[j][:j])
        left = diagonal[j] - np.einsum("bs,bs->s", along, along)
        np.divide(1, np.sqrt(left), out=basis[j, j], where=estimated[j])
        along *= -basis[j, j]
        np.einsum("abs,bs->as", basis[:j, :j], along, out=basis[:j, j])
    qty = np.einsum("abs,ams->bms", basis, cross)
    coef = np.einsum("abs,bms->ams", basis, qty)
    explained = np.einsum("bms,bms->ms", qty[1:], qty[1:])
    rss = squares - qty[0] ** 2 - explained
    unscaled = np.einsum("abs,abs->as", basis, basis)

    # The errors grow with the columns' inflation, and as the fitted terms cancel in the residuals.
    inflation = np.einsum("as,as->s", unscaled, diagonal)
    terms = squares + np.einsum("ams,ams,as->ms", coef, coef, diagonal)
    sizes = diagonal + diagonal[0] * shift[:k] ** 2
    sound = GRAM_ERROR * inflation < TOLERANCE
    sound &= rounding[:k] ** 2 @ (sizes * unscaled) < NEAR_ROUNDING**-2
    sound &= np.maximum(sizes, unscaled).max(axis=0) < limits.MAGNITUDE
    if not intercept:
        constant = np.einsum("abs,as->bs", basis, np.array([column[0] for column in gram]))
        sound &= np.einsum("bs,bs->s", constant, constant) < SPANS_CONSTANT * diagonal[0]
    trusted = sound & (GRAM_ERROR * terms < TOLERANCE * rss)
    trusted &= (rss > 1 / limits.MAGNITUDE) & (rss < limits.MAGNITUDE)

    coef[0] += shift[k:] - np.einsum("as,ams->ms", shift[:k], coef)
    first = basis[0] - np.einsum("as,abs->bs", shift[:k], basis)
    unscaled[0] = np.einsum("bs,bs->s", first, first)
    return Solutions(basis, qty, coef, unscaled, first, estimated, rss, explained, trusted)


def alike_in_length(lengths: Indices, rows: int) -> list[Indices]:
    """Batches of runs that make about `rows` rows, with little waste, once padded to one length."""
    classes = np.ceil(4 * np.log2(lengths)).astype(np.int16)
    order = np.argsort(classes, kind="stable")
    batches = []
    for alike in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        step = max(rows // lengths[alike].max(initial=1), 1)
        batches += [alike[at : at + step] for at in range(0, len(alike), step)]
    return batches
