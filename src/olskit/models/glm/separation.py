"""Separation: rows that the model predicts perfectly, as some coefficients go to infinity.

A direction separates if it moves some rows towards the end of the range that they are at, none
away from it, and no other row at all (Albert and Anderson, 1984; Correia, Guimarães and Zylkin,
2019). Newton's steps suggest one. It is then made exactly zero on the other rows, by least squares,
and tried on every row. So no row is dropped because its probability looks extreme.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MemorySource
from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.sample import Blocks, Sample
from olskit.errors import OlskitError
from olskit.linalg.arrays import Mask, Vector
from olskit.models.glm.linear import Linear, Working
from olskit.models.glm.response import Response
from olskit.models.glm.steps import STEP_SLACK, Likelihood, holding, regress_on
from olskit.solve.absorbing.panel import Panel, find_panel, in_levels

SEPARATED = "predicted perfectly"
# Rows are suspected if a step still moves them this far outwards, when the others have all but
# settled, or if so little is left of their score that steps no longer heed them.
MOVING, SPENT = 0.02, 1e-7
# A direction moves a row if by more than this, on a scale where Newton's steps are about 1.
MOVED = 1e-7
# It may move a row the wrong way only by rounding.
ROUNDING = 1e-11
ANY_ERROR = np.inf


class Separation(Exception):
    """Ends a fit, once `direction` is known to separate some rows."""

    def __init__(self, direction: Linear, reached: Linear, complete: bool):
        self.direction, self.reached, self.complete = direction, reached, complete


def look_for_separation(likelihood: Likelihood, at: Linear, step: Linear) -> None:
    """Raise `Separation` if the last step, or all of them together, leads to such a direction."""
    response, sample, totals = likelihood.response, likelihood.sample, likelihood.totals
    suspected = partial(_suspected, Working(response, at), step, SPENT * min(totals.mean, 1))
    guesses = step, at

    def counts(block: Block) -> tuple[Any, ...]:
        moves = tuple(_movements(response, guess, block) for guess in guesses)
        return int(suspected(block).sum()), block.size, moves

    suspects, rows, moves = sample.reduce(counts)
    if not suspects:
        return
    for guess, (wrong, moved) in zip(guesses, moves, strict=True):
        if not wrong and moved == rows:
            raise Separation(guess, at, complete=True)
    if suspects == rows:
        return
    others = without(sample, SEPARATED, suspected)
    for guess in guesses:
        held = others.then(partial(holding, guess))
        # A fit with no residuals would send the solver to double-double. The direction is tried on
        # every row, so float64 comes first. Absorbed effects are solved for in only one way.
        for slack in (STEP_SLACK,) if likelihood.panel else (ANY_ERROR, STEP_SLACK):
            direction = guess + regress_on(likelihood, held, slack).change * -1
            wrong, moved = sample.reduce(partial(_movements, response, direction))
            if moved and not wrong:
                raise Separation(direction, at, complete=False)


def _suspected(working: Working, step: Linear, spent: float, block: Block) -> Mask:
    family, y = working.response.family, working.response.values(block)
    side, score = family.side(y), family.terms(y, working.linear(block)).score
    return (side * step(block) > MOVING) | ((side != 0) & (np.abs(score) < spent))  # type: ignore[no-any-return]


def _movements(response: Response, direction: Linear, block: Block) -> tuple[int, int]:
    """How many rows a direction moves as a separating one may not, and how many outwards."""
    side, change = response.family.side(response.values(block)), direction(block)
    outwards = np.where(side == 0, -np.abs(change), side * change)
    rounding = MOVED if direction.factors else ROUNDING  # effects are found by iteration
    return int((outwards < -rounding).sum()), int((outwards > MOVED).sum())


def moved_by(direction: Linear, block: Block) -> Mask:
    return np.abs(direction(block)) > MOVED


def without(sample: Sample, reason: str, rule: Callable[[Block], Mask]) -> Sample:
    """The sample less the rows that a rule picks. Rows in memory are judged once."""
    picked: Callable[[Chunk], Mask] = partial(_picked, sample.blocks, rule)
    if isinstance(sample.source, MemorySource):
        at, chosen = sample.collect(rule)
        mask = np.zeros(sample.source.whole.size, bool)
        mask[at[chosen]] = True
        picked = _ByPosition(mask)
    return filtered(sample, reason, picked)


def filtered(sample: Sample, reason: str, picked: Callable[[Chunk], Mask]) -> Sample:
    selection = sample.selection
    selection = replace(selection, filters=(*selection.filters, (reason, picked)))
    return replace(sample, blocks=Blocks(sample.design, selection))


def _picked(blocks: Blocks, rule: Callable[[Block], Mask], chunk: Chunk) -> Mask:
    found = [np.zeros(0, bool)]
    for part in blocks.parts(chunk):
        found.append(mask := np.zeros(part.size, bool))
        if block := blocks.one(part, exact=False)[0]:
            mask[slice(None) if block.kept is None else block.kept] = rule(block)
    return np.concatenate(found)


@dataclass(frozen=True, eq=False)
class _ByPosition:
    mask: Mask

    def __call__(self, chunk: Chunk) -> Mask:
        if chunk.positions is None:
            return self.mask[chunk.start : chunk.start + chunk.size]
        return self.mask[chunk.positions]


def with_panel(sample: Sample) -> tuple[Sample, Panel]:
    """The sample without the singletons that dropping rows has left, and its factors."""
    panel, selection = find_panel(sample.source, sample.selection, sample.design.formula)
    return replace(sample, blocks=Blocks(sample.design, selection)), panel


def without_separated_levels(
    sample: Sample, response: Response, panel: Panel
) -> tuple[Sample, Panel]:
    """Drop the absorbed levels whose rows are all at one end, and singletons, until none is."""
    while True:
        factors = panel.factors
        sums = sample.reduce(partial(_level_sides, response, factors))
        ended = [(rows > 0) & (np.abs(sides) == rows) for rows, sides in sums]
        if not any(levels.any() for levels in ended):
            return sample, panel
        for factor, levels, (rows, _) in zip(factors, ended, sums, strict=True):
            if not rows[~levels].any():
                raise OlskitError(
                    f"`{sample.design.response_name}` never varies within a level of "
                    f"`{factor.label}`, whose effects therefore predict every row perfectly. "
                    "Absorb a coarser factor."
                )
        sample, panel = with_panel(filtered(sample, SEPARATED, in_levels(factors, ended)))


def _level_sides(response: Response, factors: Sequence[Groups], block: Block) -> tuple[Any, ...]:
    side: Vector = response.family.side(response.values(block))
    codes = [(block.of(factor.codes(block.chunk)), factor.count) for factor in factors]
    return tuple(
        (np.bincount(at, None, count), np.bincount(at, side, count)) for at, count in codes
    )
