"""A fit as plain data, for JSON."""

import math
from typing import Any

import numpy as np

from olskit.diagnostics.collinearity import condition_number
from olskit.models.estimate import Estimate
from olskit.report.notes import all_notes
from olskit.results.coefficients import coefficient_table, slopes_test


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


def fit_data(estimate: Estimate) -> dict[str, Any]:
    solution, vcov, joint = estimate.solution, estimate.covariance, slopes_test(estimate)
    result: dict[str, Any] = {
        "method": estimate.details.method,
        "formula": estimate.design.formula_text,
    }
    table = coefficient_table(estimate)
    for key in ("coef", "se", "t", "p"):
        result[key] = dict(zip(solution.names, table[key].tolist(), strict=True))
    result |= {
        "vcov": vcov and vcov.kind,
        "nobs": whole(estimate.nobs),
        "rank": whole(estimate.rank),
        "df_resid": whole(estimate.df_resid),
        **vars(estimate.measures),
        "f_stat": joint.statistic,
        "f_p": joint.p,
        "condition_number": condition_number(estimate),
        "solver": solution.route,
        "dropped": dict(estimate.moments.dropped),
        "aliased": dict(solution.aliased),
        "notes": all_notes(estimate),
    }
    if vcov is not None and vcov.clusters:
        result["clusters" if vcov.kind.startswith("CR") else "periods"] = vcov.clusters
    if vcov is not None and vcov.lags is not None:
        result["lags"] = vcov.lags
    if estimate.roles.where is not None:
        result["where"] = estimate.roles.where
    if estimate.effects:
        result["absorbed"] = {e.groups.term: e.groups.count for e in estimate.effects}
    return plain(result | estimate.details.extras(estimate))  # type: ignore[no-any-return]
