"""Exact quantiles of a value that is computed for each row of a sample, such as its residual."""

from collections.abc import Callable
from functools import partial

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MemorySource
from olskit.design.block import Block
from olskit.design.learned.quantiles import quantiles
from olskit.design.sample import Blocks, Sample
from olskit.linalg.arrays import Vector
from olskit.solve.subsample import Subsample

#: Some or all of a block's values, and how often each counts.
Values = Callable[[Block], tuple[Vector, Vector | None]]


def row_quantiles(
    sample: Sample | Subsample, values: Values, shares: Vector, exact: bool
) -> Vector:
    """Of R's type 7. A subsample's rows are taken to count alike, unless it holds them all."""
    if isinstance(sample, Subsample):
        found, freq = values(sample.block)
        source = MemorySource(Chunk({}, {}, 1))
        return quantiles(source, lambda _: (found, freq if sample.whole else None), shares)
    return quantiles(sample.source, partial(_of_chunk, sample.blocks, values, exact), shares)


def _of_chunk(
    blocks: Blocks, values: Values, exact: bool, chunk: Chunk
) -> tuple[Vector, Vector | None]:
    found = [values(block) for block in blocks.of(chunk, exact)]
    counts = [freq for _, freq in found if freq is not None]
    joined = np.concatenate([np.zeros(0), *(piece for piece, _ in found)])
    return joined, np.concatenate(counts) if counts else None
