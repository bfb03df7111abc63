"""The t statistics, p-values and intervals of the coefficients, and the test of all slopes."""

from weakref import WeakKeyDictionary

import numpy as np

from olskit import limits
from olskit.inference.wald import Test, critical_t, f_test, slopes, subspace_test, two_sided_p
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.threads import serial_blas
from olskit.models.estimate import Estimate, Feature


def degrees_of_freedom(estimate: Estimate) -> Vector:
    """Of each coefficient's t test. NaN where it has no standard error."""
    return np.where(np.isnan(estimate.se), np.nan, _reference(estimate)[1])


_REFERENCES: WeakKeyDictionary[Estimate, tuple[Vector, Vector]] = WeakKeyDictionary()


def _reference(estimate: Estimate) -> tuple[Vector, Vector]:
    """Each coefficient's bias and degrees of freedom, which are NaN if the model has no tests."""
    vcov, count = estimate.covariance, len(estimate.solution.names)
    if vcov is None or not estimate.supports(Feature.TESTS):
        return np.ones(count), np.full(count, np.nan)
    if estimate not in _REFERENCES:
        with serial_blas():
            _REFERENCES[estimate] = vcov.coefficient_reference(estimate.solution.r_inverse)
    return _REFERENCES[estimate]


def joint_df(estimate: Estimate, involved: Mask | slice = slice(None)) -> float:
    """Under CR2, the fewest degrees of freedom of the coefficients involved."""
    vcov = estimate.covariance
    if vcov is None or not estimate.supports(Feature.TESTS):
        return np.nan
    return vcov.fewest_df(involved)


def t_values(estimate: Estimate) -> Vector:
    usable = (estimate.se > 0) & estimate.supports(Feature.TESTS)
    return estimate.solution.coef / np.where(usable, estimate.se, np.nan)


def p_values(estimate: Estimate) -> Vector:
    bias, df = _reference(estimate)
    return two_sided_p(t_values(estimate) * bias, df)


def coefficient_table(estimate: Estimate, level: float = 0.95) -> dict[str, Vector]:
    reference = _reference(estimate)
    return t_table(estimate.coef, estimate.se.copy(), t_values(estimate), *reference, level)


def t_table(
    coef: Vector, se: Vector, t: Vector, bias: Vector | float, df: Vector | float, level: float
) -> dict[str, Vector]:
    """Where bias·t follows Student's distribution with `df` degrees of freedom."""
    distinct, places = np.unique(df, return_inverse=True)  # the quantile is slow
    half = critical_t(level, distinct)[places] / bias * se
    tests = {"se": se, "t": t, "p": two_sided_p(t * bias, df)}
    return {"coef": coef, **tests, "lower": coef - half, "upper": coef + half}


@serial_blas()
def covariance_matrix(estimate: Estimate) -> Matrix:
    lost = np.isnan(estimate.se)
    limits.check_dense(len(lost), len(lost), "The covariance", "Use `se`.")
    if estimate.covariance is None:
        return np.full((len(lost), len(lost)), np.nan)
    matrix = estimate.covariance.matrix(estimate.solution.r_inverse)
    matrix[lost] = matrix[:, lost] = np.nan
    return matrix


# A summary and its notes both ask for it, and with thousands of columns it takes seconds.
_TESTED: WeakKeyDictionary[Estimate, Test] = WeakKeyDictionary()


def slopes_test(estimate: Estimate) -> Test:
    if estimate not in _TESTED:
        _TESTED[estimate] = _test_slopes(estimate)
    return _TESTED[estimate]


@serial_blas()
def _test_slopes(estimate: Estimate) -> Test:
    solution, vcov = estimate.solution, estimate.covariance
    if vcov is None or not estimate.supports(Feature.TESTS):
        return Test(np.nan, np.nan)
    count = solution.rank - (solution.constant is not None)
    if vcov.kind == "classical" and count and vcov.meat[0] > 0:
        return f_test(solution.explained / count / vcov.meat[0], count, vcov.df)
    directions, df = slopes(solution), joint_df(estimate, solution.columns != 0)
    return subspace_test(vcov, directions, directions @ solution.qty, df)
