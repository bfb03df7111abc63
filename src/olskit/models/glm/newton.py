"""Newton's method with step halving, on the observed information.

Every likelihood here is concave, so this finds the maximum if there is one. Each step is solved
for itself, and not for the new coefficients, so that the score sets the accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from olskit.data.memory.tables import MemorySource
from olskit.errors import OlskitError
from olskit.linalg.arrays import Matrix
from olskit.models.glm.approach import approach, is_worthwhile
from olskit.models.glm.firth import Jeffreys
from olskit.models.glm.linear import Linear, Working
from olskit.models.glm.steps import Likelihood, Point, Step, reach, step_from, visit

MOST_STEPS = 100
MOST_PENALISED_STEPS = 2_000  # these converge only linearly
# A fit has converged when its score would move no row's η by more than this. That last step is
# still taken, so the coefficients are right to its square, and the standard errors to about itself.
TOLERANCE = 1e-10
# From this many rows a further pass is dear, and the errors of the rows' weights average out.
MANY_ROWS = 200_000
LARGE_TOLERANCE = 2e-7
# The residuals of a step are orthogonal to X. If the step moves no η by as much as this, they keep
# the signs of the scores, which proves that no direction separates the rows (Stiemke, 1915).
SETTLED = 2e-3
NEAR = 0.1  # after a step this short, absorbed effects are solved for exactly
# A step this small is taken on trust, since rounding may hide what it does to the deviance. If the
# next is no smaller, the score itself is rounding.
ROUNDING_STEP = 1e-5
LONGEST_RETRY = 5.0  # in η, after a step that raised the deviance
# Separation is looked for after so many steps, and again after as many, while they do not shrink.
PATIENCE = 3
# It is also looked for if the first step moves some row this far, for so small a fall in deviance.
DRIFT, DRIFT_GAIN = 0.9, 2.0
# A start is fitted to about a twentieth of the rows, taken in runs from all over the data.
THINNING, RUN = 20, 64
START_TOLERANCE, START_STEPS, START_ROWS_PER_COLUMN = 2e-2, 8, 200


class NotConverged(OlskitError):
    """The likelihood's maximum was not found."""


@dataclass(frozen=True)
class Maximum:
    point: Point  # the last that was visited
    step: Step  # from there, which is within the tolerance

    @property
    def linear(self) -> Linear:
        assert isinstance(self.point.working.at, Linear)
        return self.point.working.at + self.step.change

    @property
    def deviance(self) -> float:
        return max(self.point.deviance - self.step.decrement, 0.0)


#: Is told where a fit that does not settle has got to, and its last step. It may raise.
Watch: TypeAlias = Callable[[Likelihood, Linear, Linear], None]


def tolerance_for(likelihood: Likelihood) -> float:
    large = likelihood.totals.nobs >= MANY_ROWS and not likelihood.sample.selection.roles.freq
    return LARGE_TOLERANCE if large else TOLERANCE


def maximise(
    likelihood: Likelihood,
    start: Linear | None = None,
    watch: Watch | None = None,
    tolerance: float | None = None,
    most_steps: int = MOST_STEPS,
) -> Maximum:
    """Aliasing is decided by the first step, and kept."""
    tolerance = tolerance or tolerance_for(likelihood)
    if start is None:
        likelihood, point, step = _start(likelihood, tolerance)
    else:
        point, step = _first_visit(likelihood, start)
    # A start that was approached is seldom more than the tolerance away.
    if step.decrement < tolerance**2 * step.weight and reach(likelihood, step.change) < tolerance:
        return Maximum(point, step)
    at, likelihood = point.working.at, replace(likelihood, columns=step.columns)
    assert isinstance(at, Linear)
    for count in range(1, most_steps + 1):
        before, promised = point, step.decrement
        point, taken, whole = _descend(likelihood, point, step)
        near = point.moved < NEAR
        at, step = at + taken, step_from(likelihood, point, roughly=not near)
        lost = step.columns != likelihood.columns  # to weights that have all but vanished
        # The next step's reach in η, from the last one's and the fall in the score.
        pace = np.sqrt(step.decrement / promised) if promised else 0.0
        small = point.moved < max(SETTLED, 10 * tolerance) and point.moved * pace < tolerance
        # Rounding, unless the last step was taken under other weights than Newton's.
        stuck = point.moved < ROUNDING_STEP and pace > 0.5 and not before.working.expected
        if whole and not lost and (small or stuck):
            return Maximum(point, step)
        slow = count % PATIENCE == 0 and point.moved > before.moved / 2
        drifting = count == 1 and point.moved > DRIFT and promised < DRIFT_GAIN
        if watch and (lost or slow or drifting):
            watch(likelihood, at, taken)
    raise _not_converged(likelihood, most_steps)


