"""Forward selection among groups of columns, on their cross-products alone."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from olskit.audit.findings import LEVEL
from olskit.diagnostics.added_columns import SPANNED, added_test, explained, orthonormal
from olskit.inference.wald import Test
from olskit.linalg.arrays import Matrix, Vector

MOST_STEPS = 6
# Fewer residual degrees of freedom than this cannot vouch for an added term.
FEWEST_DF = 4


@dataclass(frozen=True)
class Selected:
    choice: int
    columns: Matrix  # combinations that are orthonormal, and orthogonal to those of earlier steps
    test: Test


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
) -> Selected:
    combinations = orthonormal(gram, floor, columns)
    effects = gram[target] @ combinations
    test = added_test(effects @ effects, len(effects), gram[target, target], df)
    return Selected(choice, combinations, test)


def forward(
    gram: Matrix,
    floor: Vector,
    choices: Sequence[tuple[Hashable, Sequence[int]]],
    target: int,
    df: float,
    least_share: float,
) -> list[Selected]:
    """The best choice, then any that still explain `least_share` beyond doubt. One for each key."""
    steps: list[Selected] = []
    remaining = {at: columns for at, (_, columns) in enumerate(choices)}
    residualise = np.eye(len(gram))
    while len(steps) < MOST_STEPS and (order := ranking(gram, floor, remaining, target, df)):
        step = _step(gram, floor, order[0], remaining[order[0]], target, df)
        along = gram @ step.columns
        share = along[target] @ along[target] / gram[target, target]
        worthwhile = step.test.p * len(choices) < LEVEL and share >= least_share
        if worthwhile or not steps:
            steps.append(Selected(step.choice, residualise @ step.columns, step.test))
        if not worthwhile or share > 1 - SPANNED:
            break
        residualise = residualise - steps[-1].columns @ along.T
        gram, df = gram - along @ along.T, df - along.shape[1]
        key = choices[step.choice][0]
        remaining = {at: columns for at, columns in remaining.items() if choices[at][0] != key}
    return steps
