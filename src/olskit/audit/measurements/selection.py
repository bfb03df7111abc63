"""Forward selection among groups of columns, on their cross-products alone."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from olskit.audit.study import LEVEL
from olskit.inference.wald import Test, f_test
from olskit.linalg.arrays import Indices, Matrix, Vector

# A column with less than this share of its sum of squares left is spanned by the others.
SPANNED = 1e-9
MOST_STEPS = 6
# Fewer residual degrees of freedom than this cannot vouch for an added term.
FEWEST_DF = 4


@dataclass(frozen=True)
class Step:
    choice: int
    columns: Matrix  # combinations that are orthonormal, and orthogonal to those of earlier steps
    test: Test


def orthonormal(gram: Matrix, floor: Vector, columns: Sequence[int]) -> Matrix:
    """Orthonormal combinations of some columns, leaving out any with `floor` or less left."""
    kept, combinations = _independent(gram, floor, columns)
    result = np.zeros((len(gram), len(kept)))
    result[kept] = combinations
    return result


def _independent(gram: Matrix, floor: Vector, columns: Sequence[int]) -> tuple[Indices, Matrix]:
    """The columns that a pivoted Cholesky factor keeps, and the inverse of that factor."""
    at = np.array([c for c in columns if gram[c, c] > floor[c] > 0], np.int64)
    own = gram.take(at, 0).take(at, 1)
    if len(at) < 2:
        return at, own**-0.5
    scale = floor.take(at) ** -0.5
    own *= scale * scale[:, None]
    root, order, rank, _ = lapack.dpstrf(own, tol=1.0)
    kept = order[:rank] - 1
    inverse = lapack.dtrtrs(root[:rank, :rank], np.eye(rank))[0]
    return at.take(kept), inverse * scale.take(kept)[:, None]


def explained(
    gram: Matrix, floor: Vector, columns: Sequence[int], target: int
) -> tuple[float, int]:
    """The sum of squares of the target that the columns explain, and their rank."""
    if len(columns) == 1:
        size = gram[columns[0], columns[0]]
        spanned = not size > floor[columns[0]] > 0
        return (0.0, 0) if spanned else (gram[columns[0], target] ** 2 / size, 1)
    kept, combinations = _independent(gram, floor, columns)
    effects = gram[target].take(kept) @ combinations
    return float(effects @ effects), len(effects)


def added_test(gain: float, rank: int, total: float, df: float) -> Test:
    """The classical F test of columns that take `gain` from a sum of squares on `df`."""
    if not rank or df <= rank or not total > 0:
        return Test(np.nan, np.nan, rank, note="there is nothing left to test")
    left = max(total - gain, 1e-15 * total)
    return f_test(gain / rank / (left / (df - rank)), rank, df - rank)


def centred(gram: Matrix) -> tuple[Matrix, Vector]:
    """Cross-products about the means, when column 0 is the constant; and their floors."""
    return gram - np.outer(gram[0], gram[0] / gram[0, 0]), SPANNED * gram.diagonal()


def ranking(
    gram: Matrix, floor: Vector, choices: dict[int, Sequence[int]], target: int, df: float
) -> list[int]:
    """The choices that add something, the best by BIC first."""
    total, scored = gram[target, target], []
    for choice, columns in choices.items() if total > 0 else ():
        gain, rank = explained(gram, floor, columns, target)
        if rank and df - rank >= FEWEST_DF:
            score = df * math.log(max(1 - gain / total, 1e-12)) + rank * math.log(df)
            # Ties go to the earlier choice, whatever the rounding.
            scored.append((round(float(score), 6), choice))
    return [choice for _, choice in sorted(scored)]


def _step(
    gram: Matrix, floor: Vector, choice: int, columns: Sequence[int], target: int, df: float
) -> Step:
    combinations = orthonormal(gram, floor, columns)
    effects = gram[target] @ combinations
    test = added_test(effects @ effects, len(effects), gram[target, target], df)
    return Step(choice, combinations, test)


def forward(
    gram: Matrix,
    floor: Vector,
    choices: Sequence[tuple[Hashable, Sequence[int]]],
    target: int,
    df: float,
    least_share: float,
) -> list[Step]:
    """The best choice, then any that still explain `least_share` beyond doubt. One for each key."""
    steps: list[Step] = []
    remaining = {at: columns for at, (_, columns) in enumerate(choices)}
    residualise = np.eye(len(gram))
    while len(steps) < MOST_STEPS and (order := ranking(gram, floor, remaining, target, df)):
        step = _step(gram, floor, order[0], remaining[order[0]], target, df)
        along = gram @ step.columns
        share = along[target] @ along[target] / gram[target, target]
        worthwhile = step.test.p * len(choices) < LEVEL and share >= least_share
        if worthwhile or not steps:
            steps.append(Step(step.choice, residualise @ step.columns, step.test))
        if not worthwhile or share > 1 - SPANNED:
            break
        residualise = residualise - steps[-1].columns @ along.T
        gram, df = gram - along @ along.T, df - along.shape[1]
        key = choices[step.choice][0]
        remaining = {at: columns for at, columns in remaining.items() if choices[at][0] != key}
    return steps
