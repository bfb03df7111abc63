"""One Newton step: a pass for the weighted cross-products, and the solver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.sample import Blocks, Moments, Sample
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import extend
from olskit.linalg.orthogonal import orthogonalise
from olskit.models.glm.linear import Linear, Working
from olskit.models.glm.response import Response, Totals, total
from olskit.solve.absorbing.demeaning import Absorbed, absorb, demean
from olskit.solve.absorbing.panel import Panel
from olskit.solve.absorbing.reweighting import Adding, LevelSums, Within, within
from olskit.solve.regression import solve_from_references
from olskit.solve.solution import Solution

# Beyond this size, a row's η is judged by its relative change: it has no more digits to settle.
FAR = 100.0
# Demeaning is iterative, so a column of which it leaves less than this share is absorbed.
DEMEANING_NOISE = 1e-9
ALIASED_NOISE = 1e-6  # for one that was found so, whatever the weights have become since
# Cross-products cannot settle a column of whose squares the effects leave less than this share.
DOUBTFUL = 1e-6
# Far from the maximum, it is enough to cut the error in the effects' equations to this share.
ROUGHLY = 1e-2
# A step needs 6 of the solver's 11 digits, since the next one mends its error.
STEP_SLACK = 1e5


@dataclass(frozen=True)
class Likelihood:
    """What is to be maximised: the rows, the response, and the columns and effects to fit."""

    sample: Sample
    response: Response
    totals: Totals
    columns: list[int]
    panel: Panel | None = None


@dataclass(frozen=True)
class Point:
    """What a pass finds at one value of the coefficients."""

    working: Working
    deviance: float
    moved: float  # the largest change in any row's η, in the step that led here
    gram: Matrix  # of the working block, less any `known` effects
    levels: LevelSums | None = None
    known: list[Matrix] | None = None


@dataclass(frozen=True)
class Step:
    change: Linear
    solution: Solution
    decrement: float  # scoreᵀ·information⁻¹·score: the fall in deviance that the step promises
    within: Within | None = None
    weight: float = np.nan  # the sum of the rows' information

    @property
    def known(self) -> list[Matrix] | None:
        """The effects in the regressors, which will change little. The response will be new."""
        if self.within is None:
            return None
        kept = np.append(np.ones(len(self.within.gram) - 2), 0)
        return [effects * kept for effects in self.within.effects]

    @property
    def columns(self) -> list[int]:
        """Those that are not aliased."""
        return sorted(self.solution.columns[self.solution.estimated].tolist())


def visit(
    likelihood: Likelihood,
    working: Working,
    last: Linear | None = None,
    known: list[Matrix] | None = None,
) -> Point:
    """`last` is the step that led here, and `known` the effects that it found in the columns."""
    sample, panel = likelihood.sample, likelihood.panel
    adding = None if panel is None else Adding.to(sample, panel, known)
    found = sample.source.reduce(partial(_sums, sample.blocks, working, last, adding))
    assert found is not None
    (gram, deviance, moved), levels = found
    return Point(working, deviance, max(moved), gram, levels, known)


def _sums(
    blocks: Blocks, working: Working, last: Linear | None, adding: Adding | None, chunk: Chunk
) -> tuple[Any, LevelSums | None]:
    levels, found = None, []
    with np.errstate(over="ignore", invalid="ignore"):  # a step too far, which will be halved
        for block in blocks.of(chunk):
            block, deviance, linear = working.with_deviance(block)
            moved = largest_change(last, block, linear)
            if adding is not None:
                levels, block = adding.add(levels or adding.zeros(block.width), block)
            found.append((weighted_gram(block), deviance, [moved]))
    return merge_all(found), levels


def weighted_gram(block: Block) -> Matrix:
    """ZᵀWZ. A dense block is scaled in place, and so is spent."""
    weight = block.weight
    if block.parts or weight is None:
        return block.gram(weight)
    np.multiply(block.dense.T, np.sqrt(weight), out=block.dense.T)
    return block.gram(None)


def largest_change(last: Linear | None, block: Block, linear: Vector) -> float:
    if last is None:
        return np.inf
    change = last(block)
    if max(linear.max(), -linear.min()) > FAR:
        change /= np.maximum(np.minimum(np.abs(linear), np.abs(linear - change)) / FAR, 1)
    return float(max(change.max(), -change.min()))


def reach(likelihood: Likelihood, change: Linear) -> float:
    """The largest change that a step makes in any row's η."""
    return max(likelihood.sample.reduce(lambda block: [float(np.abs(change(block)).max())]))


