"""What further columns would add to a regression, from cross-products alone."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from olskit.inference.wald import Test, f_test
from olskit.linalg.arrays import Indices, Matrix, Vector

# A column with less than this share of its sum of squares left is spanned by the others.
SPANNED = 1e-9


def orthonormal(gram: Matrix, floor: Vector, columns: Sequence[int]) -> Matrix:
    """Orthonormal combinations of some columns, leaving out any with `floor` or less left."""
    kept, combinations = _independent(gram, floor, columns)
    result = np.zeros((len(gram), len(kept)))
    result[kept] = combinations
    return result


def _independent(gram: Matrix, floor: Vector, columns: Sequence[int]) -> tuple[Indices, Matrix]:
    """The columns that a pivoted Cholesky factor keeps, and the inverse of that factor."""
    at = np.array([c for c in columns if gram[c, c] > floor[c] > 0], np.int64)
    own = gram.take(at, 0).take(at, 1)
    if len(at) < 2:
        return at, own**-0.5
    scale = floor.take(at) ** -0.5
    own *= scale * scale[:, None]
    root, order, rank, _ = lapack.dpstrf(own, tol=1.0)
    kept = order[:rank] - 1
    inverse = lapack.dtrtrs(root[:rank, :rank], np.eye(rank))[0]
    return at.take(kept), inverse * scale.take(kept)[:, None]


def explained(
    gram: Matrix, floor: Vector, columns: Sequence[int], target: int
) -> tuple[float, int]:
    """The sum of squares of the target that the columns explain, and their rank."""
    if len(columns) == 1:
        size = gram[columns[0], columns[0]]
        spanned = not size > floor[columns[0]] > 0
        return (0.0, 0) if spanned else (gram[columns[0], target] ** 2 / size, 1)
    kept, combinations = _independent(gram, floor, columns)
    effects = gram[target].take(kept) @ combinations
    return float(effects @ effects), len(effects)


def added_test(gain: float, rank: int, total: float, df: float) -> Test:
    """The classical F test of columns that take `gain` from a sum of squares on `df`."""
    if not rank or df <= rank or not total > 0:
        return Test(np.nan, np.nan, rank, note="there is nothing left to test")
    left = max(total - gain, 1e-15 * total)
    return f_test(gain / rank / (left / (df - rank)), rank, df - rank)


def centred(gram: Matrix) -> tuple[Matrix, Vector]:
    """Cross-products about the means, when column 0 is the constant; and their floors."""
    return gram - np.outer(gram[0], gram[0] / gram[0, 0]), SPANNED * gram.diagonal()
