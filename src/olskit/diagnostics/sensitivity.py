"""What an omitted confounder could do to a coefficient (Cinelli and Hazlett, 2020).

Each formula takes the partial Cohen's f, which is the classical |t|/√df.
"""

import numpy as np

from olskit.linalg.arrays import Vector


def share_left(f: float, of_column: Vector, of_response: Vector) -> Vector:
    """Of the estimate, given the confounder's partial R² with the column and the response."""
    return np.asarray(1 - np.sqrt(of_response * of_column / (1 - of_column)) / f)


def robustness_value(f: Vector | float, critical: float = 0.0) -> Vector:
    """The partial R² with both that would bring f down to `critical`."""
    excess = np.maximum(f - critical, 0)
    value = 2 * excess / (np.sqrt(excess**2 + 4) + excess)
    # Past this point, the worst confounder explains less of the response than of the regressor.
    extreme = (f * critical > 1) & (excess > 0)
    return np.asarray(np.where(extreme, (f**2 - critical**2) / (1 + f**2), value))
