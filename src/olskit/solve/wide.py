"""Designs with more columns than rows, which are held as rows rather than as cross-products."""

from dataclasses import dataclass, replace

import numpy as np

from olskit import limits
from olskit.data.memory.tables import MemorySource
from olskit.design.block import Block
from olskit.design.sample import Moments, Sample
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.extended import extend


@dataclass(frozen=True)
class WideRows:
    """All the rows of a sample, densely."""

    values: Matrix
    weight: Vector
    freq: Vector
    positions: Indices
    moments: Moments  # the counts alone: its cross-product is empty


def wide_rows(sample: Sample) -> WideRows | None:
    """The rows, if they are in memory and are fewer than the columns."""
    source, width = sample.source, len(sample.names)
    if not isinstance(source, MemorySource) or not 0 < source.whole.size < width - 1:
        return None
    limits.check_dense(source.whole.size, width, "The design", "Use fewer columns.")
    dropped = sample.selection.rows(source.whole).dropped
    in_one = replace(sample, source=replace(source, chunk_rows=source.whole.size))
    blocks: list[Block] = in_one.reduce(lambda block: [block.densified()])

    def joined(role: str) -> Vector:
        parts = [np.ones(b.size) if getattr(b, role) is None else getattr(b, role) for b in blocks]
        return np.concatenate(parts)

    freq, precision = joined("freq"), joined("precision")
    empty = extend(np.zeros((0, 0)))
    return WideRows(
        np.vstack([block.dense for block in blocks]) if len(blocks) > 1 else blocks[0].dense,
        precision * freq,
        freq,
        np.concatenate([block.positions() for block in blocks]),
        Moments(empty, 0, float(freq.sum()), float(np.log(precision) @ freq), dropped),
    )
