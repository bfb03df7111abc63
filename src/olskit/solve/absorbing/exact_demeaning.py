"""Absorbing effects in double-double, for data on which float64 would lose digits.

A far row, a heavy weight or effects that dwarf the noise leave little of a column, and its rounding
is then a large part of that. Iterative refinement mends it: demean exactly, and absorb what is left
in each level's sum again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.sample import Blocks, Sample
from olskit.errors import OlskitError
from olskit.linalg import extended
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import ALL_SLICES, Extended, two_product
from olskit.linalg.loops import group_sums
from olskit.linalg.orthogonal import orthogonalise
from olskit.solve.absorbing.trends import entries, reciprocal

# Terms this many times the size of what they leave cost it 4 digits, and float64 keeps 11.
MOST_CANCELLATION = 1e4
# Refinement ends when a level's sum is wrong by this share of its column's norm, which is far below
# the data's own last digit. A round usually gains six digits or more.
SETTLED = 1e-24
# Centred times are rounded, so what trends leave stops falling at about this share.
SETTLED_WITH_TRENDS = 1e-15
MOST_ROUNDS = 8
# A correction needs few digits, and its sums are rounded, so the solver's goal is eased by this.
SOLVER_SLACK = 1e10

#: Each factor's effects, from each level's weighted sums and each column's sum of squares.
Projection = Callable[[list[Matrix], Vector], list[Matrix]]


def loses_digits(within: Sample, norms: Vector) -> bool:
    """Whether the effects and earlier columns leave too little of a column's former norm."""
    gram = within.moments().gram.hi
    assert within.noise is not None
    # A regressor of which only rounding is left is aliased, and has no digits to lose.
    live = gram.diagonal() > within.noise**2
    live[0], live[-1] = False, True
    transform, left, _ = orthogonalise(gram[live][:, live], np.ones(live.sum() - 1, bool))
    return bool((norms[live] ** 2 @ transform**2 > MOST_CANCELLATION**2 * left).any())


@dataclass(frozen=True)
class ExactDemeaning:
    """The step that takes each round's effects from a block, and keeps what rounding would lose."""

    plain: Blocks
    factors: Sequence[Groups]
    rounds: tuple[list[Matrix], ...]

    @property
    def effects(self) -> list[Matrix]:
        return [np.sum(parts, axis=0) for parts in zip(*self.rounds, strict=True)]

    def __call__(self, block: Block) -> Block:
        exact = block if block.low is not None else self.plain.one(block.chunk, exact=True)[0]
        assert exact is not None
        block = exact.densified()
        assert block.low is not None
        found = [entries(factor, block.chunk, block.kept) for factor in self.factors]
        for j in range(1, block.width):
            column = Extended(block.dense[:, j], block.low[:, j])
            for effects in self.rounds:
                for effect, own in zip(effects, found, strict=True):
                    for codes, values in own:
                        part = effect[:, j - 1][codes]
                        column = column - (part if values is None else two_product(part, values))
            block.dense[:, j], block.low[:, j] = column.hi, column.lo
        return block


def exact_demeaning(
    sample: Sample,
    factors: Sequence[Groups],
    weights: list[Vector],
    project: Projection,
    effects: list[Matrix],
    squares: Vector,
) -> ExactDemeaning:
    """Refine the float64 `effects` of columns whose sums of `squares` are given."""
    step = ExactDemeaning(sample.blocks, factors, (effects,))
    floor, before = SETTLED**2 * squares, np.full(len(squares), np.inf)
    rounding = SETTLED_WITH_TRENDS**2 * squares * any(factor.trend for factor in factors)
    for _ in range(MOST_ROUNDS):
        found = sample.then(step).reduce(partial(_level_sums, factors), exact=True)
        sums = [np.vstack([part.hi for part in parts]) for parts in found]
        left = sum(
            reciprocal(weight) @ total**2 for weight, total in zip(weights, sums, strict=True)
        )
        if np.all((left <= floor) | ((left <= rounding) & (left > before / 4))):
            return step
        before = np.minimum(before, left)
        step = replace(
            step, rounds=(*step.rounds, project(sums, SOLVER_SLACK * np.maximum(left, floor)))
        )
    raise OlskitError(
        "The fixed effects did not converge: the weights differ too much in size. Absorb one "
        "factor, and write the others as C(factor)."
    )


def _level_sums(factors: Sequence[Groups], block: Block) -> tuple[tuple[Extended, ...], ...]:
    assert block.low is not None
    rows = Extended(block.dense[:, 1:], block.low[:, 1:])
    rows = rows if block.weight is None else rows * block.weight[:, None]

    def sums(factor: Groups) -> tuple[Extended, ...]:
        found = entries(factor, block.chunk, block.kept)
        add = partial(group_sums, found[0][0], count=factor.count)
        parts = (rows if values is None else rows * values[:, None] for _, values in found)
        return tuple(extended.sums(part, add, ALL_SLICES) for part in parts)

    return tuple(map(sums, factors))


def total_squares(sample: Sample, mean: float) -> float:
    """Σw(y − ȳ)², by the corrected two-pass formula (Chan, Golub and LeVeque, 1983)."""

    def sums(block: Block) -> Vector:
        weight = np.ones(block.size) if block.weight is None else block.weight
        centred = block.dense[:, -1] - mean
        return np.array([weight.sum(), weight @ centred, weight @ centred**2])

    count, first, second = sample.reduce(sums)
    return max(float(second - first**2 / count), 0.0)
