"""The cross-product of a sparse matrix, summed row by row into a dense one."""

from functools import cache

import numpy as np

from olskit.linalg import compiled
from olskit.linalg.arrays import Indices, Matrix, Sparse, Vector

# Of SciPy's time, most goes on building a sparse result.
SAVING = 0.8


def sparse_gram(matrix: Sparse, weighted: Vector) -> Matrix:
    """XᵀWX for a CSR matrix X, given the entries of WX."""
    if compiled.wanted() and _agrees():
        return _by_loop(matrix, weighted)
    return compiled.standing_in(SAVING, _by_scipy, matrix, weighted)


def _by_scipy(matrix: Sparse, weighted: Vector) -> Matrix:
    right = type(matrix)((weighted, matrix.indices, matrix.indptr), matrix.shape)
    return (matrix.T.tocsr() @ right).toarray()  # type: ignore[no-any-return]


def _by_loop(matrix: Sparse, weighted: Vector) -> Matrix:
    gram = np.zeros((matrix.shape[1], matrix.shape[1]))
    places = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)
    _ADD_PRODUCTS.compiled()(*places, *map(compiled.read_only, (matrix.data, weighted)), gram)
    return gram


def _add_products(
    starts: Indices, columns: Indices, values: Vector, weighted: Vector, gram: Matrix
) -> None:
    for row in range(len(starts) - 1):
        for left in range(starts[row], starts[row + 1]):
            sums, value = gram[columns[left]], values[left]
            for right in range(starts[row], starts[row + 1]):
                sums[columns[right]] += value * weighted[right]


_ADD_PRODUCTS = compiled.Loop(_add_products)


@cache
def _agrees() -> bool:
    """Both add in the same order, but some builds of SciPy round a product and its sum as one."""
    from scipy.sparse import csr_array

    matrix = csr_array(np.random.default_rng(0).standard_normal((20, 4)))
    return np.array_equal(_by_loop(matrix, matrix.data), _by_scipy(matrix, matrix.data))
