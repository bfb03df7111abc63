"""Wald tests under any covariance, and the t and F distributions that they refer to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import qr, solve_triangular

from olskit.errors import OlskitError, check_level
from olskit.inference.adjustment import Joint
from olskit.inference.covariance import Covariance
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.tiles import cholesky, product, sandwich
from olskit.solve.solution import Solution

# A constraint's variance, given the others, is rounding when it is this small a share of its own.
SINGULAR = 1e-11


@dataclass(frozen=True)
class Test:
    """A test statistic and its p-value. An F statistic has `df` and `df_resid`."""

    __test__ = False  # not one of pytest's

    statistic: float
    p: float
    df: float = np.nan
    df_resid: float = np.nan
    note: str = ""
    #: For a single constraint: its left side less its right, and that difference's standard error.
    estimate: float = np.nan
    se: float = np.nan
    lower: float = np.nan  # of its 95% interval
    upper: float = np.nan

    def __repr__(self) -> str:
        name = "statistic" if np.isnan(self.df_resid) else f"F({self.df:g}, {self.df_resid:.6g})"
        text = f"{name} = {self.statistic:.5g}, p = {self.p:.3g}"
        if not np.isnan(self.lower):
            text += (
                f"; estimate {self.estimate:.5g}, 95% interval {self.lower:.5g} to {self.upper:.5g}"
            )
        return text + f" ({self.note})" * bool(self.note)


def f_test(statistic: float, df: float, df_resid: float, note: str = "") -> Test:
    p = special.fdtrc(df, df_resid, statistic) if df > 0 and df_resid > 0 else np.nan
    p = special.chdtrc(df, df * statistic) if df > 0 and df_resid == np.inf else p
    return Test(float(statistic), float(p), df, df_resid, note)


def chi_squared_test(statistic: float, df: float) -> Test:
    return Test(float(statistic), float(special.chdtrc(df, statistic)), df)


def shortfall(subject: str, test: Test | None) -> list[str]:
    """Why a test has no result, or covers only a part of its hypothesis."""
    if test is None or not test.note:
        return []
    return [f"{subject} is {'unavailable' if np.isnan(test.p) else 'partial'}: {test.note}."]


def two_sided_p(t: Vector, df: Any) -> Vector:
    return 2 * special.stdtr(df, -np.abs(t))  # type: ignore[no-any-return]


def critical_t(level: float, df: Any) -> Any:
    check_level(level)
    return -special.stdtrit(df, (1 - level) / 2)


def margins(covariance: Covariance, r_inverse: Matrix, level: float) -> Vector:
    """For each contrast, the number of standard errors in half of its interval."""
    if not covariance.adjustments:
        return np.full(len(r_inverse), critical_t(level, covariance.fewest_df()))
    bias, df = covariance.reference(r_inverse)
    if len(df) and np.ptp(df) < 1e-9 * df[0]:  # as in a large fit: the quantile is slow
        df = df[:1]
    return critical_t(level, df) / bias  # type: ignore[no-any-return]


def subspace_test(
    covariance: Covariance, directions: Matrix, values: Vector, df_resid: float | None = None
) -> Test:
    """F = zᵀV⁻¹z/q, for estimates z along the q orthonormal rows of `directions`.

    Directions of unknown variance are left out, and the note says so. The hypothesis implies that
    the rest are zero, so the test keeps its size.
    """
    count, df = len(directions), covariance.df if df_resid is None else df_resid
    note = ""

    def undefined(why: str) -> Test:
        return Test(np.nan, np.nan, count, df, why)

    if not count:
        return undefined("there is nothing to test")
    if covariance.undefined(directions).any():
        known = covariance.known_part(directions)
        if not len(known):
            return undefined(covariance.why_unknown)
        note = f"only {len(known)} of {count} constraints can be tested: {covariance.why_unknown}"
        directions, values, count = product(known, directions), known @ values, len(known)
    if covariance.clusters and count >= min(covariance.clusters):
        groups = min(covariance.clusters)
        noun = "periods" if covariance.kind in ("HAC", "DK") else "clusters"
        return undefined(f"{groups} {noun} can test at most {groups - 1} constraints, not {count}")
    variance = covariance.joint_variance(directions)
    if not np.isfinite(variance).all() or not variance.any():
        return undefined("there is no residual variation")
    variances = [variance, *(sandwich(directions, meat) for meat in covariance.one_way)]
    if (ties := covariance.ties) and count > 1:
        variances = [
            ties.raised(each, lambda axes: covariance.reference(axes @ directions)[1])
            for each in variances
        ]
    found = [_wald(covariance, directions, values, each, df) for each in variances]
    usable = [each for each in found if each is not None]
    if not usable:
        return undefined(
            f"the {covariance.kind} covariance of the constraints is not positive definite"
        )
    statistic, df_left = np.min(usable, axis=0)
    if covariance.adjustments and not df_left > 0:
        return undefined(f"they rest on too little of the data to test {count} constraints at once")
    return f_test(statistic, count, float(df_left) if covariance.adjustments else df, note)


def _wald(
    covariance: Covariance, directions: Matrix, values: Vector, variance: Matrix, df: float
) -> tuple[float, float] | None:
    """F and its residual degrees of freedom, unless `variance` is not positive definite."""
    root, failed = cholesky(variance.T)
    least = np.maximum(SINGULAR * variance.diagonal(), covariance.floor)
    if failed or (root.diagonal() ** 2 <= least).any():
        return None
    if not covariance.adjustments:
        z = solve_triangular(root, values, trans="T", check_finite=False)
        return float(z @ z) / len(z), df
    contrasts, orthonormal = covariance.on_scores(directions), covariance.inverse_bread is None
    joint = [each.joint(contrasts, values[:, None], orthonormal) for each in covariance.adjustments]
    statistic, df_left = np.min([_hotelling(root, each, df) for each in joint], axis=0)
    return statistic, df_left


def _hotelling(root: Matrix, joint: Joint, df: float) -> tuple[float, float]:
    """With the variance rootᵀ·root taken as Wishart with η degrees of freedom.

    Over q directions, F is (η − q + 1)/η times the Wald statistic, on η − q + 1 (Tipton and
    Pustejovsky, 2015). A thin direction would swamp that sum whenever its few rows happen to
    agree. So each has its own t test, given the others, and adds the χ² with the same p-value
    (Lancaster, 1961). They are told apart as the axes of their estimated variance.
    """
    z = solve_triangular(root, joint.values[:, 0], trans="T", check_finite=False)
    count, firm = len(z), len(z) - len(joint.thin_df)
    eta, left = joint.hotelling(df)
    if firm == count:
        return float(z @ z) / count * left / eta, left
    thin = solve_triangular(root, joint.thin, trans="T", check_finite=False)
    axes, _, mix = np.linalg.svd(thin, full_matrices=False)
    t = z @ axes
    z -= axes @ t
    squares = (special.ndtri(two_sided_p(t, 1 / (mix**2 @ (1 / joint.thin_df))) / 2) ** 2).sum()
    if not firm:
        return squares / count, df
    return (z @ z * left / eta + squares) / count, min(left * count / firm, df)


def slopes(solution: Solution) -> Matrix:
    """The directions in Q that are orthogonal to the constant."""
    constant = solution.constant
    if constant is None or constant[0] == 1:
        return np.eye(solution.rank)[int(constant is not None) :]
    return qr(constant[:, None])[0][:, 1:].T  # type: ignore[no-any-return]


def constraint_directions(
    solution: Solution, matrix: Matrix, right: Vector
) -> tuple[Matrix, Vector]:
    """R·b = r as orthonormal directions in Q, with how far the estimate lies along each."""
    reach = np.sqrt((solution.r_inverse**2).sum(axis=1))
    independent = _independent(matrix * np.where(reach > 0, reach, 0), right, matrix)
    matrix, right = matrix[independent], right[independent]
    directions, triangle = qr((matrix @ solution.r_inverse).T, mode="economic")
    target = solve_triangular(triangle, right - matrix @ solution.base, trans="T")
    return directions.T, solution.qty @ directions - target


def _independent(scaled: Matrix, right: Vector, matrix: Matrix) -> Vector:
    """Constraints that are not implied by the others. Those that are must agree with them."""
    size = np.abs(matrix).max(axis=0)
    unit = matrix * (scaled.any(axis=0) / np.where(size > 0, size, 1))
    lengths = np.linalg.norm(unit, axis=1)
    if not lengths.all():
        raise OlskitError("The hypothesis is not estimable: the data says nothing about it.")
    unit, right = unit / lengths[:, None], right / lengths
    _, triangle, order = qr(unit.T, mode="economic", pivoting=True)
    kept = np.sort(order[: int((np.abs(triangle.diagonal()) > 1e-10).sum())])
    implied = np.linalg.lstsq(unit[kept].T, unit.T)[0].T @ right[kept]
    if not np.allclose(implied, right, 1e-9, 1e-9 * np.abs(right).max()):
        raise OlskitError("The equations of the hypothesis contradict one another.")
    return kept
