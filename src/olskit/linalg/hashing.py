"""A hash of whole numbers, for choices among rows that must not depend on chunks or backends."""

import numpy as np
from numpy.typing import NDArray

SEED_STEP = 0xD1342543DE82EF95  # sets neighbouring seeds far apart


def splitmix64(counters: NDArray[np.generic], seed: int = 0) -> NDArray[np.uint64]:
    """Steele, Lea and Flood (2014), without the last shift, which changes only the low 33 bits."""
    bits = (counters.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(seed % (1 << 64))
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB))


def uniform(numbers: NDArray[np.generic], seed: int = 0) -> NDArray[np.float64]:
    """A number in [0, 1) for each. Those with the least are a simple random sample."""
    bits = splitmix64(numbers, seed * SEED_STEP) >> np.uint64(11)
    return np.asarray(bits.view(np.int64) * 2.0**-53)


def deal(numbers: NDArray[np.intp], count: int, seed: int) -> NDArray[np.intp]:
    """A fold for each number. Each run of `count` goes round the folds from a start set by a hash.

    So folds are of even size, and depend on the number alone.
    """
    counters = numbers.astype(np.uint64)
    mixed = splitmix64(counters // np.uint64(count), seed * SEED_STEP)
    return (((mixed >> np.uint64(33)) + counters) % np.uint64(count)).astype(np.intp)


def dealt(size: int, count: int, seed: int) -> NDArray[np.intp]:
    """The folds that `deal` gives to 0, 1, …, `size` − 1, with one hash for each run."""
    turns = np.lib.stride_tricks.sliding_window_view(np.arange(2 * count) % count, count)
    return turns[deal(np.arange(0, size, count), count, seed)].ravel()[:size]
