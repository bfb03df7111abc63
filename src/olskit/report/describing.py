"""A fit as plain data, for JSON."""

import math
from typing import Any

import numpy as np

from olskit.inference.wald import two_sided_p
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate
from olskit.report.notes import alarms, remarks


def coefficients(estimate: Estimate) -> Vector:
    return np.where(estimate.solution.estimated, estimate.solution.coef, np.nan)


def t_values(estimate: Estimate) -> Vector:
    se = estimate.se
    return estimate.solution.coef / np.where((se > 0) & (estimate.penalty is None), se, np.nan)


def p_values(estimate: Estimate) -> Vector:
    return two_sided_p(t_values(estimate), estimate.coef_df)


def whole(value: float) -> float:
    return int(value) if float(value).is_integer() else float(value)


def plain(value: Any) -> Any:
    """Nested results as JSON's own types. What is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def describe(estimate: Estimate) -> dict[str, Any]:
    solution, vcov, joint = estimate.solution, estimate.covariance, estimate.slopes_test
    vectors = coefficients(estimate), estimate.se, t_values(estimate), p_values(estimate)
    result: dict[str, Any] = {"method": estimate.method, "formula": estimate.formula}
    for key, vector in zip(("coef", "se", "t", "p"), vectors, strict=True):
        result[key] = dict(zip(solution.names, vector.tolist(), strict=True))
    result |= {
        "vcov": vcov and vcov.kind,
        "nobs": whole(estimate.nobs),
        "rank": solution.rank if estimate.penalty is None else whole(estimate.parameters),
        "df_resid": whole(estimate.df_resid),
        "rss": solution.rss,
        "tss": estimate.tss,
        "sigma": estimate.sigma,
        "r2": estimate.r2,
        "r2_adj": estimate.r2_adj,
        "r2_within": estimate.r2_within,
        "f_stat": joint.statistic,
        "f_p": joint.p,
        "loglik": estimate.loglik,
        "aic": estimate.information(bayesian=False),
        "bic": estimate.information(bayesian=True),
        "condition_number": estimate.condition_number,
        "solver": solution.route,
        "dropped": dict(estimate.moments.dropped),
        "aliased": dict(solution.aliased),
        "notes": alarms(estimate) + remarks(estimate),
    }
    if vcov is not None and vcov.clusters:
        result["periods" if vcov.kind == "DK" else "clusters"] = vcov.clusters
    if vcov is not None and vcov.lags is not None:
        result["lags"] = vcov.lags
    if estimate.penalty:
        result |= {"alpha": estimate.penalty.alpha, "l1_ratio": estimate.penalty.l1_ratio}
    if estimate.ar:
        result["ar_coef"] = estimate.ar.coef
    if estimate.variance:
        result["variance_coef"] = estimate.variance.coef
    if estimate.effects:
        result["absorbed"] = {
            effect.groups.label: len(effect.values) for effect in estimate.effects
        }
    if tests := estimate.instruments:
        result["first_stage"] = {
            name: {
                "f_stat": s.f.statistic,
                "effective_f": s.effective_f,
                "partial_r2": s.partial_r2,
            }
            | ({"conditional_f": s.conditional_f} if len(tests.strength) > 1 else {})
            for name, s in tests.strength.items()
        }
        for key in ("wu_hausman", "overidentification"):
            test = getattr(tests, key)
            result[key] = test and {"statistic": test.statistic, "p": test.p, "df": test.df}
    return plain(result)  # type: ignore[no-any-return]
