"""The mean and the degrees of freedom of a sum of squared cosine sums, under a working model.

A contrast a has the weights u = Q·a on the rows, and its variance is estimated by Σⱼ(wⱼᵀe)², where
wⱼ is u times the j-th cosine. With M = I − QQᵀ and B = WᵀMΩMW, that has the mean tr B and
K = (tr B)²/tr B² degrees of freedom (Satterthwaite, 1946).
"""

from dataclasses import dataclass

import numpy as np

from olskit.inference.adjustment import Adjustment
from olskit.inference.vcov.cosines.cells import CellSums
from olskit.inference.vcov.cosines.working import WorkingCovariance
from olskit.linalg.arrays import Matrix, Vector

# B is formed whole up to this size. Beyond it, this many products with B give K to a few percent.
PROBES = 24
# The larger K is, the less it varies with the probes and the less it matters, so a few come first.
FEW_PROBES, AMPLE_DF = 4, 40
# Contrasts go together: as many as stay in cache, or enough to repay reading the cells' sums.
BATCH_CELLS, FEWEST_AT_ONCE = 1 << 17, 16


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
    size, probes = series * count, np.eye(series * count)
    if size > PROBES:
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (size, PROBES))
    waves, result = cosines @ probes.reshape(series, count, -1), np.zeros(len(contrasts))
    for some in [waves[..., :FEW_PROBES]] * (size > AMPLE_DF) + [waves]:
        doubtful = np.flatnonzero(result < AMPLE_DF)
        step = max(BATCH_CELLS // max(some.size, cells.q.size), FEWEST_AT_ONCE)
        for at in range(0, len(doubtful), step):
            batch = doubtful[at : at + step]
            result[batch] = means[batch] * _ratios(cells, working, cosines, contrasts[batch], some)
    return np.clip(result, 1, size)


def _ratios(
    cells: CellSums, working: WorkingCovariance, cosines: Matrix, contrasts: Matrix, waves: Matrix
) -> Vector:
    """Σ zᵀBz/Σ|Bz|², where `waves` is the cosines times each z. Arrays are contrast × cell × z."""
    (series, runs, rank), count = cells.q.shape, len(contrasts)
    q, waves = cells.q.reshape(-1, rank), waves.reshape(series * runs, -1)
    crossed = (contrasts @ cells.gram.reshape(-1, rank).T).reshape(count, -1, rank)  # Σ q·qᵀa
    along = (contrasts @ q.T)[..., None]
    fitted = crossed.mT @ waves  # QᵀWz
    left = np.moveaxis(along * waves - q @ fitted, 0, 1).reshape(series, runs, -1)
    image = np.moveaxis((working.shocks @ left).reshape(series * runs, count, -1), 1, 0)
    taken = q.T @ image + working.noise * fitted
    image = along * image + working.noise * (crossed @ contrasts[..., None]) * waves
    image -= crossed @ taken
    squares = ((cosines.T @ image.reshape(count, series, runs, -1)) ** 2).sum(axis=(1, 2, 3))
    return image.reshape(count, -1) @ waves.ravel() / np.where(squares > 0, squares, np.inf)  # type: ignore[no-any-return]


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
