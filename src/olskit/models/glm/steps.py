"""One Newton step: a pass for the weighted cross-products, and the solver."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.design.sample import Moments, Sample
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.extended import extend
from olskit.models.glm.linear import Linear, Working
from olskit.models.glm.response import Response, Totals
from olskit.solve.absorbing.demeaning import Absorbed, absorb
from olskit.solve.absorbing.panel import Panel
from olskit.solve.regression import solve_from_references
from olskit.solve.solution import Solution

# Beyond this size, a row's η is judged by its relative change: it has no more digits to settle.
FAR = 100.0
# Demeaning is iterative, so a column of which it leaves less than this share is absorbed.
DEMEANING_NOISE = 1e-9
ALIASED_NOISE = 1e-6  # for one that was found so, whatever the weights have become since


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
    gram: Matrix  # of the working block


@dataclass(frozen=True)
class Step:
    change: Linear
    solution: Solution
    decrement: float  # scoreᵀ·information⁻¹·score: the fall in deviance that the step promises

    @property
    def columns(self) -> list[int]:
        """Those that are not aliased."""
        return sorted(self.solution.columns[self.solution.estimated].tolist())


def visit(likelihood: Likelihood, working: Working, last: Linear | None = None) -> Point:
    """`last` is the step that led here."""
    gram, deviance, moved = likelihood.sample.reduce(partial(_sums, working, last))
    return Point(working, deviance, max(moved), gram)


def _sums(working: Working, last: Linear | None, block: Block) -> tuple[Any, float, list[float]]:
    with np.errstate(over="ignore", invalid="ignore"):  # a step too far, which will be halved
        block, deviance, linear = working.with_deviance(block)
        moved = largest_change(last, block, linear)
        return weighted_gram(block), deviance, [moved]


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


def step_from(likelihood: Likelihood, point: Point) -> Step:
    sample = likelihood.sample.then(point.working)
    if likelihood.panel is not None:
        return regress_on(likelihood, sample)
    moments = partial(known_moments, sample, likelihood.totals, point.gram)
    solution, _ = solve_from_references(sample, likelihood.columns, moments=moments)
    return Step(Linear.of(solution), solution, float(solution.qty @ solution.qty))


def known_moments(sample: Sample, totals: Totals, gram: Matrix, slices: int) -> Moments:
    """The cross-products in hand, unless the solver wants more digits."""
    if slices:
        return sample.moments(slices)
    return Moments(extend(gram), 0, totals.nobs, 0.0, totals.dropped)


def regress_on(likelihood: Likelihood, sample: Sample) -> Step:
    """The last column of a sample's blocks, on the likelihood's columns and effects."""
    if likelihood.panel is None:
        solution, _ = solve_from_references(sample, likelihood.columns)
        return Step(Linear.of(solution), solution, float(solution.qty @ solution.qty))
    within, absorbed = demeaned(likelihood, sample)
    solution, _ = solve_from_references(within, likelihood.columns)
    change = Linear.of(solution, absorbed.factors, absorbed.effects)
    return Step(change, solution, sample.reduce(lambda b: float(b.weight @ change(b) ** 2)))


def demeaned(likelihood: Likelihood, sample: Sample) -> tuple[Sample, Absorbed]:
    """Any column that the likelihood leaves out is marked as noise, so that it stays aliased."""
    assert likelihood.panel is not None
    within, absorbed = absorb(sample, likelihood.panel)
    assert within.noise is not None
    shares = np.full(len(sample.names), ALIASED_NOISE)
    shares[likelihood.columns], shares[-1] = DEMEANING_NOISE, 0
    return replace(within, noise=np.maximum(within.noise, shares * absorbed.norms)), absorbed
