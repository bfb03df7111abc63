"""Names for the shapes of arrays."""

from typing import Any, TypeAlias

import numpy as np

Vector: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Matrix: TypeAlias = Vector
Indices: TypeAlias = Vector
Mask: TypeAlias = Vector
Sparse: TypeAlias = Any  # a SciPy sparse array; SciPy ships no types
