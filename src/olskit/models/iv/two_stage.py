"""Two-stage least squares, as two transformations of blocks ahead of the ordinary solver."""

from dataclasses import replace
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.design.sample import Sample
from olskit.errors import OlskitError, counted, listing
from olskit.linalg.arrays import Indices, Matrix
from olskit.linalg.extended import Extended
from olskit.solve.absorbing.demeaning import Absorbed
from olskit.solve.least_squares import solve
from olskit.solve.regression import Regression, regress, regressors, solve_from_references
from olskit.solve.solution import Solution

# Beyond this, a first-stage residual formed in float64 would lose more than 5 digits.
CANCELLATION = 1e5


def first_stage_columns(sample: Sample) -> list[int]:
    layout = sample.design.layout
    return [at for at in regressors(sample) if at not in layout.endogenous] + [*layout.instruments]


def two_stage(
    sample: Sample, solver: str, absorbed: Absorbed | None
) -> tuple[Regression, tuple[Regression, ...]]:
    """The second stage, and the first stage of each endogenous column.

    With V the first-stage residuals, X̂ = X − V and y* = y − V·b. Regressing y* on X̂ returns b and
    leaves the structural residuals y − X·b, so every covariance applies to it unchanged.
    """
    layout = sample.design.layout
    endogenous, columns = list(layout.endogenous), first_stage_columns(sample)
    stages = [
        Regression(sample, *solve_from_references(sample, columns, at), absorbed)
        for at in endogenous
    ]
    excluded = [sample.names[at] for at in layout.instruments]
    usable = [name for name in excluded if name not in stages[0].solution.aliased]
    if len(usable) < len(endogenous):
        lost = [stages[0].solution.aliased[name] for name in excluded if name not in usable]
        raise OlskitError(
            f"There {'is' if len(usable) == 1 else 'are'} {counted(len(usable), 'instrument')} for "
            f"{counted(len(endogenous), 'endogenous column')}"
            + (f" (not counting these: {listing(lost)})" if lost else "")
            + ". Each endogenous column needs at least one instrument of its own."
        )
    solutions = [stage.solution for stage in stages]
    shares = np.zeros((len(endogenous), len(sample.names)))
    shares[range(len(endogenous)), endogenous] = 1
    noise = _noise(sample, solutions, endogenous)
    fitted = sample.then(partial(subtract_residuals, solutions, shares.copy()), noise=noise)
    trial = regress(fitted, solver, absorbed).solution
    lost = [sample.names[at] for at in endogenous if sample.names[at] in trial.aliased]
    if lost and not set(lost) <= set(solve(sample, regressors(sample))[0].aliased):
        raise OlskitError(
            f"The instruments do not identify {listing(f'`{name}`' for name in lost)}: they "
            "explain nothing of it beyond what the other regressors do. Add a relevant instrument."
        )
    shares[:, -1] = -trial.residual.hi[endogenous]
    second = sample.then(partial(subtract_residuals, solutions, shares), noise=sample.noise)
    result = regress(second, solver, absorbed)
    notes = tuple(
        f"The instrument `{name}` is redundant." for name in excluded if name not in usable
    )
    return replace(result, solution=replace(result.solution, notes=notes)), tuple(stages)


def _noise(sample: Sample, solutions: list[Solution], endogenous: list[int]) -> Matrix:
    """A fitted value is a difference, and so carries the rounding of the column it came from."""
    noise = np.zeros(len(sample.names)) if sample.noise is None else sample.noise.copy()
    rounding = 1e-11 * np.sqrt([solution.rss for solution in solutions])
    noise[endogenous] = np.maximum(noise[endogenous], rounding)
    return noise


def subtract_residuals(solutions: list[Solution], shares: Matrix, block: Block) -> Block:
    """Take from each column its share of each regression's residuals."""
    vectors = Extended(
        np.column_stack([solution.residual.hi for solution in solutions]),
        np.column_stack([solution.residual.lo for solution in solutions]),
    )
    careful = any(solution.cancellation > CANCELLATION for solution in solutions)
    residuals = block.exact_times(vectors) if careful else block.times(vectors.hi)
    touched = np.flatnonzero(shares.any(axis=0))
    block, places = with_dense(block, touched)
    for column, place in zip(touched, places, strict=True):
        block.dense[:, place] -= residuals @ shares[:, column]
    return block


def with_dense(block: Block, columns: Indices) -> tuple[Block, Indices]:
    """The block with these columns among its dense ones, and their places there."""
    if block.at is None or not np.isin(columns, block.at).all():
        return block.densified(), columns
    return block, np.searchsorted(block.at, columns)
