"""The tests of Breusch and Pagan (1979) and White (1980): regressions of the squared residuals.

Both read one matrix, the cross-products of [1, the regressors, their products, e²].
"""

import numpy as np

from olskit.diagnostics.added_columns import centred, explained
from olskit.inference.wald import Test, chi_squared_test
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import empty_columns


def breusch_pagan(gram: Matrix, regressors: int) -> Test:
    """e² on the regressors, in Koenker's (1981) studentised form, as R's `bptest`."""
    return _n_r_squared(gram, range(1, regressors + 1))


def white(gram: Matrix, first: int = 1) -> Test:
    """e² on the regressors, their squares and their products; or on the columns from `first`."""
    return _n_r_squared(gram, range(first, len(gram) - 1))


def _n_r_squared(gram: Matrix, columns: range) -> Test:
    """n·R², which is χ² on the rank of the columns."""
    nobs, (about, floor) = gram[0, 0], centred(gram)
    gain, rank = explained(about, floor, columns, -1)
    if not rank or not about[-1, -1] > floor[-1] or rank >= nobs - 1:
        return Test(np.nan, np.nan, rank, note="there is nothing to test it on")
    return chi_squared_test(nobs * gain / about[-1, -1], rank)


def auxiliary_columns(regressors: Matrix, scale: float, e: Vector, fitted: Vector | None) -> Matrix:
    """Given `fitted`, that and its square stand in for the products (Wooldridge, 2010)."""
    count = regressors.shape[1]
    at = 1 + count
    out = empty_columns(len(e), at + (count * at // 2 if fitted is None else 2) + 1).T
    out[0], out[-1] = 1, e * e
    np.multiply(regressors.T, scale, out=out[1:at])
    if fitted is None:
        for j in range(1, count + 1):
            np.multiply(out[1 : j + 1], out[j], out=out[at : at + j])
            at += j
    else:
        out[at], out[at + 1] = fitted, fitted * fitted
    return out.T
