"""Least squares in exact rational arithmetic, on float64 data taken at its word."""

from fractions import Fraction

import numpy as np


def rational(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, float))


def inverse(matrix):
    size = len(matrix)
    work = np.hstack([matrix, rational(np.eye(size))])
    for j in range(size):  # positive definite, so no pivoting
        work[j] = work[j] / work[j, j]
        for i in range(size):
            if i != j:
                work[i] = work[i] - work[i, j] * work[j]
    return work[:, size:]


def exact_fit(x, y):
    """Coefficients, and classical and HC3 standard errors, with an intercept first."""
    x, y = rational(np.column_stack([np.ones(len(y)), x])), rational(y)
    bread = inverse(x.T @ x)
    spread = x @ bread
    coef = y @ spread
    residual, leverage = y - x @ coef, (spread * x).sum(axis=1)
    classical = bread.diagonal() * (residual @ residual) / (len(y) - len(coef))
    # Each term is exact before it is rounded, and all are positive, so their sum keeps its digits.
    terms = (spread * (residual / (1 - leverage))[:, None]).astype(float)
    return coef.astype(float), np.sqrt(classical.astype(float)), np.sqrt((terms**2).sum(axis=0))


def digits(found, expected):
    """Correct digits of the worst entry, as NIST counts them: absolute where it is zero."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    error = np.abs(found - expected) / np.where(expected == 0, 1, np.abs(expected))
    return float(-np.log10(np.maximum(error, 1e-15)).max())
