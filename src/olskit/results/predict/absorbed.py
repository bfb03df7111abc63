"""Absorbed effects for new rows."""

from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.design.design import unseen_error
from olskit.inference.leverage import trend_basis
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate
from olskit.solve.absorbing.trends import entries

# New rows keep a relation that held in the fit if they miss it by less, as float32 values may.
SAME_VALUE = 1e-6


def absorbed_effects(estimate: Estimate, block: Block, unseen: str) -> Vector:
    """What the effects add to each row's fit."""
    effects = estimate.effects
    codes = [block.of(effect.groups.codes(block.chunk)) for effect in effects]
    total = np.zeros(block.size)
    for effect, levels in zip(effects, codes, strict=True):
        known = levels >= 0
        if effect.sets is not None:  # a pair from unconnected sets is as unknown as a new level
            known &= effect.sets[0][codes[0]] == effect.sets[1][levels]
        if unseen != "nan" and not known.all():
            row = int(block.of(np.arange(block.chunk.size))[known.argmin()])
            name, level = effect.groups.label, effect.groups.describe(block.chunk, row)
            if levels[known.argmin()] >= 0:
                name = f"{effects[0].groups.label} with {name}"
                level = f"{effects[0].groups.describe(block.chunk, row)} with {level}"
            raise unseen_error(name, level, block.chunk.locate(row), unseen)
        total += np.where(known, effect.values[levels], np.nan)
    return total + _trends(estimate, block, unseen) if estimate.design.formula.times else total


def _trends(estimate: Estimate, block: Block, unseen: str) -> Vector:
    """What the slopes add; NaN in a row for which the fit cannot tell them from the rest."""
    effects = estimate.effects
    total, null, size = np.zeros((3, block.size))
    for effect in effects:
        trend = effect.groups.trend
        for at, times in entries(effect.groups, block.chunk, block.kept):
            if trend is not None and times is not None:
                flat = trend.squares[at - effect.groups.count] == 0
                total += np.where(flat & (times != 0), np.nan, effect.values[at] * times)
            if effect.null is not None:
                null += effect.null[at] * (1 if times is None else times)
                size = np.maximum(size, np.abs(effect.null[: effect.groups.count]).max())
    total[np.abs(null) > SAME_VALUE * size] = np.nan
    if unseen != "nan" and np.isnan(total).any():
        row = int(block.of(np.arange(block.chunk.size))[np.isnan(total).argmax()])
        name = " with ".join(effect.groups.term for effect in effects)
        level = " with ".join(effect.groups.describe(block.chunk, row) for effect in effects)
        why = "where the fit's rows do not determine the trend"
        raise unseen_error(name, level, block.chunk.locate(row), unseen, why)
    return total


def effects_leverage(estimate: Estimate, block: Block) -> Any:
    """One over the weight of each of a row's levels, and the slopes' average leverage."""
    effects = estimate.effects
    leverage = estimate.solution.rank / estimate.moments.gram.hi[0, 0]
    for effect in effects:
        assert effect.weights is not None
        leverage = leverage + 1 / effect.weights[block.of(effect.groups.codes(block.chunk))]
        leverage = leverage + trend_basis(effect.groups, block, whitened=False) ** 2
    return leverage
