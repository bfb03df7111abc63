"""Minimise ½·‖y − Zw‖² + l1·‖w‖₁ + ½·l2·‖w‖² for a sparse Z, checked by its optimality conditions.

Coordinate descent (Friedman, Hastie and Tibshirani, 2010) runs over the columns in play, which are
those with a slope and those that most want one. Where it is slow, conjugate gradients solve for the
signs that it has found.
"""

import numpy as np

from olskit.linalg.arrays import Indices, Vector
from olskit.linalg.compiled import Loop
from olskit.models.penalised.conjugate import curve, roughly
from olskit.models.penalised.sparse_rows import Centred

# How far a condition may be missed, relative to the sizes of the terms in it.
BREACH = 1e-13
MOST_ROUNDS = 1_000
SWEEPS = 5  # in one round
FIRST_COLUMNS = 1_000  # that may enter at once. After that, the number in play may double.
# A round works until it has cut the worst breach to this share, since others may yet enter.
PROGRESS = 0.01
# Conjugate gradients get this many more steps in each round, as the signs become surer.
MORE_STEPS = 5
HALVINGS = 8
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
        mine = slopes[at]
        enough = np.maximum(allowed[at] / 2, PROGRESS * worst * norms[at])
        if not _sweeps(part, mine, residuals, l1, l2, positive, enough):
            _step_along_signs(part, mine, l1, l2, enough, MORE_STEPS * (turn + 1))
        slopes[at] = mine
    return None


def _breaches(pull: Vector, slopes: Vector, l1: float, positive: bool) -> Vector:
    """At the minimum a slope's pull is l1 times its sign, and a zero's is at most l1."""
    breach = (pull if positive else np.abs(pull)) - l1
    at = np.flatnonzero(slopes)
    breach[at] = np.abs(pull[at] - l1 * np.sign(slopes[at]))
    return breach


def _sweeps(
    part: Centred,
    slopes: Vector,
    residuals: Vector,
    l1: float,
    l2: float,
    positive: bool,
    enough: Vector,
) -> bool:
    """Moves `slopes` in place. True once a sweep meets no breach of more than `enough`."""
    matrix = part.matrix
    loop = _SWEEP.compiled() if matrix.nnz > COMPILED_ENTRIES else _SWEEP
    rows = matrix.indices.astype(np.uint32 if len(residuals) < 2**32 else np.uint64)
    entries = matrix.indptr.astype(np.uint64), rows, matrix.data, matrix.data * part.weight[rows]
    columns = part.mean, part.centre, part.unit, part.curvature, enough
    state = slopes, residuals, float(part.weight @ residuals)
    return bool(loop(*entries, *columns, *state, float(l1), float(l2), bool(positive)))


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
    """Centring moves all residuals alike, so that part is kept as one number, `level`."""
    level = 0.0
    for _ in range(SWEEPS):
        settled = True
        for j in range(len(slopes)):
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
        if settled:
            return True
    return False


_SWEEP = Loop(_sweep)


def _step_along_signs(
    part: Centred, slopes: Vector, l1: float, l2: float, enough: Vector, most_steps: int
) -> None:
    """A Newton step, in which a slope that would cross zero stops there. It is halved to fit."""
    at = np.flatnonzero(slopes)
    active, mine, signs = part.among(at), slopes[at], np.sign(slopes[at])
    gradient = active.pull(active.residuals(mine)) - l2 * mine - l1 * signs
    step = roughly(active, l2, gradient, enough[at], most_steps)[0]
    for _ in range(HALVINGS):
        change = np.where((mine + step) * signs > 0, step, -mine)
        if change @ (gradient - curve(active, l2, change) / 2) > 0:
            slopes[at] += change
            return
        step /= 2
