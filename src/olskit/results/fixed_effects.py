"""Absorbed effects by their labels."""

from typing import Any

import numpy as np

from olskit.design.learned.levels import as_text
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate
from olskit.solve.solution import unshift


def fixed_effects(estimate: Estimate) -> dict[str, dict[Any, float]]:
    if not estimate.effects:
        raise OlskitError("This fit absorbs no effects. Add them after a bar: `y ~ x | firm`.")
    assert estimate.design.shift is not None
    level = -unshift(estimate.solution.residual.hi, estimate.design.shift)[0]
    result = {}
    for effect in estimate.effects:
        groups, every = effect.groups, np.arange(effect.groups.count)
        keys = groups.texts(every) if groups.names[1:] else _plain(groups.labels(every)[0])
        values, slopes = np.split(effect.values, [len(keys)])
        values = values + (level if effect is estimate.effects[0] else 0)
        result[groups.label] = dict(zip(keys, values.tolist(), strict=True))
        if (trend := groups.trend) is not None:
            at_zero = values - slopes * (trend.origin + trend.centre)
            slopes = np.where(trend.squares > 0, slopes, np.nan)
            result[groups.label] = dict(zip(keys, at_zero.tolist(), strict=True))
            result[groups.term] = dict(zip(keys, slopes.tolist(), strict=True))
    return result


def _plain(labels: Vector) -> list[Any]:
    """Times in nanoseconds would become integers. If they need that unit, they are text."""
    if labels.dtype.name.endswith("[ns]"):
        coarse = labels.astype(labels.dtype.name.replace("[ns]", "[us]"))
        labels = coarse if (coarse == labels).all() else as_text(labels)
    return list(labels.tolist())
