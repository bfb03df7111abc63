"""Find the rows of CSV text with one bit for each byte, 64 bytes to an operation.

The method is that of simdjson (Langdale and Lemire, 2019).
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from olskit.linalg.arrays import Indices

Bits: TypeAlias = NDArray[Any]

# Bytes are compared in pieces that stay in the processor's cache.
CACHED_BYTES = 1 << 18


def find_rows(data: bytes, separator: str) -> tuple[Indices, Indices] | None:
    """The position of each row's line end, and the row's count of cells.

    None if a quote stands anywhere but around a whole cell, or doubled inside one.
    """
    if b'"' not in data:
        newlines, separators = _bitmaps(data, "\n" + separator)
    else:
        newlines, separators, quotes, returns = _bitmaps(data, "\n" + separator + '"\r')
        inside = _odd_so_far(quotes)
        edges = newlines | separators | quotes
        after_edge = edges << 1 | np.append(np.uint64(1), edges[:-1] >> 63)
        edges |= returns
        before_edge = edges >> 1 | np.append(edges[1:] << 63, np.uint64(0))
        if (quotes & (inside & ~after_edge | ~inside & ~before_edge)).any():
            return None
        newlines, separators = newlines & ~inside, separators & ~inside
    ends = _positions(newlines)
    return ends, np.diff(_count_before(separators, ends), prepend=0) + 1


def _bitmaps(data: bytes, characters: str) -> Bits:
    """For each character, the bytes that are that character."""
    octets = np.frombuffer(data, np.uint8)
    maps = np.zeros((len(characters), len(data) // 64 * 8 + 8), np.uint8)
    for at in range(0, len(data), CACHED_BYTES):
        for bits, character in zip(maps, characters, strict=True):
            found = octets[at : at + CACHED_BYTES] == ord(character)
            packed = np.packbits(found, bitorder="little")
            bits[at // 8 : at // 8 + len(packed)] = packed
    return maps.view("<u8")


def _odd_so_far(bits: Bits) -> Bits:
    """The running exclusive-or: set from each opening quote until the one that closes it."""
    odd = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << shift
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> 63)
    return odd


def _positions(bits: Bits) -> Indices:
    """Where the set bits are. Most bytes of the map have none, and are not unpacked."""
    octets = bits.view(np.uint8)
    occupied = np.flatnonzero(octets != 0)
    within = np.flatnonzero(np.unpackbits(octets[occupied], bitorder="little").view(bool))
    return np.asarray(occupied[within >> 3] * 8 + (within & 7))


def _count_before(bits: Bits, positions: Indices) -> Indices:
    through = np.cumsum(np.bitwise_count(bits), dtype=np.int64)
    word = positions >> 6
    later = np.bitwise_count(bits[word] >> (positions & 63).astype(np.uint64))
    return np.asarray(through[word] - later)
