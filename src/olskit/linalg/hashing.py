"""A hash of whole numbers, for choices among rows that must not depend on chunks or backends."""

import numpy as np
from numpy.typing import NDArray


def splitmix64(counters: NDArray[np.generic], seed: int = 0) -> NDArray[np.uint64]:
    """Steele, Lea and Flood (2014), without the last shift, which changes only the low 33 bits."""
    bits = (counters.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(seed % (1 << 64))
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB))
