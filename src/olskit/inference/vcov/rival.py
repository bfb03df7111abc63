"""What the default adds for a loss with several minima, as that of an MM-estimate has.

Rows that are several times as noisy as the rest look like outliers. The fit then settles on those
of them that happen to agree, and the sandwich, which sees only those, is far too small. A *rival*
fit with a wider loss keeps them all. So in the directions where variances are uneven, the meat
becomes the larger of the two fits' meats, plus ddᵀ for the difference d between the fits.

This is a rule of thumb, which `simulations/interval_coverage.py` checks.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from olskit.inference.covariance import Covariance, positive_part
from olskit.inference.linearised import Linearised
from olskit.linalg.arrays import Matrix, Vector
from olskit.solve.solution import Solution

# A direction is uneven if its HC3 variance is this many times its classical one.
UNEVEN = 1.5
# A difference less likely than this is no chance: the rival follows outliers, or skewed errors.
CHANCE = 0.001


def with_rival(
    model: Linearised, default: Covariance, covariance: Callable[[Linearised, str], Covariance]
) -> Covariance:
    """`covariance` gives a model's covariance of any kind."""
    assert model.rival is not None
    identity = np.eye(model.solution.rank)
    by_row = default if default.kind == "HC3" else covariance(model, "HC3")
    variances, directions = np.linalg.eigh(by_row.joint_variance(identity))
    uneven = directions[:, variances > UNEVEN * model.dispersion]
    if not uneven.size or (rival := model.rival()) is None:
        return default
    change, difference = _compared(model.solution, rival.solution)
    own, other = default.joint_variance(identity), covariance(rival, default.name).matrix(change)
    chi_squared = difference @ np.linalg.lstsq(own + positive_part(other - own), difference)[0]
    if chdtrc(len(identity), chi_squared) < CHANCE:
        return default
    within = uneven @ uneven.T
    added = positive_part(within @ (other - own) @ within)
    added += np.outer(within @ difference, within @ difference)
    return replace(
        default,
        meat=default.meat + added,
        one_way=tuple(meat + added for meat in default.one_way),
        label=f"{default.label}; widened, since noisy rows may be taken for outliers",
    )


def _compared(own: Solution, other: Solution) -> tuple[Matrix, Vector]:
    """The other's Q, and its fit less our own, as combinations of our Q."""
    basis = own.basis.hi
    targets = np.column_stack([other.basis.hi, own.residual.hi - other.residual.hi])
    sizes = np.linalg.norm(basis, axis=1)  # so that the columns' units do not matter
    used = sizes > 0
    found = np.linalg.lstsq(basis[used] / sizes[used, None], targets[used] / sizes[used, None])[0]
    return found[:, :-1], found[:, -1]
