"""The exact optimum over all the rows, from the few that lie near it (Portnoy and Koenker, 1997).

A fit to a subsample tells which rows are clearly above or below the optimum. One pass sums those,
and keeps the band between them for the simplex method. The next pass certifies the answer: the
simplex ends with a feasible dual, so if every summed row is on its supposed side, the duality gap
is zero. If not, the band is drawn again about the new fit, twice as wide.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.design.block import Block
from olskit.design.sample import Sample
from olskit.errors import OlskitError
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import EPS
from olskit.linalg.hashing import uniform
from olskit.models.quantile.simplex import Simplex, Vertex
from olskit.models.quantile.smoothed import smoothed_step
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression
from olskit.solve.subsample import Subsample, draw, stacked

# Up to this many rows, or this many for each coefficient, the simplex takes them all.
ALL_ROWS, ALL_ROWS_EACH = 5_000, 100
# From this many cells each of its steps is dear, so a smoothed fit picks the rows. This share of
# them lie within the rounded corner, and the band has at least so many for each coefficient.
SMOOTHED_CELLS, CORNER, BAND_ROWS_EACH = 80_000, 0.1, 8
# The band reaches this many standard errors of the subsample's fit to each side of it.
BAND_ERRORS = 3.5
# That fit is near enough once its score is this share of what sampling alone would make it.
ROUGH_START = 0.25
# Ties are broken by adding noise of this share of a typical residual. The answer is computed from
# its basis rows without the noise, and a residual below TIE of a typical one counts as zero.
JITTER, TIE = 1e-11, 1e-9
# A residual is rounding if it is below this share of the terms that it is the sum of.
ROUNDING = 64 * EPS
# A start whose residuals were this many times less exact than the answer's is only a better start.
FAR_START = 16
MOST_ROUNDS = 20


@dataclass(frozen=True)
class Plane:
    """A fit, as the last column of a projector."""

    projector: Projector
    step: Vector  # from the frame's own fit, in its basis
    typical: float  # the median size of the residuals that are not zero
    rounding: float  # of a residual

    @property
    def tie(self) -> float:
        return TIE * self.typical + self.rounding

    @property
    def jitter(self) -> float:
        return JITTER * self.typical + self.rounding / 16


@dataclass(frozen=True)
class Optimum:
    plane: Plane
    unique: bool
    loss: float
    #: How many rows lie below the fit, on it and above it, and the sum of their weights.
    counts: Vector
    masses: Vector
    rows: Sample | Subsample  # all of them


@dataclass(frozen=True)
class Attempt:
    """The optimum of a band with its noise, and without it if that is optimal too."""

    noisy: Plane
    plane: Plane | None = None
    unique: bool = False


@dataclass(frozen=True)
class Band:
    """The rows whose residual from `plane`, over √leverage, is from `low` to `high`."""

    plane: Plane
    low: float = -np.inf
    high: float = np.inf

    def reach(self, block: Block) -> Vector:
        """‖q‖, in proportion to the standard error of a row's fit."""
        return np.sqrt(self.plane.projector.leverage(replace(block, precision=None))) + 1e-150


def optimum(frame: Regression, q: float) -> Optimum:
    """`frame` gives a basis for X, and a fit to start from."""
    nobs, rank = frame.nobs, frame.solution.rank
    mass, projector = float(frame.moments.gram.hi[0, 0]), Projector.of(frame.solution, True)
    # The band holds about n·√(k/m) rows if the subsample has m, so this makes them alike in size.
    size = max((nobs * nobs * rank) ** (1 / 3), ALL_ROWS_EACH * rank / 4, 2 * rank / min(q, 1 - q))
    few = nobs <= max(ALL_ROWS, ALL_ROWS_EACH * rank, 2 * size)
    limits.check_dense(nobs if few else size, rank, "A quantile fit's rows", "Use fewer terms.")
    drawn = draw(frame, int(nobs + 1 if few else size), 0)
    rows: Sample | Subsample = (
        drawn if drawn.whole else replace(frame.sample, source=frame.sample.source.numbered())
    )
    centre, share = _plane(projector, np.zeros(rank), drawn), 1.0
    if not drawn.whole:
        centre = _attempt(drawn, Band(centre), q, mass, drawn).noisy
        share = 2 * BAND_ERRORS * np.sqrt(q * (1 - q) * rank / size)
    elif drawn.block.size * rank >= SMOOTHED_CELLS:
        centre, share = _smoothed(centre, drawn, q)
    for _ in range(MOST_ROUNDS):
        limits.check_dense(min(share, 1) * nobs, rank, "The rows near the fit", "Use fewer terms.")
        band = _band(centre, drawn.block, share)
        found = _attempt(rows, band, q, mass, drawn)
        if found.plane is not None:
            check = partial(_certificate, band, found.plane, q)
            misplaced, loss, counts, masses = rows.reduce(check, projector.exact)
            if not misplaced:
                return Optimum(found.plane, found.unique, loss, counts, masses, rows)
        centre, share = found.noisy, 2 * share
    raise OlskitError(
        "The quantile fit could not be certified as optimal. Drop regressors that are nearly "
        "collinear, or rescale any whose values span many orders of magnitude."
    )


def _smoothed(start: Plane, drawn: Subsample, q: float) -> tuple[Plane, float]:
    """A fit near the optimum of all the rows, and the share of them that may lie between the two.

    The two scores differ only in the rows within the rounded corner.
    """
    block, corner = drawn.block, min(CORNER, q, 1 - q)
    rotated = start.projector.rotated(block)
    weight = np.ones(block.size) if block.weight is None else block.weight
    step = smoothed_step(rotated[:, :-1], rotated[:, -1], weight, q, corner)
    crowding = len(step) / block.size
    share = max(BAND_ERRORS * np.sqrt(corner * crowding), BAND_ROWS_EACH * crowding)
    return _plane(start.projector.moved(step), start.step + step, drawn), share