def _start(likelihood: Likelihood, tolerance: float) -> tuple[Likelihood, Point, Step]:
    """The likelihood less any aliased columns, the first point, and the step from there."""
    if thinned := _thinned_fit(likelihood):
        at, rough = thinned.linear, thinned.step
    else:
        rough = first_step(likelihood)
        at, likelihood = rough.change, replace(likelihood, columns=rough.columns)
    if is_worthwhile(likelihood):
        # This visit is likely to be the last, so it takes the weights that inference needs.
        near = approach(likelihood, at, rough, tolerance)
        point, step = _first_visit(likelihood, near, expected=True)
        if step.columns == rough.columns:  # or else some rows' weights have vanished on the way
            return likelihood, point, step
    return likelihood, *_first_visit(likelihood, at, rough.known)


def _first_visit(
    likelihood: Likelihood, at: Linear, known: list[Matrix] | None = None, expected: bool = False
) -> tuple[Point, Step]:
    point = visit(likelihood, Working(likelihood.response, at, expected), None, known)
    if not np.isfinite(point.gram).all():
        point = visit(likelihood, Working(likelihood.response, null_start(likelihood)))
    return point, step_from(likelihood, point, roughly=point.known is not None)


def _descend(likelihood: Likelihood, point: Point, step: Step) -> tuple[Point, Linear, bool]:
    """The first point along a step with a lower deviance; the step to it; whether that is all."""
    at, change = point.working.at, step.change
    assert isinstance(at, Linear)
    for halvings in range(MOST_STEPS):
        found = visit(likelihood, Working(likelihood.response, at + change), change, step.known)
        if _no_higher(found.deviance, point.deviance) or found.moved < ROUNDING_STEP:
            return found, change, not halvings
        change = change * min(0.5, LONGEST_RETRY / found.moved)
    raise _not_converged(likelihood, MOST_STEPS)


def _no_higher(deviance: float, before: float) -> bool:
    return deviance <= before + 1e-12 * abs(before)


def first_step(likelihood: Likelihood) -> Step:
    """From means half way between each response and their average, whatever the units."""
    working = Working(likelihood.response, likelihood.totals.mean, expected=True, whole=True)
    return step_from(likelihood, visit(likelihood, working))


def null_start(likelihood: Likelihood) -> Linear:
    return Linear(np.zeros(len(likelihood.sample.names)))


def _thinned_fit(likelihood: Likelihood) -> Maximum | None:
    """A fit to some of the rows, which saves about half of the passes over all of them."""
    sample = likelihood.sample
    if likelihood.totals.nobs < MANY_ROWS or likelihood.panel:
        return None
    head = sample.source.head()
    if isinstance(sample.source, MemorySource):
        starts = np.arange(0, head.size - RUN, THINNING * RUN)
        head = head.take((starts[:, None] + np.arange(RUN)).ravel())
    if head.size < START_ROWS_PER_COLUMN * len(likelihood.columns):
        return None
    totals = replace(likelihood.totals, nobs=0)
    thinned = replace(likelihood, sample=replace(sample, source=MemorySource(head)), totals=totals)
    try:
        found = maximise(thinned, None, None, START_TOLERANCE, START_STEPS)
    except OlskitError:  # as when these rows of a rare level are separated
        return None
    return found if found.step.columns == sorted(likelihood.columns) else None


def maximise_penalised(likelihood: Likelihood) -> Maximum:
    """With Firth's penalty. Each step takes one pass for the leverages, and one for the score."""
    first = first_step(likelihood)
    at, likelihood = first.change, replace(likelihood, columns=first.columns)
    lowest, change = np.inf, at * 0
    for _ in range(MOST_PENALISED_STEPS):
        plain = visit(likelihood, Working(likelihood.response, at + change, expected=True), change)
        solution = step_from(likelihood, plain).solution
        # R⁻¹ is triangular, and the determinant of its square is that of the inverse information.
        penalised = np.inf
        if not solution.aliased:
            penalised = plain.deviance + 2 * np.linalg.slogdet(solution.r_inverse)[1]
        if not _no_higher(penalised, lowest) and plain.moved > ROUNDING_STEP:
            change = change * min(0.5, LONGEST_RETRY / plain.moved)
            continue
        working = replace(plain.working, expected=False, penalty=Jeffreys(solution.basis.hi))
        point = visit(likelihood, working)
        step = step_from(likelihood, point)
        if lowest < np.inf and plain.moved < TOLERANCE:
            return Maximum(point, step)
        at, lowest, change = at + change, penalised, step.change
    raise _not_converged(likelihood, MOST_PENALISED_STEPS)


def _not_converged(likelihood: Likelihood, steps: int) -> NotConverged:
    return NotConverged(
        f"The {likelihood.response.family.title} fit did not converge in {steps:,} steps. Look for "
        "extreme values in the regressors or the offset. If the model predicts nearly every row, "
        "pass firth=True, or leave out some terms."
    )
