"""Solving Σ ψ(eᵢ/s)·xᵢ = 0 together with the scale's own equation, by passes over the rows.

Each step is Newton's if that lowers the loss. Otherwise it is that of reweighted least squares,
which always does (Maronna, Martin and Yohai, 2006, chapter 9).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.design.parts import multiply
from olskit.design.sample import Sample
from olskit.errors import OlskitError
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import row_dots, times
from olskit.models.robust.losses import Loss
from olskit.models.robust.scales import Scale, total
from olskit.solve.projector import Projector
from olskit.solve.row_quantiles import row_quantiles
from olskit.solve.subsample import Subsample

# Converged: the score asks to move the fit, and the scale to change, by less than this many scales.
TOLERANCE = 1e-10
# Nor can it ask for less than this share of a residual's rounding, which is a generous bound.
UNRESOLVED = 1 / 64
MOST_STEPS = 1000
# For `converge`, in scales: the longest first step; a step so short that the curvature stays
# as it was; and one after which far less than it is left.
LONGEST_STEP, SHORT_STEP, LAST_STEP = 1.0, 0.01, 1e-7
QUICK_STEPS = 20
# A sum of losses is rounded by about this share, so a rise below it is none.
LOSS_ROUNDING = 1e-13
# Changes of the scale that fall in a ratio this steady are summed as a geometric series.
STEADY_RATIO = 0.02
# A direction with less than this share of the largest curvature has none.
FLAT = 1e-13
# A chord spans this many standard errors each way, as a 95% interval does; and at least this many
# scales, so that it is not lost in rounding.
CHORD_ERRORS, SHORTEST_CHORD = 2.0, 1e-6


@dataclass(frozen=True)
class Plane:
    """A fit, as the last column of a projector, and the scale of its residuals."""

    projector: Projector
    scale: float
    #: A residual below this is rounding. A scale that falls to it means an exact fit.
    floor: float

    @property
    def is_exact(self) -> bool:
        return self.scale <= self.floor

    def standardised(self, block: Block) -> Vector:
        """u = √w·e/s."""
        u = self.projector.residuals(block) / self.scale
        return u if block.precision is None else u * np.sqrt(block.precision)


def descend(
    rows: Sample | Subsample,
    plane: Plane,
    loss: Loss,
    rule: Scale,
    mass: float,
    tolerance: float = TOLERANCE,
) -> Plane:
    """`mass` is the number of rows over which the projector's basis is orthonormal."""
    exact, changes = plane.projector.exact, []

    def survey(plane: Plane) -> Any:
        return rows.reduce(partial(_survey, plane, loss, rule), exact)

    summary = survey(plane)[1]
    for _ in range(MOST_STEPS):
        changes.append((rule.factor(summary, partial(_median, rows, plane)) - 1) * plane.scale)
        scale = _hastened(plane.scale, changes)
        change, plane = abs(scale - plane.scale), replace(plane, scale=max(scale, plane.floor))
        if plane.is_exact:
            return plane
        before, score, curvature = rows.reduce(partial(_slopes, plane, loss), exact)
        score = plane.projector.sums_to_basis(score)
        step = _newton(plane.projector.to_basis(curvature), score)
        size = np.linalg.norm(score if step is None else step) / np.sqrt(mass)
        if max(size, change / plane.scale) <= tolerance + UNRESOLVED * plane.floor / plane.scale:
            return plane if step is None else _moved(plane, step)
        if step is not None:
            after, summary = survey(moved := _moved(plane, step))
        if step is None or after > before * (1 + LOSS_ROUNDING):
            gram = rows.reduce(partial(_reweighted_gram, plane, loss), exact)
            step = np.linalg.lstsq(plane.projector.to_basis(gram), score, FLAT)[0]
            after, summary = survey(moved := _moved(plane, step))
            # Where the loss is nearly straight those steps are short, so go on while it falls.
            while (further := survey(_moved(moved, step)))[0] < after * (1 - LOSS_ROUNDING):
                moved, step, (after, summary) = _moved(moved, step), 2 * step, further
        plane = moved
    raise OlskitError(
        f"The robust fit did not converge in {MOST_STEPS:,} steps. That happens when there are "
        "few rows for each coefficient: use fewer terms, or quantile()."
    )


def converge(rows: Sample | Subsample, start: Plane, loss: Loss, rule: Scale, mass: float) -> Plane:
    """As `descend`, from a subsample's solution. That is so near that no step need be checked.

    Each step takes one pass, and allows for the scale's change in the same pass. If the steps do
    not shrink quickly after all, `descend` starts again.
    """
    plane, curvature, last = start, None, LONGEST_STEP
    asked = change = 0.0
    for _ in range(QUICK_STEPS if isinstance(rows, Sample) else 0):
        if plane.is_exact:
            break
        projector, fresh = plane.projector, last > SHORT_STEP
        sums = partial(_joint_slopes, plane, loss, rule, fresh)
        summary, score, drift, gram = rows.reduce(sums, projector.exact)
        before, asked = asked, rule.factor(summary, partial(_median, rows, plane)) - 1
        # With skewed errors the fit and the scale chase each other, which the secant method ends.
        secant = 1.0 if fresh or before == asked else change / (before - asked)
        change = asked * (secant if 1 / 2 < secant < 4 else 1)
        curvature = projector.to_basis(gram) if gram is not None else curvature
        step = _newton(curvature, projector.sums_to_basis(score + change * drift))  # type: ignore[arg-type]
        if step is None:
            break
        size = max(float(np.linalg.norm(step) / np.sqrt(mass)), abs(change))
        if size > (last if fresh else 4 * last):
            break
        plane, last = replace(_moved(plane, step), scale=plane.scale * (1 + change)), size
        if size <= LAST_STEP + UNRESOLVED * plane.floor / plane.scale:
            return plane
    return descend(rows, start, loss, rule, mass)


