"""Find the rows of CSV text with one bit for each byte, 64 bytes to an operation.

The method is that of simdjson (Langdale and Lemire, 2019).
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bits: TypeAlias = NDArray[Any]

# Bytes are compared in pieces that stay in the processor's cache.
CACHED_BYTES = 1 << 18


def find_rows(data: bytes, separator: str, width: int) -> tuple[int, int, int] | None:
    """The count of whole rows, where the last of them starts, and where it ends.

    None if there are none, if one has more or fewer than `width` cells, or if a quote stands
    anywhere but around a whole cell or doubled inside one.
    """
    if b'"' not in data:
        newlines, separators = _bitmaps(data, "\n" + separator)
    else:
        newlines, separators, quotes = _bitmaps(data, "\n" + separator + '"')
        outside = ~_odd_so_far(quotes)
        newlines &= outside
        separators &= outside
        bare = outside ^ newlines ^ separators  # the bytes of unquoted cells
        bare &= ~quotes
        if (_after(bare) & quotes).any():
            return None
        trailing = _after(quotes) & bare  # allowed only as the first half of \r\n
        if trailing.any():
            (returns,) = _bitmaps(data, "\r")
            if (trailing & ~returns | _after(trailing) & ~newlines).any():
                return None
    words = np.flatnonzero(newlines != 0)
    if not len(words):
        return None
    counts = np.bitwise_count(separators)
    earlier = np.cumsum(counts, dtype=np.int32).take(words) - counts.take(words)
    newlines = newlines.take(words)
    endings = np.bitwise_count(newlines)
    rows = np.cumsum(endings, dtype=np.int32)
    surplus = earlier - (rows - endings) * (width - 1)
    if not _even(newlines, separators.take(words), surplus, width - 1):
        return None
    ends = np.flatnonzero(np.unpackbits(newlines[-2:].view(np.uint8), bitorder="little"))
    before, last = [-1, *(64 * words[-2:][ends // 64] + ends % 64).tolist()][-2:]
    return int(rows[-1]), before + 1, last + 1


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
    odd, shifted = bits.copy(), np.empty_like(bits)
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= np.left_shift(odd, shift, out=shifted)
    carries = np.right_shift(odd.view(np.int64), 63).view(np.uint64)  # all ones, or none
    odd[1:] ^= np.bitwise_xor.accumulate(carries[:-1], out=shifted[1:])
    return odd


def _after(bits: Bits) -> Bits:
    """The bytes that come straight after these."""
    moved: Bits = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved


def _even(newlines: Bits, separators: Bits, surplus: Bits, each: int) -> bool:
    """Whether each row that ends in these words has exactly `each` separators.

    `surplus` counts the separators before a word, less `each` for every row that ended before it.
    """
    while len(newlines):  # each turn takes the earliest line end that is left in every word
        surplus, lowered = surplus - each, newlines - 1
        if (surplus + np.bitwise_count((lowered ^ newlines) & separators)).any():
            return False
        newlines = newlines & lowered
        if not (live := newlines != 0).all():
            at = np.flatnonzero(live)
            newlines, separators, surplus = newlines.take(at), separators.take(at), surplus.take(at)
    return True
