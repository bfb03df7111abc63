"""Names for the shapes of arrays."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Vector: TypeAlias = NDArray[Any]
Matrix: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any  # a SciPy sparse array; SciPy ships no types
