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
        if _next_to(bare, quotes):
            return None
        if _next_to(quotes, bare) and _next_to(quotes, bare & ~_bitmaps(data, "\r")[0]):
            return None
    endings = np.bitwise_count(newlines)
    count = int(endings.sum())
    if not count or not _even(newlines, endings, separators, width - 1):
        return None
    before, last = [-1, *_last_positions(newlines, endings)][-2:]
    return count, before + 1, last + 1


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


def _next_to(first: Bits, second: Bits) -> bool:
    """Whether a byte of `second` comes straight after one of `first`."""
    moved = first << 1
    moved[1:] |= first[:-1] >> 63
    moved &= second
    return bool(moved.max())


def _even(newlines: Bits, endings: Bits, separators: Bits, each: int) -> bool:
    """Whether the j-th line end has exactly j × `each` separators before it."""
    surplus = np.bitwise_count(separators) - endings * np.int32(each)
    surplus = np.cumsum(surplus, dtype=np.int32) - surplus  # over the words before each
    # Each turn takes the earliest line end that is left in every word.
    while True:
        live = newlines != 0
        if 2 * np.count_nonzero(live) < len(live):
            at = np.flatnonzero(live)
            newlines, separators, surplus, live = (
                words.take(at) for words in (newlines, separators, surplus, live)
            )
            if not len(at):
                return True
        surplus -= each
        lowered = newlines - 1
        before = np.bitwise_count((lowered ^ newlines) & separators)
        if (live & (surplus + before != 0)).any():
            return False
        newlines = newlines & lowered


def _last_positions(bits: Bits, counts: Bits) -> list[int]:
    """Where the last two bits are set, or the only one."""
    words = np.flatnonzero(counts != 0)[-2:]
    at = np.flatnonzero(np.unpackbits(bits[words].view(np.uint8), bitorder="little"))
    return [64 * int(words[bit // 64]) + bit % 64 for bit in at[-2:].tolist()]
