"""Minimise ½·wᵀGw − cᵀw + l1·‖w‖₁ + ½·l2·‖w‖², checked by its duality gap.

Given the signs, the minimum is a linear solve, and along a path the signs seldom change. So signs
are guessed and solved for exactly; coordinate descent steps in only when guessing fails.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.compiled import Loop
from olskit.models.penalised.sparse_rows import Centred

GAP = 1e-10  # relative to ½·yᵀy, the objective at zero
GUESSES = 8
MOST_ROUNDS = 400
MOST_SWEEPS = 2_000  # in one round


@dataclass(frozen=True)
class Quadratic:
    """G = XᵀX and c = Xᵀy. For a wide X, G is formed only among the columns in play."""

    correlation: Vector
    squares: float  # yᵀy
    gram: Matrix
    columns: Matrix | None = None  # Xᵀ

    @classmethod
    def of_gram(cls, both: Matrix) -> "Quadratic":
        return cls(both[-1, :-1], float(both[-1, -1]), np.ascontiguousarray(both[:-1, :-1]))

    @classmethod
    def of_rows(cls, both: Matrix) -> "Quadratic":
        columns, y = np.ascontiguousarray(both[:, :-1].T), both[:, -1]
        return cls(columns @ y, float(y @ y), np.zeros((0, 0)), columns)

    def scaled(self, scale: Vector) -> "Quadratic":
        """The problem with each column divided by its scale."""
        correlation = self.correlation / scale
        if self.columns is None:
            return Quadratic(correlation, self.squares, self.gram / scale / scale[:, None])
        return Quadratic(correlation, self.squares, self.gram, self.columns / scale[:, None])

    def among(self, at: Indices) -> Matrix:
        if self.columns is None:
            return self.gram.take(at, 0).take(at, 1)
        chosen = self.columns[at]
        return chosen @ chosen.T

    def gradient(self, slopes: Vector) -> Vector:
        """Xᵀ(y − Xw)."""
        if self.columns is None:
            return self.correlation - self.gram @ slopes  # type: ignore[no-any-return]
        at = np.flatnonzero(slopes)
        return self.correlation - self.columns @ (slopes[at] @ self.columns[at])  # type: ignore[no-any-return]


def descend(
    problem: Quadratic, start: Vector, gradient: Vector, l1: float, l2: float, positive: bool
) -> tuple[Vector, Vector]:
    """The minimum and its gradient."""
    slopes, sweeps = start.copy(), 4
    for turn in range(MOST_ROUNDS):
        pull = gradient if positive else np.abs(gradient)
        (wanted,), (active,) = ((pull > l1) & (slopes == 0)).nonzero(), slopes.nonzero()
        room = max(len(active) // 4, 64)
        if len(wanted) > room:
            wanted = wanted[np.argpartition(-pull[wanted], room)[:room]]
        at = np.concatenate([active, wanted])
        if len(at):
            gram, mine = problem.among(at), slopes[at]
            gram.flat[:: len(at) + 1] += l2
            left = gradient[at] - l2 * mine
            if not _guess_signs(gram, problem.correlation[at], mine, left, l1, positive):
                loop = _SWEEP.compiled() if sweeps * len(at) > 20_000 else _SWEEP
                loop(gram, mine, left, l1, positive, sweeps)
                _step_along_signs(gram, mine, left, l1)
                sweeps = min(2 * sweeps, MOST_SWEEPS)
            slopes[at] = mine
            gradient = problem.gradient(slopes)
        gap, violation = duality_gap(problem, slopes, gradient, l1, l2, positive)
        # With no l1 penalty the gap is not defined, so the optimality conditions decide alone.
        if violation <= 1e-12 or (
            turn > 8 and gap <= GAP * problem.squares / 2 and violation < 1e-7
        ):
            return slopes, gradient
    raise OlskitError(
        "The lasso did not converge. Raise alpha, keep standardize=True, or drop columns that "
        "nearly repeat others."
    )


def coast(
    problem: Quadratic, slopes: Vector, gradient: Vector, l1: float, later: Vector, positive: bool
) -> tuple[Matrix, Matrix]:
    """The lasso's minima and gradients at `later` penalties, for as long as no sign changes.

    Until one does, both are straight lines in the penalty. The problem must hold its G.
    """
    (at,) = slopes.nonzero()
    signs, direction = np.sign(slopes), np.zeros(len(slopes))
    if len(at):
        inner = problem.among(at)
        root, direction[at], failed = lapack.dposv(inner.T, signs[at])
        later = later[:0] if failed or _is_singular(root, inner, 1e-4) else later
    fall = (l1 - later)[:, None]
    path = slopes + fall * direction
    pulls = gradient - fall * (problem.gram @ direction)
    resting = (pulls if positive else np.abs(pulls)) <= later[:, None]
    held = np.where(signs, path * signs > 0, resting)
    count = np.append(held.all(axis=1), False).argmin()
    return path[:count], pulls[:count]


def _is_singular(root: Matrix, gram: Matrix, share: float) -> bool:
    return bool((root.diagonal() ** 2 < share * gram.diagonal()).any())


def _guess_signs(
    gram: Matrix, target: Vector, slopes: Vector, left: Vector, l1: float, positive: bool
) -> bool:
    """A primal-dual active-set search. On success `slopes` becomes the exact minimum."""
    signs = np.where(slopes != 0, np.sign(slopes), np.sign(left))
    for _ in range(GUESSES):
        (at,), trial = signs.nonzero(), np.zeros(len(signs))
        if len(at):
            inner = gram if len(at) == len(signs) else gram.take(at, 0).take(at, 1)
            root, trial[at], failed = lapack.dposv(inner.T, target[at] - l1 * signs[at])
            if failed or _is_singular(root, inner, 1e-11):
                return False
        pull = target - gram @ trial
        flipped = trial * signs < 0
        entering = (signs == 0) & ((pull if positive else np.abs(pull)) > l1 * (1 + 1e-13))
        if not (flipped.any() or entering.any()):
            slopes[:] = trial
            return True
        signs = np.where(flipped, 0, np.where(entering, np.sign(pull), signs))
    return False


def _step_along_signs(gram: Matrix, slopes: Vector, left: Vector, l1: float) -> None:
    """Newton steps that stop where a slope reaches zero. They cross valleys that slow sweeps."""
    for _ in range(GUESSES):
        at = np.flatnonzero(slopes)
        if not len(at):
            return
        inner = gram.take(at, 0).take(at, 1)
        inner.flat[:: len(at) + 1] *= 1 + 1e-11
        _, step, failed = lapack.dposv(inner.T, left[at] - l1 * np.sign(slopes[at]))
        if failed:
            return
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.where(step * slopes[at] < 0, -slopes[at] / step, np.inf)
        step *= min(reach.min(), 1)
        slopes[at] += step
        left -= step @ gram[at]
        if reach.min() >= 1:
            return
        slopes[at[reach.argmin()]] = 0


def _sweep(
    gram: Matrix, slopes: Vector, left: Vector, l1: float, positive: bool, count: int
) -> None:
    for _ in range(count):
        for j in range(len(slopes)):
            if gram[j, j] > 0:
                pull = left[j] + gram[j, j] * slopes[j]
                shrunk = max(pull - l1, 0.0) if pull > 0 or positive else min(pull + l1, 0.0)
                change = shrunk / gram[j, j] - slopes[j]
                if change != 0:
                    slopes[j] = shrunk / gram[j, j]
                    left -= change * gram[j]


_SWEEP = Loop(_sweep)


def duality_gap(
    problem: Quadratic | Centred,
    slopes: Vector,
    gradient: Vector,
    l1: float,
    l2: float,
    positive: bool,
) -> tuple[float, float]:
    """The gap, and the worst breach of the optimality conditions relative to the largest pull."""
    pull = gradient - l2 * slopes
    size = pull if positive else np.abs(pull)
    breach = np.where(slopes != 0, np.abs(pull - l1 * np.sign(slopes)), size - l1).max()
    rss = problem.squares - slopes @ (problem.correlation + pull)
    share = l1 / size.max() if size.max() > l1 > 0 else 1.0
    gap = rss * (1 - share) ** 2 / 2 + l1 * np.abs(slopes).sum() - share * (slopes @ pull)
    return max(float(gap), 0.0), float(breach / (np.abs(problem.correlation).max() or 1))
