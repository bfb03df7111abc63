"""Exact quantiles of a stream, by narrowing down the bits of the values that hold their ranks."""

from collections.abc import Callable
from functools import partial

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MemorySource
from olskit.data.source import Source
from olskit.design.learned.levels import Tally, tally_numbers
from olskit.linalg.arrays import Vector

BITS_PER_PASS = 20
# When this few rows remain in question, the next pass settles all the remaining bits.
FEW_ROWS = 100_000
_SIGN = np.uint64(1 << 63)

Reader = Callable[[Chunk], tuple[Vector, Vector | None]]


def quantiles(source: Source, read: Reader, shares: Vector) -> Vector:
    """R's default (type 7) quantiles of the values that `read` gives, each with its frequency."""
    unknown = 0 if isinstance(source, MemorySource) else 64 - BITS_PER_PASS
    seen = _count(source, read, unknown, None, 0)
    if not len(seen.labels):
        return np.full(len(shares), np.nan)
    position = (seen.counts.sum() - 1) * shares
    ranks = np.concatenate([np.floor(position), np.ceil(position)])
    first = np.zeros(len(ranks), np.intp)
    while True:
        before = np.concatenate([[0], np.cumsum(seen.counts)])
        ranks = ranks + before[first]
        at = np.searchsorted(before, ranks, "right") - 1
        ranks, prefixes = ranks - before[at], seen.labels[at]
        if not unknown:
            break
        coarse = unknown
        unknown = 0 if seen.counts[at].max() <= FEW_ROWS else max(unknown - BITS_PER_PASS, 0)
        seen = _count(source, read, unknown, np.unique(prefixes), coarse)
        first = np.searchsorted(seen.labels, prefixes << np.uint64(coarse - unknown))
    bits = np.where(prefixes & _SIGN, prefixes ^ _SIGN, ~prefixes)
    low, high = np.split(bits.view(np.float64), 2)
    return low + (position - np.floor(position)) * (high - low)  # type: ignore[no-any-return]


def _count(source: Source, read: Reader, unknown: int, among: Vector | None, coarse: int) -> Tally:
    counts = source.reduce(partial(_count_chunk, read, unknown, among, coarse))
    assert counts is not None
    return counts.ordered()


def _count_chunk(
    read: Reader, unknown: int, among: Vector | None, coarse: int, chunk: Chunk
) -> Tally:
    values, freq = read(chunk)
    bits = (values + 0.0).view(np.uint64)
    keys = np.where(bits & _SIGN, ~bits, bits | _SIGN)  # these sort as the values do
    if among is not None:
        wanted = np.isin(keys >> np.uint64(coarse), among)
        keys, freq = keys[wanted], None if freq is None else freq[wanted]
    return tally_numbers(keys >> np.uint64(unknown), freq)
