"""The weighted least-squares problem that a GLM's estimate solves, which inference starts from.

Its response is η plus the working residual, and its weights are Fisher's, as in R.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from olskit.linalg.arrays import Matrix, Vector
from olskit.models.glm.linear import Linear
from olskit.models.glm.newton import TOLERANCE, Maximum, tolerance_for
from olskit.models.glm.steps import (
    Likelihood,
    demeaned,
    known_moments,
    less_effects,
    step_from,
    visit,
)
from olskit.solve.absorbing.demeaning import Absorbed, links
from olskit.solve.regression import Regression, regress, regressors


def weighted_problem(likelihood: Likelihood, maximum: Maximum) -> Regression:
    """η is a combination of the columns and effects, so the last step has all that is needed."""
    point, step, panel = maximum.point, maximum.step, likelihood.panel
    working = replace(point.working, expected=True)
    fisher = point.working.expected or likelihood.response.family.is_canonical
    if not fisher or working.penalty is not None:
        working = replace(working, at=maximum.linear)
        point = visit(likelihood, working, None, step.known)
        step = step_from(likelihood, point)
    at, sample = working.at, likelihood.sample.then(replace(working, whole=True))
    assert isinstance(at, Linear)
    combination, gram, absorbed = np.append(at.vector[:-1], 1), point.gram, None
    if panel is not None:
        found = step.within
        if found is None or likelihood.columns != regressors(sample):
            sample, absorbed = demeaned(likelihood, sample)
            return regress(sample, absorbed=absorbed)
        effects = [
            np.column_stack([own[:, :-1], own @ combination[1:] + fitted])
            for own, fitted in zip(found.effects, at.effects, strict=True)
        ]
        linked, norms = links(panel.cells, found.weights), np.sqrt(gram.diagonal())
        absorbed = Absorbed(panel.factors, found.weights, effects, linked, np.nan, norms)
        sample, gram = less_effects(sample, panel, effects), found.gram
    moments = partial(known_moments, sample, likelihood.totals, _with_last(gram, combination))
    # The solver need keep no more digits than the weights have.
    slack = tolerance_for(likelihood) / TOLERANCE
    return regress(sample, absorbed=absorbed, moments=moments, slack=slack)


def _with_last(gram: Matrix, combination: Vector) -> Matrix:
    """The cross-products, with this combination of the columns in place of the last."""
    result, products = gram.copy(), gram @ combination
    result[-1], result[:, -1], result[-1, -1] = products, products, products @ combination
    return result
