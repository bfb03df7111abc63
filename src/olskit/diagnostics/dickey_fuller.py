"""The augmented Dickey-Fuller test of a unit root in residuals (Engle and Granger, 1987)."""

import numpy as np

from olskit.diagnostics.autocorrelation import Autoregression

# The asymptotic 5% points with a constant, for 0 to 5 regressors (MacKinnon, 2010).
CRITICAL = (-2.86, -3.34, -3.74, -4.10, -4.42, -4.71)


def dickey_fuller(sums: Autoregression) -> tuple[float, float]:
    """In e_t = φ₁·e_{t−1} + φ₂·e_{t−2}: the t of φ₁ + φ₂ − 1, which is the test, and that of φ₂."""
    gram = sums.gram
    if sums.triples < 5 or not np.linalg.det(gram[1:, 1:]) > 1e-14 * gram[1, 1] * gram[2, 2]:
        return np.nan, np.nan
    inverse = np.linalg.inv(gram[1:, 1:])
    phi = inverse @ gram[0, 1:]
    noise = max(gram[0, 0] - phi @ gram[0, 1:], 1e-15 * gram[0, 0]) / (sums.triples - 2)
    tau = (phi.sum() - 1) / np.sqrt(noise * inverse.sum())
    return float(tau), float(phi[1] / np.sqrt(noise * inverse[1, 1]))


def critical_value(regressors: int) -> float:
    """Past the table, each further regressor moves it by about the last step."""
    beyond = max(regressors - len(CRITICAL) + 1, 0)
    return CRITICAL[regressors - beyond] + beyond * (CRITICAL[-1] - CRITICAL[-2])
