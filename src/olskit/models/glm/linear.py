"""The linear predictor, and the least-squares problem that a GLM is near one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.parts import multiply
from olskit.linalg.arrays import Vector
from olskit.models.glm.firth import Jeffreys
from olskit.models.glm.response import Response, total
from olskit.solve.solution import Solution

# A row that is predicted very badly has next to no weight, and a working residual that would swamp
# the others' digits. Its weight is raised until its residual is this, which keeps its score.
LARGEST_RESIDUAL = 1e12


@dataclass(frozen=True)
class Linear:
    """Z·vector plus absorbed effects, for a block Z: η without its offset, or a change in η."""

    vector: Vector  # zero for the response's column
    factors: tuple[Groups, ...] = ()
    effects: tuple[Vector, ...] = ()

    @classmethod
    def of(cls, solution: Solution, factors: Any = (), effects: Any = ()) -> "Linear":
        """The fitted values of a regression. `effects` are those of each column but the first."""
        residual = solution.residual.hi
        vector = np.append(-residual[:-1], 0.0)
        return cls(vector, tuple(factors), tuple(effect @ residual[1:] for effect in effects))

    def __call__(self, block: Block) -> Vector:
        values = block.times(self.vector)
        for factor, effect in zip(self.factors, self.effects, strict=True):
            values += effect.take(block.of(factor.codes(block.chunk)))
        return values

    def detached(self) -> "Linear":
        """The same, tied to no data."""
        return replace(self, factors=tuple(f.only(np.arange(f.count)) for f in self.factors))

    def __add__(self, other: "Linear") -> "Linear":
        if not self.effects or not other.effects:
            return replace(self if self.effects else other, vector=self.vector + other.vector)
        effects = tuple(map(np.add, self.effects, other.effects))
        return Linear(self.vector + other.vector, self.factors, effects)

    def __mul__(self, scale: float) -> "Linear":
        return Linear(self.vector * scale, self.factors, tuple(e * scale for e in self.effects))


@dataclass(frozen=True)
class Working:
    """The step that gives a block the weights and the response of one Newton step.

    The weight is the row's information, and the working residual is its score over that.
    """

    response: Response
    at: Linear | float  # a number is the response's mean: each row starts half way to it
    expected: bool = False  # Fisher's information, in place of the observed
    whole: bool = False  # whether the response is η + residual, or the residual alone
    penalty: Jeffreys | None = None

    def __call__(self, block: Block) -> Block:
        return self.with_deviance(block)[0]

    def linear(self, block: Block) -> Vector:
        """η."""
        if not isinstance(self.at, Linear):
            start = (self.response.values(block) + self.at) / 2
            return self.response.family.link.linear(start)  # type: ignore[no-any-return]
        offset = self.response.offset(block)
        return self.at(block) if offset is None else self.at(block) + offset

    def with_deviance(self, block: Block) -> tuple[Block, float, Vector]:
        """The block, changed in place; its deviance; and its η."""
        residual = block.dense[:, -1]  # first, so that η does not read the columns a second time
        response, linear = self.response, self.linear(block)
        family, prior = response.family, response.prior(block)
        score, information, deviance = family.terms(response.values(block), linear, self.expected)
        if self.penalty is not None:
            pull, stiffness = self.penalty.terms(family, block, linear)
            score, information = score + pull, information + stiffness * (not self.expected)
        np.divide(score, information, out=residual)
        if max(residual.max(), -residual.min()) > LARGEST_RESIDUAL:
            information = np.maximum(information, np.abs(score) / LARGEST_RESIDUAL)
            np.divide(score, information, out=residual)
        if self.whole:
            offset = response.offset(block)
            residual += linear if offset is None else linear - offset
        if block.low is not None:
            block.low[:, -1] = 0
        weighted = replace(block, precision=multiply(information, prior))
        return weighted, total(deviance, multiply(prior, block.freq)), linear
