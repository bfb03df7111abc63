"""The fitted effects of absorbed factors."""

from dataclasses import dataclass

import numpy as np

from olskit.design.learned.groups import Groups
from olskit.linalg.arrays import Indices, Vector
from olskit.solve.regression import Regression


@dataclass(frozen=True)
class Effect:
    """One factor's fitted effects, over the levels that have rows."""

    groups: Groups
    values: Vector  # for each level; with a trend, at its mean time, and then each level's slope
    # The connected sets that it forms with the largest factor: those of that factor's levels,
    # and those of its own. Effects can be compared only within a set.
    sets: tuple[Indices, Indices] | None = None
    weights: Vector | None = None  # of each level, which say how well its effect is known
    # With trends and several factors, its part of some values that add up to zero in every row of
    # the fit. They could be added to the effects, so a row in which they do not cancel is unknown.
    null: Vector | None = None


def fitted_effects(regression: Regression) -> tuple[Effect, ...]:
    """In each connected set, the first level of every factor but the largest is zero."""
    absorbed, residual = regression.absorbed, regression.solution.residual.hi
    if absorbed is None:
        return ()
    present = [np.flatnonzero(weight > 0) for weight in absorbed.weights]
    columns = [
        np.append(levels, levels + factor.count) if factor.trend else levels
        for factor, levels in zip(absorbed.factors, present, strict=True)
    ]
    values = [(e @ residual[1:])[at] for e, at in zip(absorbed.effects, columns, strict=True)]
    nulls: list[Vector | None] = [None] * len(values)
    if absorbed.null is not None:
        nulls = [null[at] for null, at in zip(absorbed.null, columns, strict=True)]
    groups = [factor.only(at) for factor, at in zip(absorbed.factors, present, strict=True)]
    weights = [weight[at] for weight, at in zip(absorbed.weights, present, strict=True)]
    others = []
    for j in range(1, len(values)):
        major, own = absorbed.linked[0, j][0][present[0]], absorbed.linked[0, j][1][present[j]]
        reference = np.zeros(len(absorbed.weights[j]))
        reference[own[::-1]] = values[j][: len(own)][::-1]
        values[0][: len(major)] += reference[major]
        values[j][: len(own)] -= reference[own]
        sets = (major, own) if own.min() < own.max() else None
        others.append(Effect(groups[j], values[j], sets, weights[j], nulls[j]))
    return (Effect(groups[0], values[0], None, weights[0], nulls[0]), *others)
