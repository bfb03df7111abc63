"""Getting near the maximum by passes that take the score alone.

With k columns the score costs k products a row, and the information k²/2. So a fit starts from
a rough information, and improves it from the changes in the score: BFGS, as in Nocedal and Wright
(2006), section 6.1. Newton's method then starts from there, and alone decides convergence.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from olskit.data.memory.tables import MemorySource
from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.sample import Sample
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.threads import parallel_map
from olskit.models.glm.linear import Linear, Working
from olskit.models.glm.response import total
from olskit.models.glm.steps import Likelihood, Step

MOST_PASSES = 20
# A pass that leaves more than this share of the score is slower than Newton's, as under separation.
SLOWEST_PACE = 0.7
# The first few are still learning the information's shape, and may even lose a little ground.
FIRST_PASSES, FIRST_PACE = 3, 1.5
# The largest change in η, over its root mean square, is about this for bell-shaped regressors.
PEAK = 6.0
HELD_CELLS = 1 << 23  # up to 64 MB of blocks are built once for all the passes
# If each pass must build its blocks, that costs as much as the information of this many columns.
FEWEST_COLUMNS = 24


def is_worthwhile(likelihood: Likelihood) -> bool:
    sample = likelihood.sample
    cheap = _can_hold(sample) or _dense_width(sample) >= FEWEST_COLUMNS
    return cheap and likelihood.panel is None and isinstance(sample.source, MemorySource)


def _dense_width(sample: Sample) -> int:
    return sum(1 if run.indicators else len(run.columns) for run in sample.design.layout.runs)


def _can_hold(sample: Sample) -> bool:
    return _dense_width(sample) * sample.source.head().size <= HELD_CELLS


def _passes(sample: Sample) -> Callable[[Callable[[Block], Any]], Any]:
    """`sample.reduce`, for summaries that leave the blocks as they are."""
    if not _can_hold(sample):
        return sample.reduce
    held = sample.source.reduce(lambda chunk: [list(sample.blocks.of(chunk))]) or []
    return lambda summarise: merge_all(
        parallel_map(lambda run: merge_all(map(summarise, run)), held)
    )


def approach(likelihood: Likelihood, at: Linear, rough: Step, tolerance: float) -> Linear:
    """From `at`, and a `rough` step that was solved under an information of about its shape."""
    reduce, basis = _passes(likelihood.sample), rough.solution.basis.hi
    with np.errstate(all="ignore"):  # a step too far, which is not taken
        score, weight = reduce(partial(_score_and_weight, Working(likelihood.response, at)))
        inverse = basis @ basis.T * (rough.weight / weight)
        change = inverse @ score
        for count in range(MOST_PASSES):
            reached = at + Linear(change)
            later = reduce(partial(_score, Working(likelihood.response, reached)))
            promised, inverse = score @ change, _updated(inverse, change, score - later)
            change = inverse @ later
            pace = np.sqrt(later @ change / promised)
            if not pace < (FIRST_PACE if count < FIRST_PASSES else SLOWEST_PACE):
                break
            at, score = reached, later
            if PEAK * np.sqrt(score @ change / weight) * pace < tolerance / 2:
                return at + Linear(change)
    return at


def _score(working: Working, block: Block) -> Vector:
    block = replace(block, cells=block.dense)  # written out once, for both products
    response, weight = working.response, working.response.weight(block)
    with np.errstate(all="ignore"):
        score = response.family.score(response.values(block), working.linear(block))
        return block.sums(score if weight is None else score * weight)


def _score_and_weight(working: Working, block: Block) -> tuple[Vector, float]:
    """The weight is the sum of the rows' information."""
    block = replace(block, cells=block.dense)
    response, weight = working.response, working.response.weight(block)
    with np.errstate(all="ignore"):
        score, information, _ = response.family.terms(response.values(block), working.linear(block))
        return block.sums(score if weight is None else score * weight), total(information, weight)


def _updated(inverse: Matrix, step: Vector, fall: Vector) -> Matrix:
    """(I − s·yᵀ/c)·H·(I − y·sᵀ/c) + s·sᵀ/c, for a step s, the score's fall y, and c = sᵀy."""
    curvature, image = step @ fall, inverse @ fall
    half = np.outer(step / curvature, step * (1 + fall @ image / curvature) / 2 - image)
    return inverse + half + half.T  # type: ignore[no-any-return]
