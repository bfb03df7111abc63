"""The search for the S-estimate, the fit of least M-scale, among rows that are in memory.

It is the fast-S algorithm of Salibian-Barrera and Yohai (2006): many fits through k rows each, one
reweighting of each, and more for the best. The k rows are drawn so that they are never singular
(Koller and Stahel, 2017). Every array of fits has one in each row.
"""

from dataclasses import dataclass

import numpy as np

from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.products import row_dots
from olskit.models.robust.losses import RESISTANT
from olskit.models.robust.scales import NORMAL_MAD

CANDIDATES = 500  # as R's lmrob
FINALISTS = 10
FINAL_STEPS = 6
# Candidates are first judged on a group of this many rows, or this many for each coefficient.
GROUP_ROWS, GROUP_ROWS_EACH = 400, 20
# A row with less than this share of its length outside the span of the others adds nothing to it.
DEPENDENT = 1e-7
BATCH_CELLS = 1 << 22
# Keeps a reweighted step defined where a direction has lost all its rows. It does not move there.
DAMPING = 1e-12
MEDIAN_STEPS = 25


@dataclass(frozen=True)
class Rows:
    """Whitened rows. `share` is each one's part of the whole, and sums to 1."""

    x: Matrix
    y: Vector
    share: Vector
    #: The mean loss, over its ceiling, that defines the scale: (n − k)/2n.
    target: float
    least_scale: float

    def __getitem__(self, rows: slice) -> "Rows":
        share = self.share[rows]
        return Rows(self.x[rows], self.y[rows], share / share.sum(), self.target, self.least_scale)

    def residuals(self, fits: Matrix) -> Matrix:
        return self.y - fits @ self.x.T  # type: ignore[no-any-return]

    def scales(self, residuals: Matrix, steps: int, start: Vector | None = None) -> Vector:
        """M-scales, by `steps` of s² ← s²·mean ρ/target from `start`, or else from the MAD."""
        squares = residuals * residuals
        if start is None:
            middle = min(int(len(self.y) * (1 - self.target)), len(self.y) - 1)
            start = np.sqrt(np.partition(squares, middle)[:, middle]) / NORMAL_MAD
        scales = np.maximum(start, self.least_scale)
        for _ in range(steps):
            room = _room(squares, scales)
            loss = np.maximum(1 - (room * room * room) @ self.share, 0)
            scales = np.maximum(scales * np.sqrt(loss / self.target), self.least_scale)
        return scales

    def improved(self, fits: Matrix, steps: int, scale_steps: int) -> tuple[Matrix, Vector]:
        """The fits after some reweightings, and their scales."""
        residuals = self.residuals(fits)
        scales = self.scales(residuals, 0)
        for _ in range(steps):
            weights = _room(residuals * residuals, scales) ** 2 * self.share
            fits = fits + weighted_fits(self.x, residuals, weights)
            residuals = self.residuals(fits)
            scales = self.scales(residuals, scale_steps, scales)
        return fits, scales


