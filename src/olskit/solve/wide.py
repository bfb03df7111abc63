"""Designs with more columns than rows, which are held as rows rather than as cross-products."""

from dataclasses import dataclass

import numpy as np

from olskit import limits
from olskit.data.memory.tables import MemorySource
from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.sample import Moments, Sample
from olskit.design.selection import no_rows_error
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
    blocks, moments = held_blocks(sample)
    dense = [block.densified().dense for block in blocks]
    freq = _joined(blocks, "freq")
    return WideRows(
        np.vstack(dense) if len(blocks) > 1 else dense[0],
        _joined(blocks, "precision") * freq,
        freq,
        np.concatenate([block.positions() for block in blocks]),
        moments,
    )


def held_blocks(sample: Sample) -> tuple[list[Block], Moments]:
    """All the blocks of a sample in memory, and their counts, with an empty cross-product."""
    found = [sample.blocks.one(part, False) for part in sample.blocks.parts(sample.source.head())]
    blocks = [block for block, _ in found if block is not None]
    dropped = merge_all(dropped for _, dropped in found) or {}
    if not blocks:
        raise no_rows_error(dropped)
    freq = _joined(blocks, "freq")
    log_precision = float(np.log(_joined(blocks, "precision")) @ freq)
    return blocks, Moments(extend(np.zeros((0, 0))), 0, float(freq.sum()), log_precision, dropped)


def _joined(blocks: list[Block], role: str) -> Vector:
    parts = [np.ones(b.size) if getattr(b, role) is None else getattr(b, role) for b in blocks]
    return np.concatenate(parts)
