"""From a likelihood to its maximum over the rows that are not separated, and to its null model."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.errors import OlskitError, listing
from olskit.models.glm.linear import Linear, Working
from olskit.models.glm.newton import Maximum, first_step, maximise, null_start
from olskit.models.glm.response import NoVariation, survey
from olskit.models.glm.separation import (
    SEPARATED,
    Separation,
    look_for_separation,
    moved_by,
    with_panel,
    without,
    without_separated_levels,
)
from olskit.models.glm.steps import Likelihood, visit
from olskit.solve.regression import regressors
from olskit.solve.solution import NEGLIGIBLE_SHARE, Solution


class CompleteSeparation(OlskitError):
    """The model predicts every row perfectly."""


@dataclass(frozen=True)
class Supremum:
    likelihood: Likelihood  # of the rows that are left
    maximum: Maximum
    directions: tuple[Linear, ...]


def supremum(likelihood: Likelihood) -> Supremum:
    """The separated rows are dropped, since in the limit they add nothing to the likelihood."""
    try:
        return _supremum(likelihood)
    except NoVariation:  # in the rows that are left, which a constant therefore separates
        raise _complete(likelihood, first_step(likelihood).change) from None


def _supremum(likelihood: Likelihood) -> Supremum:
    directions: tuple[Linear, ...] = ()
    start, response = None, likelihood.response
    while True:
        if likelihood.panel is not None:
            sample, panel = without_separated_levels(likelihood.sample, response, likelihood.panel)
            if sample is not likelihood.sample:
                totals = survey(sample, response)
                likelihood = replace(likelihood, sample=sample, panel=panel, totals=totals)
        try:
            maximum = maximise(likelihood, start, look_for_separation)
        except Separation as found:
            if found.complete:
                raise _complete(likelihood, found.direction) from None
            directions += (found.direction,)
            sample = without(likelihood.sample, SEPARATED, partial(moved_by, found.direction))
            if likelihood.panel is None:
                start = found.reached
            else:
                sample, panel = with_panel(sample)
                likelihood = replace(likelihood, panel=panel)
            likelihood = replace(likelihood, sample=sample, totals=survey(sample, response))
        else:
            return Supremum(replace(likelihood, columns=maximum.step.columns), maximum, directions)


def _complete(likelihood: Likelihood, direction: Linear) -> CompleteSeparation:
    sample, solution = likelihood.sample, first_step(likelihood).solution
    sizes = np.abs(direction.vector[solution.columns]) * solution.norms
    names = [f"`{solution.names[at]}`" for at in np.argsort(-sizes) if solution.columns[at]]
    mend = "Pass firth=True, which keeps them finite, or leave out what gives the answer away."
    if likelihood.panel is not None:
        names, mend = [*names, "the effects"], "Write the factors as C(), and pass firth=True."
    return CompleteSeparation(
        f"Complete separation: `{sample.design.response_name}` is predicted perfectly in every row "
        f"by {listing(names, 5)}, so the coefficients have no finite estimates. {mend}"
    )


def unbounded(whole: Likelihood, solution: Solution) -> tuple[str, ...]:
    """The coefficients that all the rows would identify, and that those left do not."""
    before = first_step(replace(whole, columns=regressors(whole.sample))).solution
    shares = np.abs(solution.null_space(whole.sample.shift))
    norms = dict(zip(before.columns.tolist(), before.norms, strict=True))
    shares *= np.array([norms[column] for column in solution.columns.tolist()])[:, None]
    lost = shares[:, [name not in before.aliased for name in solution.aliased]]
    involved = (lost > NEGLIGIBLE_SHARE * lost.max(axis=0)).any(axis=1)
    return tuple(name for name, among in zip(solution.names, involved, strict=True) if among)


def null_deviance(likelihood: Likelihood, constant: bool) -> float:
    """With the same offset and weights, and a constant if the model has one."""
    sample, totals = likelihood.sample, likelihood.totals
    if constant and not sample.design.formula.offsets:
        return totals.deviance
    ends = [0, -1]
    names = sample.names[0], sample.names[-1]
    narrow = sample.then(
        _ends, names=names, shift=sample.shift[ends], rounding=sample.rounding[ends]
    )
    null = Likelihood(narrow, likelihood.response, replace(totals, nobs=0), [0])
    if not constant:
        return visit(null, Working(null.response, null_start(null))).deviance
    return maximise(null, tolerance=1e-7).deviance  # whose error is the square of that


def _ends(block: Block) -> Block:
    return block.holding(block.dense[:, [0, -1]].copy("F"))
