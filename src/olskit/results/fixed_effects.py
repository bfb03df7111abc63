"""Absorbed effects by their labels."""

from typing import Any

import numpy as np

from olskit.design.learned.levels import label_text
from olskit.errors import OlskitError
from olskit.models.estimate import Estimate
from olskit.solve.solution import unshift


def fixed_effects(estimate: Estimate) -> dict[str, dict[Any, float]]:
    if not estimate.effects:
        raise OlskitError("This fit absorbs no effects. Add them after a bar: `y ~ x | firm`.")
    assert estimate.design.shift is not None
    level = -unshift(estimate.solution.residual.hi, estimate.design.shift)[0]
    result = {}
    for effect in estimate.effects:
        parts = effect.groups.labels(np.arange(effect.groups.count))
        keys = (
            parts[0].tolist()
            if len(parts) == 1
            else [":".join(map(label_text, labels)) for labels in zip(*parts, strict=True)]
        )
        values, slopes = np.split(effect.values, [len(keys)])
        values = values + (level if effect is estimate.effects[0] else 0)
        result[effect.groups.label] = dict(zip(keys, values.tolist(), strict=True))
        if (trend := effect.groups.trend) is not None:
            at_zero = values - slopes * (trend.origin + trend.centre)
            slopes = np.where(trend.squares > 0, slopes, np.nan)
            result[effect.groups.label] = dict(zip(keys, at_zero.tolist(), strict=True))
            result[effect.groups.term] = dict(zip(keys, slopes.tolist(), strict=True))
    return result
