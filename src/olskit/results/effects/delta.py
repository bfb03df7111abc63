"""The delta method: errors, tests and intervals under the fit's own covariance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from olskit.errors import OlskitError, listing, warn
from olskit.inference.prediction.direct import DirectFit
from olskit.inference.tukey import critical_tukey, tukey_p
from olskit.inference.vcov.cluster_leverage import leverage_adjusted
from olskit.inference.wald import critical_t, two_sided_p
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.estimate import Estimate, Feature
from olskit.results.coefficients import joint_df
from olskit.results.hypotheses import broken_relations, why_not_estimable
from olskit.results.result import Result


@dataclass(frozen=True)
class Linearisation:
    """Some quantities, with their gradients."""

    values: Vector
    by_coef: Matrix
    by_basis: Matrix  # the same over Q, which covariances take
    #: Any further variance: a share of that from the coefficients, and one of the squared value.
    shares: tuple[float, float] = (0.0, 0.0)
    #: On the original scale: the direct fit of y, and the gradients over its columns.
    direct: tuple[DirectFit, Matrix] | None = None

    @classmethod
    def of(
        cls,
        estimate: Estimate,
        values: Vector,
        gradients: Matrix,
        shares: tuple[float, float],
        direct: DirectFit | None = None,
    ) -> "Linearisation":
        """From gradients over a block's columns, which are shifted and so keep their digits."""
        solution, shift = estimate.solution, estimate.design.shift
        by_column = gradients[:, : estimate.design.width]
        by_coef = (by_column + by_column[:, :1] * shift)[:, solution.columns]
        by_basis = by_column @ solution.basis.hi if estimate.covariance else by_column[:, :0]
        return cls(values, by_coef, by_basis, shares, (direct, gradients) if direct else None)


def inference(
    result: Result, found: Linearisation, names: Sequence[str], level: float, family: int = 2
) -> dict[str, Vector]:
    """`estimate`, `se`, `p`, `lower` and `upper`. They are pairs from a `family` of that many."""
    estimate, covariance = result.estimate, result.estimate.covariance
    values = _estimable(estimate, found, names)
    lost = np.isnan(values)
    q = np.where(lost[:, None], 0, found.by_basis)
    se, bias, df = np.full((3, len(values)), np.nan)
    if covariance is not None:
        variances = covariance.variances(q) * (1 + found.shares[0]) + found.shares[1] * values**2
        if found.direct is not None:
            direct, gradients = found.direct
            variances = direct.variances(gradients, variances)
        se = np.sqrt(variances)
        if (np.isnan(se) & ~lost).any():
            for rows, why in covariance.why_undefined(q):
                warn(f"No standard error for {_listed(names, rows)}: in the fit, {why}.")
    varies = se > 0
    if estimate.supports(Feature.TESTS) and varies.any():
        bias[varies], df[varies] = _reference(result, q[varies], found.by_coef[varies])
    t = values * bias / np.where(varies, se, np.nan)
    if family > 2:
        p, margin = tukey_p(t, family, df), critical_tukey(level, family, df)
    else:
        p, margin = two_sided_p(t, df), critical_t(level, df)
    half = np.where(se == 0, 0, margin / bias * se)
    return {"estimate": values, "se": se, "p": p, "lower": values - half, "upper": values + half}


def _reference(result: Result, q: Matrix, by_coef: Matrix) -> tuple[Vector, Vector]:
    """Each contrast's bias and degrees of freedom, as `test` has them."""
    covariance = result.estimate.covariance
    assert covariance is not None
    bias, df = covariance.reference(q)
    if covariance.kind == "CR2" and result.link is not None:
        return bias, np.asarray(leverage_adjusted(result.verified().regression, "CR2", q).coef_df)
    if covariance.coef_df is not None and not covariance.adjustments:
        return bias, np.array([joint_df(result.estimate, row != 0) for row in by_coef])
    return bias, df


def _estimable(estimate: Estimate, found: Linearisation, names: Sequence[str]) -> Vector:
    """The values, with NaN for those that the data leaves open. If it leaves all, an error."""
    broken = broken_relations(estimate, np.nan_to_num(found.by_coef))
    lost = np.asarray(broken.any(axis=1))
    if lost.any():
        why = why_not_estimable(estimate, np.asarray(broken.any(axis=0)))
        message = f"The data does not determine {_listed(names, lost)}, since {why}."
        if lost.all():
            raise OlskitError(f"{message} Keep to the cases that occur, with where= or by=.")
        warn(message)
    return np.where(lost, np.nan, found.values)


def _listed(names: Sequence[str], rows: Vector) -> str:
    return listing(dict.fromkeys(names[at] for at in np.flatnonzero(rows).tolist()), 4)