def step_from(likelihood: Likelihood, point: Point, roughly: bool = False) -> Step:
    """`roughly` allows absorbed effects that are only near enough for the next step to mend."""
    sample, panel = likelihood.sample.then(point.working), likelihood.panel
    if panel is None:
        solution = _solve(likelihood, sample, point.gram)
        decrement = float(solution.qty @ solution.qty)
        return Step(Linear.of(solution), solution, decrement, weight=point.gram[0, 0])
    assert point.levels is not None
    found = within(panel, point.levels, point.gram, point.known, ROUGHLY * roughly)
    if point.known is None and _may_be_absorbed(point.gram, found.gram, likelihood.columns):
        return regress_on(likelihood, sample)
    solution = _solve(likelihood, less_effects(sample, panel, found.effects), found.gram)
    change = Linear.of(solution, panel.factors, found.effects)
    return Step(change, solution, found.explained + float(solution.qty @ solution.qty), found)


def _solve(likelihood: Likelihood, sample: Sample, gram: Matrix) -> Solution:
    moments = partial(known_moments, sample, likelihood.totals, gram)
    return solve_from_references(sample, likelihood.columns, moments=moments, slack=STEP_SLACK)[0]


def _may_be_absorbed(before: Matrix, after: Matrix, columns: list[int]) -> bool:
    """Whether the effects and earlier columns leave so little of one that its rows must tell."""
    at = [*columns, -1]
    _, left, independent = orthogonalise(after[np.ix_(at, at)], np.ones(len(columns), bool))
    return not (independent & (left[:-1] > DOUBTFUL * before.diagonal()[columns])).all()


def less_effects(sample: Sample, panel: Panel, effects: list[Matrix]) -> Sample:
    return sample.then(partial(demean, panel.factors, effects), shift=np.zeros(len(sample.names)))


def known_moments(sample: Sample, totals: Totals, gram: Matrix, slices: int) -> Moments:
    """The cross-products in hand, unless the solver wants more digits."""
    if slices:
        return sample.moments(slices)
    return Moments(extend(gram), 0, totals.nobs, 0.0, totals.dropped)


def holding(values: Callable[[Block], Vector], block: Block) -> Block:
    """The block with these values as its response, and no weights."""
    block.dense[:, -1] = values(block)
    if block.low is not None:
        block.low[:, -1] = 0
    return replace(block, precision=np.ones(block.size), freq=None)


def regress_on(likelihood: Likelihood, sample: Sample, slack: float = STEP_SLACK) -> Step:
    """The last column of a sample's blocks, on the likelihood's columns and effects."""
    if likelihood.panel is None:
        solution, _ = solve_from_references(sample, likelihood.columns, slack=slack)
        return Step(Linear.of(solution), solution, float(solution.qty @ solution.qty))
    rest, absorbed = demeaned(likelihood, sample)
    solution, _ = solve_from_references(rest, likelihood.columns)
    change = Linear.of(solution, absorbed.factors, absorbed.effects)
    squares = sample.reduce(lambda block: total(change(block) ** 2, block.weight))
    return Step(change, solution, squares)


def demeaned(likelihood: Likelihood, sample: Sample) -> tuple[Sample, Absorbed]:
    """Any column that the likelihood leaves out is marked as noise, so that it stays aliased."""
    assert likelihood.panel is not None
    rest, absorbed = absorb(sample, likelihood.panel)
    assert rest.noise is not None
    shares = np.full(len(sample.names), ALIASED_NOISE)
    shares[likelihood.columns], shares[-1] = DEMEANING_NOISE, 0
    return replace(rest, noise=np.maximum(rest.noise, shares * absorbed.norms)), absorbed
