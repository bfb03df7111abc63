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
from olskit.errors import OlskitError
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import EPS
from olskit.models.quantile.simplex import Simplex, Vertex
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression
from olskit.solve.subsample import Subsample, draw, uniform

# Up to this many rows, or this many for each coefficient, the simplex takes them all.
ALL_ROWS, ALL_ROWS_EACH = 5_000, 100
# The band reaches this many standard errors of the subsample's fit to each side of it.
BAND_ERRORS = 3.5
# Ties are broken by adding noise of this share of a typical residual. The answer is computed from
# its basis rows without the noise, and a residual below TIE of a typical one counts as zero.
JITTER, TIE = 1e-11, 1e-9
# A residual is rounding if it is below this share of the terms that it is the sum of.
ROUNDING = 64 * EPS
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
    drawn: Subsample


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
    rows: Any = (
        drawn if drawn.whole else replace(frame.sample, source=frame.sample.source.numbered())
    )
    plane = _measured(Plane(projector, np.zeros(rank), 0, 0), drawn.block)
    centre, share = plane, 1.0
    if not drawn.whole:
        centre = _solved(drawn, Band(plane), q, mass, drawn.block, settle=False)[0]
        share = 2 * BAND_ERRORS * np.sqrt(q * (1 - q) * rank / size)
    for _ in range(MOST_ROUNDS):
        band = _band(centre, drawn.block, share)
        limits.check_dense(min(share, 1) * nobs, rank, "The rows near the fit", "Use fewer terms.")
        centre, plane, unique = _solved(rows, band, q, mass, drawn.block)
        if plane is not None:
            check = partial(_certificate, band, plane, q)
            misplaced, loss, counts, masses = rows.reduce(check, projector.exact)
            if not misplaced:
                return Optimum(plane, unique, loss, counts, masses, drawn)
        share *= 2
    raise OlskitError(
        "The quantile fit could not be certified as optimal. Drop regressors that are nearly "
        "collinear, or rescale any whose values span many orders of magnitude."
    )


def _measured(plane: Plane, block: Block) -> Plane:
    """The plane, with the size of its residuals and their rounding, as a subsample shows them."""
    terms = np.abs(block.dense) @ np.abs(plane.projector.both.hi[:, -1])
    rounding = ROUNDING * _middle(terms[terms > 0])
    sizes = np.abs(plane.projector.residuals(block))
    if plane.projector.exact:  # the terms cancel, but their sum is right
        rounding = ROUNDING * max(_middle(np.abs(block.dense[:, -1])), EPS * _middle(terms))
    typical = _middle(sizes[sizes > rounding + ROUNDING * terms * (not plane.projector.exact)])
    return replace(plane, typical=typical, rounding=rounding or 1e-100)


def _middle(values: Vector) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else 0.0


def _noise(plane: Plane, block: Block) -> Vector:
    return (uniform(block, 1) - 0.5) * plane.jitter


def _band(plane: Plane, block: Block, share: float) -> Band:
    """The band about a fit that holds this share of the rows, half on each side."""
    if share >= 1:
        return Band(plane)
    scaled = (plane.projector.residuals(block) + _noise(plane, block)) / Band(plane).reach(block)
    scaled.sort()
    middle, half = scaled.searchsorted(0), int(share * block.size / 2) + 1
    low = scaled[middle - half] if middle > half else -np.inf
    return Band(plane, low, scaled[middle + half] if middle + half < block.size else np.inf)


def _solved(
    rows: Any, band: Band, q: float, mass: float, gauge: Block, settle: bool = True
) -> tuple[Plane, Plane | None, bool]:
    """The optimum with the noise; the same without, if it holds; and whether it is the only one."""
    start, root = band.plane, np.sqrt(mass)
    pieces, sums = rows.reduce(partial(_split, band, q), start.projector.exact)
    rotated, noise, weight = (
        np.concatenate([p.T for p in each], -1).T for each in zip(*pieces, strict=True)
    )
    x, y = rotated[:, :-1] * root, rotated[:, -1]
    if not len(y):
        return start, None, False
    pull = np.zeros(x.shape[1]) if sums is None else start.projector.sums_to_basis(sums) * root
    simplex = Simplex(x, y + noise, weight, q, pull, mass)
    vertex = other = simplex.solve()
    if settle and vertex.bounded and (extremes := simplex.extremes()):
        other, vertex = extremes

    def moved(step: Vector) -> Plane:
        projector = start.projector.moved(step * root)
        return _measured(Plane(projector, start.step + step * root, 0, 0), gauge)

    if not (settle and vertex.bounded and other.bounded):
        return moved(vertex.step), None, False
    plane = moved(step := _through(x, y, vertex))
    # Digits are lost on a long way from the start. Another round then starts from here.
    lost = ROUNDING * (np.abs(y[vertex.basis]).max() + start.rounding / ROUNDING / 16)
    crossed = (y - x @ step) * simplex.side < -plane.tie * np.maximum(simplex.lengths, 1)
    if crossed.any() or lost > 4 * plane.tie:
        return moved(vertex.step) if crossed.any() and lost <= plane.tie else plane, None, False
    apart = 0 if other is vertex else np.linalg.norm(_through(x, y, other) - step)
    return (
        moved(vertex.step) if np.isfinite([band.low, band.high]).any() else plane,
        plane,
        bool(apart <= plane.tie),
    )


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
