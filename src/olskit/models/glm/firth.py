"""Firth's (1993) penalty, ½·log|XᵀWX|, which keeps every estimate finite.

It is Jeffreys's prior, for any link (Kosmidis and Firth, 2021). The log determinant is convex in
the rows' log weights, so its tangent ½·Σ hᵢ·log wᵢ(η) lies below it, and a step that raises the
likelihood plus that tangent raises the penalised likelihood.
"""

from dataclasses import dataclass

import numpy as np

from olskit.design.block import Block
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import row_dots
from olskit.models.glm.families import Family
from olskit.models.glm.links import ProbabilityLink

# Of the difference that gives the tangent's curvature, which sets only the pace of convergence.
NUDGE = 1e-3


@dataclass(frozen=True)
class Jeffreys:
    basis: Matrix  # takes a block to Q, under the expected weights where the tangent touches

    def terms(self, family: Family, block: Block, linear: Vector) -> tuple[Vector, Vector]:
        """What the tangent adds to each row's score and information, at a prior weight of 1."""
        q = block.times(self.basis)
        half_leverage = row_dots(q, q) * family.terms(0 * linear, linear, True).information / 2
        below, slope, above = (_log_weight_slope(family, linear + d) for d in (-NUDGE, 0, NUDGE))
        return half_leverage * slope, half_leverage * np.maximum(below - above, 0) / (2 * NUDGE)


def _log_weight_slope(family: Family, linear: Vector) -> Vector:
    """d log w/dη. A binomial's w is the product of its two tails' slopes, and a Poisson's is μ."""
    if not isinstance(family.link, ProbabilityLink):
        return np.ones(len(linear))
    event, none = family.link.tails(linear)
    return -event.information / event.slope - none.information / none.slope