def search(rows: Rows, dummies: Matrix, central: Mask, seed: int) -> tuple[Matrix, Vector]:
    """The best fits found and their scales, the least first.

    `dummies` spans the changes of a fit that only move levels. `central` marks the half of the rows
    whose regressors are nearest the middle.
    """
    (count, width), rng = rows.x.shape, np.random.default_rng(seed)
    groups = max(count // max(GROUP_ROWS, GROUP_ROWS_EACH * width), 1)
    best = []
    for group, fits in enumerate(np.array_split(_elemental_fits(rows, rng), groups)):
        fits, scales = rows[group::groups].improved(fits, 1, 2)
        best.append(fits[scales.argsort(kind="stable")[: -(-FINALISTS // groups)]])
    # With many columns few sets of k rows are clean, but a far clump is never central.
    if count > GROUP_ROWS or width > 5:
        best.append(_median_fits(rows, np.zeros((1, width)), np.eye(width), central))
    fits = np.concatenate(best)
    if dummies.shape[1] > 1:
        # With many levels nearly every set has a bad row, which then sets its level's effect.
        fits = rows.improved(fits, 2, 1)[0]
        fits = np.concatenate([fits, _median_fits(rows, fits, dummies, np.ones(count, bool))])
    fits, scales = rows.improved(fits, FINAL_STEPS, 1)
    scales = rows.scales(rows.residuals(fits), FINAL_STEPS, scales)
    order = scales.argsort(kind="stable")
    return np.array([_anchored(rows, fits[at], scales[at]) for at in order[:2]]), scales[order[:2]]


def weighted_fits(x: Matrix, responses: Matrix, weights: Matrix) -> Matrix:
    """The least-squares fit of each response, under its own weights."""
    count, width = x.shape
    if len(weights) > width and count * width**2 <= BATCH_CELLS:
        products = (x[:, :, None] * x[:, None, :]).reshape(count, -1)
        grams = (weights @ products).reshape(-1, width, width)
    else:
        grams = np.array([(x.T * weight) @ x for weight in weights])
    diagonals = np.einsum("ijj->ij", grams)
    diagonals += DAMPING * diagonals + DAMPING**2 * weights.sum(axis=1, keepdims=True) + 1e-300
    return np.linalg.solve(grams, ((weights * responses) @ x)[..., None])[..., 0]


def _room(squares: Matrix, scales: Vector) -> Matrix:
    """1 − (u/c)², or 0 beyond c. The bisquare's weight is its square."""
    room = squares * (-1 / (RESISTANT.c * scales) ** 2)[:, None]
    room += 1
    return np.maximum(room, 0, out=room)


def _elemental_fits(rows: Rows, rng: np.random.Generator) -> Matrix:
    width = rows.x.shape[1]
    batches = -(-CANDIDATES * width * width // BATCH_CELLS)
    return np.concatenate(
        [_through_rows(rows, -(-CANDIDATES // batches), rng) for _ in range(batches)]
    )


def _through_rows(rows: Rows, count: int, rng: np.random.Generator) -> Matrix:
    """Fits through k rows each. Each row is drawn from those that add to the span so far."""
    width, lengths = rows.x.shape[1], np.sqrt(row_dots(rows.x, rows.x))
    lengths[lengths == 0] = 1
    x, y, ladder = rows.x / lengths[:, None], rows.y / lengths, rows.share.cumsum()
    fits, spans = np.zeros((count, width)), np.zeros((count, width, width))
    draws = ladder[:-1].searchsorted(rng.random((width, count)))
    for step, picks in enumerate(draws):
        span = spans[:, :step]
        new = _outside(span, x[picks])
        stuck = np.flatnonzero(row_dots(new, new) < DEPENDENT**2)
        if len(stuck):
            picks[stuck] = _independent_rows(x, rows.share, span[stuck], rng)
            new[stuck] = _outside(span[stuck], x[picks[stuck]])
        length = np.maximum(np.sqrt(row_dots(new, new)), DEPENDENT)[:, None]
        spans[:, step] = new = new / length
        fits += new * (y[picks] - row_dots(x[picks], fits))[:, None] / length
    return fits


def _outside(spans: Matrix, vectors: Matrix) -> Matrix:
    """The part of each vector that is orthogonal to its own set of orthonormal rows."""
    return vectors - np.einsum("ijk,ij->ik", spans, np.einsum("ijk,ik->ij", spans, vectors))  # type: ignore[no-any-return]


def _independent_rows(x: Matrix, share: Vector, spans: Matrix, rng: np.random.Generator) -> Indices:
    """For each span, a random row outside it: one that a random normal to it does not annul."""
    normals = _outside(spans, _outside(spans, rng.normal(size=(len(spans), x.shape[1]))))
    reach = np.abs(normals @ x.T)
    usable = reach >= np.sqrt(DEPENDENT) * reach.max(axis=1, keepdims=True)
    ladders = (usable * share).cumsum(axis=1)
    return (ladders > rng.random((len(spans), 1)) * ladders[:, -1:]).argmax(axis=1)  # type: ignore[no-any-return]


def _median_fits(rows: Rows, fits: Matrix, directions: Matrix, used: Mask) -> Matrix:
    """The fits, moved along `directions` nearly to the least Σ|e| over the rows `used`.

    That is the M step of Maronna and Yohai (2000).
    """
    x, share = rows.x @ directions, rows.share * np.where(used, 1, DEPENDENT)
    residuals = rows.residuals(fits)
    weights = np.tile(share, (len(fits), 1))
    for _ in range(MEDIAN_STEPS):
        fits = fits + weighted_fits(x, residuals, weights) @ directions.T
        residuals = rows.residuals(fits)
        weights = share / np.maximum(np.abs(residuals), rows.scales(residuals, 0)[:, None] / 10)
    return fits


def _anchored(rows: Rows, fit: Vector, scale: float) -> Vector:
    """The fit, moved onto the nearest row in any direction in which it has rejected every row."""
    unit = rows.x / np.maximum(np.sqrt(row_dots(rows.x, rows.x)), 1e-300)[:, None]
    for _ in range(len(fit)):
        residuals = rows.residuals(fit)
        held = unit[np.abs(residuals) < RESISTANT.c * scale]
        values, vectors = np.linalg.eigh(held.T @ held)
        if values[0] > DEPENDENT**2 * values[-1]:
            break
        free = vectors[:, 0]
        reach = np.abs(unit @ free)
        moves = np.flatnonzero(reach >= np.sqrt(DEPENDENT) * reach.max())
        distances = residuals[moves] / (rows.x[moves] @ free)
        fit = fit + free * distances[np.abs(distances).argmin()]
    return fit
