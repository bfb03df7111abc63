"""RESET (Ramsey, 1969): do the square and the cube of the fit add to the model?"""

from collections.abc import Sequence

import numpy as np

from olskit.diagnostics.added_columns import added_test, explained
from olskit.inference.wald import Test
from olskit.linalg.arrays import Matrix, Vector


def write_powers(fitted: Vector, square: Vector, cube: Vector) -> None:
    np.multiply(fitted, fitted, out=square)
    np.multiply(fitted, square, out=cube)


def reset(gram: Matrix, floor: Vector, powers: Sequence[int], df: float) -> Test:
    """The F test of the `powers`, as R's `resettest`. `gram` is net of X, and ends with e."""
    gain, rank = explained(gram, floor, powers, -1)
    return added_test(gain, rank, gram[-1, -1], df)
