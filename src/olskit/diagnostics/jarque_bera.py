"""Skewness, kurtosis, and the test of normality made of them (Jarque and Bera, 1980)."""

from olskit.inference.wald import Test, chi_squared_test
from olskit.linalg.arrays import Vector


def skewness_and_kurtosis(means: Vector) -> tuple[float, float]:
    """From the means of the first four powers. A normal variable has 0 and 3."""
    m, second, third, fourth = means
    variance = second - m * m
    skewness = (third - 3 * m * second + 2 * m**3) / variance**1.5
    return skewness, (fourth - 4 * m * third + 6 * m * m * second - 3 * m**4) / variance**2


def jarque_bera(nobs: float, skewness: float, kurtosis: float) -> Test:
    return chi_squared_test(nobs / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4), 2)
