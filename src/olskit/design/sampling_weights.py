"""Sampling weights are scaled to a mean of 1, so that their own scale changes nothing.

Coefficients and robust errors ignore it anyway. Sums of squares, sigma and a ridge penalty do not.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.source import Source
from olskit.design.parts import multiply
from olskit.design.sample import magnitude_error
from olskit.design.selection import Selection


def with_mean_weight(source: Source, selection: Selection) -> Selection:
    """The selection, knowing the mean sampling weight of the rows that it uses. One light pass."""
    if not selection.roles.sampling:
        return selection
    as_given = replace(selection, roles=replace(selection.roles, mean_weight=1.0))
    total, count = source.reduce(partial(_weight_sums, as_given)) or (0.0, 0.0)
    if not np.isfinite(total):
        raise magnitude_error("sampling_weights")
    mean = total / count if count else 1.0
    return replace(selection, roles=replace(selection.roles, mean_weight=mean))


def _weight_sums(selection: Selection, chunk: Chunk) -> tuple[float, float]:
    rows = selection.rows(chunk)
    weight = multiply(rows.weight, rows.freq)
    assert weight is not None
    with np.errstate(over="ignore"):
        return float(weight.sum()), len(weight) if rows.freq is None else float(rows.freq.sum())
