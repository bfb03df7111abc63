"""Minimise ½·‖y − Zw‖² + l1·‖w‖₁ + ½·l2·‖w‖² for a sparse Z, checked by its optimality conditions.

Coordinate descent (Friedman, Hastie and Tibshirani, 2010) runs over the columns in play, which are
those with a slope and those that most want one. Momentum carries it along the nearly flat valleys
that a wide design has, and is dropped when it points uphill (O'Donoghue and Candès, 2015).
"""

from collections.abc import Callable

import numpy as np

from olskit.linalg.arrays import Indices, Vector
from olskit.linalg.compiled import Loop
from olskit.models.penalised.sparse_rows import Centred

# How far a condition may be missed, relative to the sizes of the terms in it.
BREACH = 1e-13
MOST_ROUNDS = 150
MORE_SWEEPS = 10  # in each round than in the last, as the columns in play become surer
# Momentum magnifies the rounding in the residuals, so they are computed afresh this often.
FRESH_RESIDUALS = 20
FIRST_COLUMNS = 1_000  # that may enter at once. After that, the number in play may double.
# A round works until it has cut the worst breach to this share, since others may yet enter.
PROGRESS = 0.01
# Over fewer entries than this, a round in plain Python takes less time than loading numba.
COMPILED_ENTRIES = 5_000


def lasso_slopes(
    problem: Centred, start: Vector, l1: float, l2: float, positive: bool, slack: float = 0.0
) -> Vector | None:
    """The minimum, or None if it is not reached. Conditions may be missed by `slack`·l1."""
    slopes, norms = start.copy(), np.sqrt(problem.curvature)
    at = np.flatnonzero(slopes)
    part = problem.among(at)
    for turn in range(MOST_ROUNDS):
        residuals = part.residuals(slopes[at])
        breach = _breaches(problem.pull(residuals) - l2 * slopes, slopes, l1, positive)
        terms = np.sqrt(problem.squares) + np.linalg.norm(slopes[at] * norms[at])
        allowed = np.maximum(BREACH * (terms * norms + l2 * np.abs(slopes)), slack * l1)
        wanting = breach > allowed
        if not wanting.any():
            return slopes
        worst = (breach[wanting] / norms[wanting]).max()
        wanting[at] = False
        if len(wanted := np.flatnonzero(wanting)) or np.count_nonzero(slopes[at]) < len(at) / 2:
            at = at[slopes[at] != 0]
            if len(wanted) > (room := max(len(at), FIRST_COLUMNS)):
                wanted = wanted[np.argpartition(-breach[wanted] / norms[wanted], room)[:room]]
            at = np.sort(np.concatenate([at, wanted]))
            part = problem.among(at)
        enough = np.maximum(allowed[at] / 2, PROGRESS * worst * norms[at])
        sweep = _sweeper(part, l1, l2, positive, enough)
        slopes[at] = _accelerate(sweep, part, slopes[at], residuals, MORE_SWEEPS * (turn + 1))
    return None


def _breaches(pull: Vector, slopes: Vector, l1: float, positive: bool) -> Vector:
    """At the minimum a slope's pull is l1 times its sign, and a zero's is at most l1."""
    breach = (pull if positive else np.abs(pull)) - l1
    at = np.flatnonzero(slopes)
    breach[at] = np.abs(pull[at] - l1 * np.sign(slopes[at]))
    return breach


def _accelerate(
    sweep: Callable[[Vector, Vector], bool],
    part: Centred,
    slopes: Vector,
    residuals: Vector,
    most_sweeps: int,
) -> Vector:
    """Each sweep starts a little beyond where the last one ended."""
    start, start_residuals, run = slopes, residuals.copy(), 0
    for count in range(1, most_sweeps + 1):
        before, residuals_before = slopes, residuals
        slopes, residuals = start.copy(), start_residuals
        if sweep(slopes, residuals):
            break
        move = slopes - before
        run = 0 if (start - slopes) @ (move * part.curvature) > 0 else run + 1
        if count % FRESH_RESIDUALS == 0:
            residuals, residuals_before = part.residuals(slopes), part.residuals(before)
        momentum = run / (run + 3)
        start = slopes + momentum * move
        start_residuals = residuals + momentum * (residuals - residuals_before)
    return slopes


def _sweeper(
    part: Centred, l1: float, l2: float, positive: bool, enough: Vector
) -> Callable[[Vector, Vector], bool]:
    """Moves slopes and residuals in place. True if it met no breach of more than `enough`."""
    matrix = part.matrix
    loop = _SWEEP.compiled() if matrix.nnz > COMPILED_ENTRIES else _SWEEP
    # Numba checks no sign of an index that is unsigned.
    rows = matrix.indices.astype(np.uint32 if len(part.weight) < 2**32 else np.uint64)
    entries = matrix.indptr.astype(np.uint64), rows, matrix.data, matrix.data * part.weight[rows]
    columns = part.mean, part.centre, part.unit, part.curvature, enough
    penalty = float(l1), float(l2), bool(positive)
    return lambda slopes, residuals: loop(
        *entries, *columns, slopes, residuals, float(part.weight @ residuals), *penalty
    )


def _sweep(
    starts: Indices,
    rows: Indices,
    values: Vector,
    weighted: Vector,
    mean: Vector,
    centre: Vector,
    unit: Vector,
    curvature: Vector,
    enough: Vector,
    slopes: Vector,
    residuals: Vector,
    average: float,
    l1: float,
    l2: float,
    positive: bool,
) -> bool:
    """Forwards and back, since momentum needs a symmetric step.

    Centring moves all residuals alike, so that part is kept as one number, `level`.
    """
    level = 0.0
    for backwards in (False, True):
        settled = True
        for turn in range(len(slopes)):
            j = len(slopes) - 1 - turn if backwards else turn
            total = level * mean[j] - centre[j] * average
            for entry in range(starts[j], starts[j + 1]):
                total += weighted[entry] * residuals[rows[entry]]
            pull = total * unit[j] + curvature[j] * slopes[j]
            shrunk = max(pull - l1, 0.0) if pull > 0 or positive else min(pull + l1, 0.0)
            slope = shrunk / (curvature[j] + l2)
            move = abs(slope - slopes[j]) * (curvature[j] + l2)
            # A copy of a column in play is on the very edge of entering. Rounding must not tip it.
            if move > (0 if slopes[j] else enough[j] / 8):
                settled = settled and move <= enough[j]
                change = (slope - slopes[j]) * unit[j]
                for entry in range(starts[j], starts[j + 1]):
                    residuals[rows[entry]] -= change * values[entry]
                level += change * centre[j]
                average -= change * (mean[j] - centre[j])
                slopes[j] = slope
    residuals += level
    return settled


_SWEEP = Loop(_sweep)
