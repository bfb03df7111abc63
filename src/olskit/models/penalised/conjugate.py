"""Solve (ZᵀWZ + l2·I)·w = b from products with Z: conjugate gradients (Hestenes and Stiefel, 1952).

With g = b − (ZᵀWZ + l2·I)·w and λ the least eigenvalue, the error in w is at most ‖g‖/λ.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from olskit.linalg.arrays import Vector
from olskit.linalg.extended import EPS
from olskit.models.penalised.sparse_rows import Centred

# ‖g‖/‖b‖, with each column in its own units, at which the steps stop.
GRADIENT = 1e-12
# Rounding parts the g that the steps carry from the true one, which may be this many times larger.
DRIFT = 100
# The steps also go on until the bound on the error is this share of w, if rounding allows.
ERROR = 1e-10


def ridge_slopes(problem: Centred, l2: float, most_steps: int, tolerance: float) -> Vector | None:
    """The minimum, or None if it cannot be shown to be within `tolerance` of its size.

    Preconditioned steps are quick, but stray into directions that only the penalty decides, so λ
    must be taken as l2. Plain steps keep to the span of the rows, and reveal λ within it: no step
    is longer than 1/λ.
    """
    target, size = problem.correlation, _sizes(problem, l2)
    start = np.sqrt(target @ (target / size))
    if not start:
        return np.zeros(len(target))

    def is_within(gradient: Vector, share: float) -> bool:
        return bool(np.sqrt(gradient @ (gradient / size)) <= share * start)

    def error(slopes: Vector, gradient: Vector, least: float) -> float:
        return float(np.linalg.norm(gradient) / (least * np.linalg.norm(slopes) or np.nan))

    diagonal = _preconditioner(problem, l2)
    for scaling in (diagonal, None) if l2 and np.ptp(diagonal) > 1e-9 * diagonal.max() else (None,):
        slopes, least, longest = np.zeros(len(target)), l2, 0.0
        steps = _steps(problem, l2, slopes, gradient := target.copy(), scaling)
        for length in islice(steps, most_steps):
            if scaling is None:
                longest = max(longest, length)
                least = 1 / longest
            if is_within(gradient, GRADIENT) and (
                error(slopes, gradient, least) <= ERROR or is_within(gradient, EPS)
            ):
                break
        gradient = target - _curve(problem, l2, slopes)
        if is_within(gradient, DRIFT * GRADIENT) and error(slopes, gradient, least) <= tolerance:
            return slopes
    return None


def rough_slopes(
    problem: Centred, l2: float, start: Vector, slack: float, most_steps: int
) -> Vector | None:
    """Slopes whose error is at most `slack` of their size, or None if they are not reached."""
    slopes, target = start.copy(), problem.correlation
    gradient = target - _curve(problem, l2, slopes)
    steps = _steps(problem, l2, slopes, gradient, _preconditioner(problem, l2))
    for _ in range(most_steps):
        enough = max(slack * l2 * np.linalg.norm(slopes), GRADIENT * np.linalg.norm(target))
        if np.linalg.norm(gradient) <= enough:
            return slopes
        if next(steps, None) is None:
            break
    return None


def _curve(problem: Centred, l2: float, slopes: Vector) -> Vector:
    """(ZᵀWZ + l2·I)·slopes."""
    product = problem.pull(problem.times(slopes))
    product += l2 * slopes
    return product


def _steps(
    problem: Centred, l2: float, slopes: Vector, gradient: Vector, diagonal: Vector | None
) -> Iterator[float]:
    """Moves `slopes` and `gradient` in place, and gives the length of each step."""
    direction, before = np.zeros(len(slopes)), 1.0
    while True:
        scaled = gradient if diagonal is None else gradient / diagonal
        now = float(gradient @ scaled)
        direction *= now / before
        direction += scaled
        product = _curve(problem, l2, direction)
        if not (bend := direction @ product) > 0:
            return
        slopes += now / bend * direction
        gradient -= now / bend * product
        before = now
        yield float(now / bend)


def _sizes(problem: Centred, l2: float) -> Vector:
    """The diagonal. A column of zeros never moves, so any other size will do for it."""
    return np.where(problem.unit > 0, problem.curvature, problem.curvature.max(initial=0) or 1) + l2


def _preconditioner(problem: Centred, l2: float) -> Vector:
    """The diagonal, but no less than the typical eigenvalue that a wide design has.

    Most eigenvalues of such a design equal l2, and one step deals with them all unless unequal
    scaling parts them.
    """
    sizes, (rows, columns) = _sizes(problem, l2), problem.matrix.shape
    if columns <= rows:
        return sizes
    return np.maximum(sizes, problem.typical * columns / rows + l2)  # type: ignore[no-any-return]