def _plane(projector: Projector, step: Vector, drawn: Subsample) -> Plane:
    """A fit, with the size of its residuals and their rounding as a subsample shows them."""
    terms = drawn.sizes @ np.abs(projector.both.hi[:, -1])
    if projector.exact:  # the terms cancel, but their sum is right
        terms = drawn.sizes[-1] + EPS * terms
    rounding = max(float(ROUNDING * terms), 1 / limits.MAGNITUDE**2)
    sizes = np.abs(projector.residuals(drawn.block))
    sizes = np.sort(sizes[sizes > rounding])
    return Plane(projector, step, float(sizes[len(sizes) // 2]) if len(sizes) else 0.0, rounding)


def _noise(plane: Plane, block: Block) -> Vector:
    return (uniform(block.positions(), 1) - 0.5) * plane.jitter


def _band(plane: Plane, block: Block, share: float) -> Band:
    """The band about a fit that holds this share of the rows, half on each side."""
    if share >= 1:
        return Band(plane)
    scaled = (plane.projector.residuals(block) + _noise(plane, block)) / Band(plane).reach(block)
    scaled.sort()
    middle, half = scaled.searchsorted(0), int(share * block.size / 2) + 1
    low = scaled[middle - half] if middle > half else -np.inf
    return Band(plane, low, scaled[middle + half] if middle + half < block.size else np.inf)


def _attempt(
    rows: Sample | Subsample, band: Band, q: float, mass: float, drawn: Subsample
) -> Attempt:
    """One pass for the band's rows, and the simplex method on those."""
    start, root = band.plane, np.sqrt(mass)
    pieces, sums = rows.reduce(partial(_split, band, q), start.projector.exact)
    rotated, noise, weight = map(stacked, zip(*pieces, strict=True))
    x, y = rotated[:, :-1] * root, rotated[:, -1]
    if not len(y):
        return Attempt(start)

    def moved(step: Vector) -> Plane:
        return _plane(start.projector.moved(step * root), start.step + step * root, drawn)

    pull = np.zeros(x.shape[1]) if sums is None else start.projector.sums_to_basis(sums) * root
    simplex = Simplex(x, y + noise, weight, q, pull, mass)
    if rows is drawn and not drawn.whole:
        chance = mass * np.sqrt(q * (1 - q) * x.shape[1] / len(y))
        return Attempt(moved(simplex.solve(ROUGH_START * chance).step))
    low = high = simplex.solve()
    if low.bounded:
        high, low = simplex.extremes() or (high, low)
    if not (low.bounded and high.bounded):
        return Attempt(moved(low.step))
    step = _through(x, y, low)
    plane, noisy = moved(step), moved(low.step)
    crossed = (y - x @ step) * simplex.side < -plane.tie * np.maximum(simplex.lengths, 1)
    if crossed.any() or start.rounding > FAR_START * plane.rounding:
        return Attempt(noisy)
    unique = high is low or np.linalg.norm(_through(x, y, high) - step) <= plane.tie
    return Attempt(noisy, plane, bool(unique))


def _through(x: Matrix, y: Vector, vertex: Vertex) -> Vector:
    return np.linalg.solve(x[vertex.basis], y[vertex.basis])


def _split(band: Band, q: float, block: Block) -> tuple[list[Any], Vector | None]:
    """The band's rows of [Q, e], their noise and weights; and Σ w·ψ·x over the other rows."""
    projector, noise = band.plane.projector, _noise(band.plane, block)
    weight = np.ones(block.size) if block.weight is None else block.weight
    if band.low == -np.inf and band.high == np.inf:
        return [(projector.rotated(block), noise, weight)], None
    columns, residuals = projector.regressors(block)
    scaled = (residuals + noise) / band.reach(block)
    below, above = scaled < band.low, scaled > band.high
    near = np.flatnonzero(~(below | above))
    sums = columns.sums((q * above + (q - 1) * below) * weight)
    return [(projector.rotated(block[near]), noise[near], weight[near])], sums


def _certificate(
    band: Band, plane: Plane, q: float, block: Block
) -> tuple[int, float, Vector, Vector]:
    """How many summed rows are on the wrong side; the loss; and what lies below, on and above."""
    residuals, misplaced = plane.projector.residuals(block), 0
    sides = np.array(
        [residuals < -plane.tie, np.abs(residuals) <= plane.tie, residuals > plane.tie]
    )
    if band.low > -np.inf or band.high < np.inf:
        before, margin = band.plane.projector.residuals(block), band.plane.jitter
        # Whatever its noise was, a row was not summed if it is inside the band by that margin.
        moved = np.flatnonzero((sides[0] & (before > -margin)) | (sides[2] & (before < margin)))
        before, reach = before[moved], band.reach(block[moved])
        was_above = sides[0, moved] & (before + margin > band.high * reach)
        was_below = sides[2, moved] & (before - margin < band.low * reach)
        misplaced = int(np.count_nonzero(was_above | was_below))
    losses = residuals * (q * sides[2] + (q - 1) * sides[0])
    counts = np.count_nonzero(sides, axis=1) if block.freq is None else sides @ block.freq
    if block.weight is None:
        return misplaced, float(losses.sum()), counts, counts
    return misplaced, float(losses @ block.weight), counts, sides @ block.weight