def bread(rows: Sample, plane: Plane, loss: Loss, projector: Projector) -> Any:
    """Σ w·ψ′(u)·qqᵀ in the basis of `projector`, and the sums of ψ², ψ′, ψ′² and the weights."""
    curvature, sums = rows.reduce(partial(_bread, plane, loss, projector), projector.exact)
    return projector.to_basis(curvature), sums


def chord(rows: Sample, plane: Plane, loss: Loss, projector: Projector, vcov: Matrix) -> Matrix:
    """The bread, with [ψ(u + d) − ψ(u − d)]/2d for ψ′(u). The row's fit is uncertain by ±d.

    Huber's ψ′ is 1 or 0. A row of high leverage draws the fit to itself, and so counts as 1 however
    noisy it is, though a slight move of the fit would make it 0. An interval's ends depend on the
    score's slope all the way to them. With many rows d is small, and this is the bread itself.
    """

    def summarise(block: Block) -> Matrix:
        q, u = block.holding(projector.rotated(block)[:, :-1]), plane.standardised(block)
        variance = row_dots(times(q.dense, vcov), q.dense).clip(0)
        variance = variance if block.precision is None else variance * block.precision
        reach = np.maximum(CHORD_ERRORS * np.sqrt(variance) / plane.scale, SHORTEST_CHORD)
        slope = (loss.psi(u + reach) - loss.psi(u - reach)) / (2 * reach)
        return _signed_gram(q, slope)

    return rows.reduce(summarise, projector.exact)


def _moved(plane: Plane, step: Vector) -> Plane:
    return replace(plane, projector=plane.projector.moved(step * plane.scale))


def _hastened(scale: float, changes: list[float]) -> float:
    """The next scale. After three changes in a steady ratio, their limit (Aitken, 1926)."""
    if len(changes) >= 3 and all(changes[-3:]):
        first, second, third = changes[-3:]
        ratio = third / second
        if ratio < 1 and abs(ratio - second / first) < STEADY_RATIO * (1 - ratio):
            changes.clear()
            return max(scale + third / (1 - ratio), (scale + third) / 100)
    return scale + changes[-1]


def _newton(curvature: Matrix, score: Vector) -> Vector | None:
    """None where the loss does not curve upwards in every direction."""
    values, vectors = np.linalg.eigh(curvature)
    if len(values) and values[0] <= FLAT * abs(values[-1]):
        return None
    return vectors @ (score @ vectors / values)  # type: ignore[no-any-return]


def _survey(plane: Plane, loss: Loss, rule: Scale, block: Block) -> tuple[float, Any]:
    u = plane.standardised(block)
    return total(loss.rho(u), block.freq), rule.summary(u, block.freq)


def _slopes(plane: Plane, loss: Loss, block: Block) -> tuple[float, Vector, Matrix]:
    """The loss, the score and the curvature."""
    columns, u = plane.projector.columns(block), plane.standardised(block)
    score = _weighted_sums(columns, loss.psi(u))
    return total(loss.rho(u), block.freq), score, _signed_gram(columns, loss.slope(u))


def _joint_slopes(
    plane: Plane, loss: Loss, rule: Scale, with_curvature: bool, block: Block
) -> tuple[Any, Vector, Vector, Matrix | None]:
    """The scale's summary, the score, its slope in log s, and the curvature."""
    columns, u = plane.projector.columns(block), plane.standardised(block)
    psi, slope = loss.psi(u), loss.slope(u)
    score, drift = (_weighted_sums(columns, term) for term in (psi, psi - u * slope))
    curvature = _signed_gram(columns, slope) if with_curvature else None
    return rule.summary(u, block.freq), score, drift, curvature


def _weighted_sums(columns: Block, factor: Vector) -> Vector:
    """Σ √w·factor·z, with repeats."""
    factor = factor if columns.precision is None else factor * np.sqrt(columns.precision)
    return columns.sums(factor if columns.freq is None else factor * columns.freq)


def _bread(plane: Plane, loss: Loss, projector: Projector, block: Block) -> tuple[Matrix, Vector]:
    u = plane.standardised(block)
    slope, weight = loss.slope(u), loss.weight(u)
    terms = (u * weight) ** 2, slope, slope**2, weight, weight == 0
    sums = np.array([total(term, block.freq) for term in terms])
    return _signed_gram(projector.columns(block), slope), sums


def _reweighted_gram(plane: Plane, loss: Loss, block: Block) -> Matrix:
    columns = plane.projector.columns(block)
    return columns.gram(multiply(loss.weight(plane.standardised(block)), block.weight))


def _signed_gram(columns: Block, factor: Vector) -> Matrix:
    """Σ w·factor·zzᵀ, where some factors may be negative."""
    factor = factor if columns.weight is None else factor * columns.weight
    negative = np.flatnonzero(factor < 0)
    if not len(negative):
        return columns.gram(factor)
    return columns.gram(np.maximum(factor, 0)) - columns[negative].gram(-factor[negative])


def _median(rows: Sample | Subsample, plane: Plane) -> float:
    """Of |u|, wherever it lies."""
    sizes = partial(_sizes, plane)
    return float(row_quantiles(rows, sizes, np.array([0.5]), plane.projector.exact)[0])


def _sizes(plane: Plane, block: Block) -> tuple[Vector, Vector | None]:
    return np.abs(plane.standardised(block)), block.freq
