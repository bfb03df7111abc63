"""A fit near the optimum, by gradient descent on the loss with its corner rounded off.

Within h of zero, ψ rises in a straight line from q − 1 to q: the loss is smoothed by a uniform
kernel. The columns are orthonormal, so the curvature is about the same in every direction.
"""

import numpy as np

from olskit.linalg.arrays import Matrix, Vector

STEPS = 40


def smoothed_step(x: Matrix, y: Vector, weight: Vector, q: float, share: float) -> Vector:
    """The fit of y on x, where xᵀWx is the identity. `share` of the rows lie within h of it."""
    step, residuals, rate = np.zeros(x.shape[1]), y, 1.0
    for _ in range(STEPS):
        h = np.quantile(np.abs(residuals), share)
        if not h:  # so many rows are tied on the fit
            break
        loss, psi = _loss(residuals, weight, q, h)
        change = (weight * psi) @ x * (rate * 2 * h / share)
        moved = residuals - x @ change
        if _loss(moved, weight, q, h)[0] < loss:
            step, residuals = step + change, moved
        else:
            rate /= 2
    return step


def _loss(residuals: Vector, weight: Vector, q: float, h: float) -> tuple[float, Vector]:
    """The rounded loss, less a constant, and each row's ψ."""
    inner = np.clip(residuals / (2 * h), -0.5, 0.5)
    psi = inner + (q - 0.5)
    return float(weight @ (psi * residuals - h * inner**2)), psi
