"""A short cut: every fold's least-squares fit, from the folds' cross-products in one pass."""

from functools import partial

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.learned.levels import Levels
from olskit.design.learned.polynomials import Recurrence
from olskit.design.sample import Blocks
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.products import row_dots
from olskit.models.estimate import Estimate, Feature
from olskit.results.predict.original import undoable
from olskit.results.result import DataLink
from olskit.results.validation.folds import Folds
from olskit.results.validation.positions import by_position
from olskit.solve.projector import Projector

# A fold is refitted if the other rows hold less than this share of the information in some
# direction, as when it has all the rows of a level.
LEAST_INFORMATION = 1e-4
# The folds' cross-products may have this many cells, which is 80 MB.
MOST_CELLS = 10**7


def applies(estimate: Estimate, folds: Folds) -> bool:
    """Whether a fold's fit is least squares on the same columns, with nothing else to learn."""
    design, solution = estimate.design, estimate.solution
    return (
        estimate.supports(Feature.UPDATE)
        and not (estimate.effects or solution.minimum_norm or undoable(estimate))
        and Projector.of(solution).direct
        and (folds.count + 2) * design.width**2 <= MOST_CELLS
        and all(_keeps_its_span(design, text) for text in design.state)
    )


def _keeps_its_span(design: Design, text: str) -> bool:
    """Whether what was learned for a variable only re-expresses the same columns."""
    learned, formula = design.state[text], design.formula
    if isinstance(learned, Levels):
        return not any(
            v.text == text and "min_count" in dict(v.keywords) for v in formula.variables
        ) and any(v.text == text for v in formula.variables)
    uses = [term for term in formula.terms for v in term if any(n.text == text for n in v.walk())]
    alone = len(uses) == 1 and [v.text for v in uses[0]] == [text]
    elsewhere = any(n.text == text for v in (formula.response, *formula.offsets) for n in v.walk())
    return isinstance(learned, Recurrence) and formula.intercept and alone and not elsewhere


def predict_folds(estimate: Estimate, link: DataLink, folds: Folds) -> tuple[Vector, list[int]]:
    """Each row's prediction from the fit without its fold, and the folds that need a real refit.

    Over the whole fit's orthonormal Q and residuals e, other rows move it by (QᵀQ)⁻¹Qᵀe.
    """
    sample, both = link.plain, Projector.of(estimate.solution).both.hi
    grams = sample.reduce(partial(_grams, folds.of_row))
    # Entry f + 1 is fold f's. The first is of rows that are only fitted.
    stacked = np.zeros((folds.count + 2, both.shape[1], both.shape[1]))
    stacked[np.array(list(grams)) + 1] = both.T @ np.array(list(grams.values())) @ both
    stacked[-1] = 0  # rows that are neither fitted nor tested
    others = stacked.cumsum(axis=0)[:-2]
    if folds.kind != "time":
        others += stacked[::-1].cumsum(axis=0)[::-1][2:]
    residuals, unsettled = np.full((len(both), folds.count + 1), np.nan), []
    for fold, gram in enumerate(others):
        if np.linalg.eigvalsh(gram[:-1, :-1]).min(initial=1) < LEAST_INFORMATION:
            unsettled.append(fold)
        else:
            residuals[:, fold] = both @ np.append(
                -np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]), 1
            )
    each = partial(_predictions, sample.blocks, folds.of_row, residuals)
    return by_position(sample.source, each), unsettled


def _folds_of(of_row: Indices, block: Block) -> Indices:
    chunk = block.chunk
    if chunk.positions is None:
        return block.of(of_row[chunk.start : chunk.start + chunk.size])
    return of_row[block.positions()]


def _grams(of_row: Indices, block: Block) -> dict[int, Matrix]:
    return block.grams_by(_folds_of(of_row, block))


def _own_residuals(block: Block, residuals: Matrix, folds: Indices) -> Vector:
    """Each row times the column of `residuals` for its fold."""
    dense = residuals if block.at is None else residuals[block.at]
    own = row_dots(block.dense, dense.take(folds, axis=1).T)
    for part in block.parts:
        rows, columns, values = part.entries()
        own += np.bincount(rows, values * residuals[columns, folds[rows]], block.size)
    return own


def _predictions(blocks: Blocks, of_row: Indices, residuals: Matrix, chunk: Chunk) -> Vector:
    found = []
    for part in blocks.parts(chunk):
        predicted, block = np.full(part.size, np.nan), blocks.one(part, exact=False)[0]
        if block is not None:
            own = _own_residuals(block, residuals, _folds_of(of_row, block))
            at = slice(None) if block.kept is None else block.kept
            predicted[at] = block.of(blocks.design.response(part)) - own
        found.append(predicted)
    return np.concatenate(found)
