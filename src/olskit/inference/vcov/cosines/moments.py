"""The mean and the degrees of freedom of a sum of squared cosine sums, under a working model.

A contrast a has the weights u = Q·a on the rows, and its variance is estimated by Σⱼ(wⱼᵀe)², where
wⱼ is u times the j-th cosine. With M = I − QQᵀ and B = WᵀMΩMW, that has the mean tr B and
K = (tr B)²/tr B² degrees of freedom (Satterthwaite, 1946).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from olskit.inference.adjustment import Adjustment
from olskit.inference.vcov.cosines.cells import CellSums
from olskit.inference.vcov.cosines.working import WorkingCovariance
from olskit.linalg.arrays import Matrix, Vector

# B is formed whole up to this size. Beyond it, this many products with B give K to a few percent.
PROBES = 24
CONTRASTS_AT_ONCE = 64


def true_variance(cells: CellSums, working: WorkingCovariance) -> Matrix:
    """QᵀΩQ."""
    shocks = (cells.q.mT @ (working.shocks @ cells.q)).sum(axis=0)
    return shocks + working.noise * cells.gram.sum(axis=(0, 1))  # type: ignore[no-any-return]


def expected_meat(cells: CellSums, working: WorkingCovariance, cosines: Matrix) -> Matrix:
    """The matrix whose form in a is tr B. `cosines` is time × cosine.

    With C the diagonal matrix of one cosine in one series, G = QᵀCQ and H = QᵀΩCQ, it is the sum
    of QᵀCΩCQ − G·H − Hᵀ·G + G·QᵀΩQ·G.
    """
    q, rank = cells.q, cells.q.shape[-1]

    def transformed(each_cell: Matrix) -> Matrix:
        sums = cosines.T @ each_cell.reshape(*q.shape[:2], rank * rank)
        return sums.reshape(len(q) * cosines.shape[1], rank, rank)

    g = transformed(cells.gram)
    h = transformed((working.shocks @ q)[..., :, None] * q[..., None, :]) + working.noise * g
    plain = working.noise * np.einsum("t,stij->ij", (cosines**2).sum(axis=1), cells.gram)
    plain += working.shocks.waved_form(q, cosines)
    half = (g @ (h - true_variance(cells, working) @ g / 2)).sum(axis=0)
    return plain - half - half.T  # type: ignore[no-any-return]


def degrees_of_freedom(
    cells: CellSums, working: WorkingCovariance, cosines: Matrix, contrasts: Matrix, means: Vector
) -> Vector:
    """K of each contrast, given its tr B.

    tr B/tr B² is Σ zᵀBz/Σ|Bz|² over the columns z of the identity. Fixed random signs stand in for
    those when B is large, which is still exact if its nonzero eigenvalues are alike.
    """
    series, count = len(cells.q), cosines.shape[1]
    probes = np.eye(series * count)
    if len(probes) > PROBES:
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(probes), PROBES))
    waves = cosines @ probes.reshape(series, count, -1)
    result = np.ones(len(contrasts))
    for at, (contrast, crossed) in enumerate(_crossed(cells, contrasts)):
        along = (cells.q @ contrast)[..., None]
        fitted = (crossed.mT @ waves).sum(axis=0)  # QᵀWz
        image = working.shocks @ (along * waves - cells.q @ fitted)
        taken = (cells.q.mT @ image).sum(axis=0) + working.noise * fitted
        image *= along
        image += (working.noise * crossed @ contrast)[..., None] * waves
        image -= crossed @ taken
        if squares := ((cosines.T @ image) ** 2).sum():
            result[at] = means[at] * np.vdot(waves, image) / squares
    return np.clip(result, 1, series * count)


def _crossed(cells: CellSums, contrasts: Matrix) -> Iterator[tuple[Vector, Matrix]]:
    """Each contrast a, with Σ q·qᵀa in each cell. The cells' sums are read once for many."""
    for first in range(0, len(contrasts), CONTRASTS_AT_ONCE):
        some = contrasts[first : first + CONTRASTS_AT_ONCE]
        products = some @ cells.gram.reshape(-1, some.shape[1]).T
        yield from zip(some, products.reshape(len(some), *cells.q.shape), strict=True)


@dataclass(frozen=True, eq=False)
class AnchoredDf(Adjustment):
    """Degrees of freedom that were worked out for some contrasts, and are interpolated between.

    The anchors are the coefficients, and the directions that the residuals tell most and least of.
    Another contrast's 1/K is the mean of theirs, weighted by the squared cotangent of its angle to
    each (Shepard, 1968). There is no bias, since the meat is corrected.
    """

    anchors: Matrix  # rows of unit length
    df: Vector

    def of(self, contrasts: Matrix) -> tuple[Vector, Vector]:
        if not len(self.df):  # every regressor was absorbed
            return np.ones(len(contrasts)), np.ones(len(contrasts))
        lengths = (contrasts**2).sum(axis=1, keepdims=True)
        near = (contrasts @ self.anchors.T) ** 2 / np.where(lengths > 0, lengths, 1)
        weights = near / np.maximum(1 - near, 1e-14) + 1e-30
        return np.ones(len(contrasts)), weights.sum(axis=1) / (weights @ (1 / self.df))
