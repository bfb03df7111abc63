"""A bounded, seeded sample of the rows, which stands for all of them while a start is found.

Each row is kept with a probability π, by a hash of its position, so the choice does not depend on
chunks or backends. A kept row counts for 1/π rows (Horvitz and Thompson, 1952).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.sample import Sample
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.hashing import uniform
from olskit.linalg.products import row_dots
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

S = TypeVar("S")

# A drawn row with this many times the mean leverage stands almost alone for some direction, as
# one of a rare level does.
LONELY = 12


@dataclass(frozen=True)
class Subsample:
    """One dense block, in row order. Its `freq` is how many rows each stands for."""

    block: Block
    whole: bool  # whether it holds every row

    def reduce(self, summarise: Callable[[Block], S], exact: bool = False) -> S:
        """As `Sample.reduce`, so that one algorithm serves both."""
        return summarise(self.block)

    @cached_property
    def sizes(self) -> Vector:
        """The median size of each column's entries that are not zero."""
        ranked = np.sort(np.abs(self.block.dense.T), axis=1)
        middle = self.block.size - 1 - np.count_nonzero(ranked, axis=1) // 2
        return ranked[np.arange(len(ranked)), middle]  # type: ignore[no-any-return]


def draw(regression: Regression, size: int, seed: int) -> Subsample:
    """About `size` rows. If those miss some direction of X, as many again by their leverage."""
    sample, projector = regression.sample, Projector.of(regression.solution, with_bread=True)
    nobs, rank = regression.nobs, regression.solution.rank
    if nobs <= size:
        return Subsample(_joined(sample.reduce(_rows, projector.exact)), True)
    numbered = replace(sample, source=sample.source.numbered())
    even = _drawn(numbered, projector, seed, size / nobs, 0)
    if even is not None and _covers(projector, even):
        return Subsample(even, False)
    uneven = _drawn(numbered, projector, seed, size / nobs, size / max(rank, 1))
    assert uneven is not None
    return Subsample(uneven, False)


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """Runs of rows end to end, with each column contiguous."""
    return np.concatenate([part.T for part in parts], axis=-1).T


def _drawn(
    sample: Sample, projector: Projector, seed: int, base: float, by_leverage: float
) -> Block | None:
    found = sample.reduce(partial(_some_rows, projector, seed, base, by_leverage), projector.exact)
    return _joined(found) if found else None


def _some_rows(
    projector: Projector, seed: int, base: float, by_leverage: float, block: Block
) -> list[tuple[Any, ...]]:
    rate: Any = base + by_leverage * projector.leverage(block) if by_leverage else base
    freq = 1.0 if block.freq is None else block.freq
    chance = np.minimum(rate * freq, 1)
    kept = np.flatnonzero(uniform(block.positions(), seed) < chance)
    stands_for = np.broadcast_to(freq / chance, block.size)[kept]
    return _rows(replace(block[kept], freq=stands_for)) if len(kept) else []


def _rows(block: Block) -> list[tuple[Any, ...]]:
    block = block.densified()
    return [(block.dense, block.precision, block.freq, block.low)]


def _joined(pieces: list[tuple[Any, ...]]) -> Block:
    dense, precision, freq, low = (
        None if parts[0] is None else stacked(parts) for parts in zip(*pieces, strict=True)
    )
    assert dense is not None
    return Block(dense, Chunk({}, {}, len(dense)), None, precision, freq, low=low)


def _covers(projector: Projector, block: Block) -> bool:
    q: Matrix = projector.rotated(block)[:, :-1]
    if block.precision is not None:
        q = q * np.sqrt(block.precision)[:, None]
    assert block.freq is not None
    # Over all the rows this matrix is the identity.
    values, vectors = np.linalg.eigh((q.T * block.freq) @ q)
    if values.min(initial=1) < 1 / 4:
        return False
    rows = q @ (vectors / np.sqrt(values))
    return bool(row_dots(rows, rows).max() * block.count <= LONELY * len(values))
