"""The test of Breusch (1978) and Godfrey (1978) for autocorrelation at lag 1."""

from olskit.inference.wald import Test, chi_squared_test
from olskit.linalg.arrays import Vector


def breusch_godfrey(
    nobs: float, rss: float, product: float, lagged_squares: float, q_lagged: Vector
) -> Test:
    """n·R² of e_t on X and e_{t−1}, which is χ²(1). A missing e_{t−1} is 0, as in R's `bgtest`.

    `product` is Σ e_t·e_{t−1}, `lagged_squares` is Σ e_{t−1}² and `q_lagged` is Qᵀe_{t−1}. Since e
    is orthogonal to X, all that explains it is the part of e_{t−1} that X leaves.
    """
    left_by_x = lagged_squares - q_lagged @ q_lagged
    r2 = product**2 / left_by_x / rss
    return chi_squared_test(nobs * r2, 1)
