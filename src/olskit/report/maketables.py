"""A fit, as the plug-in protocol of maketables asks for it. maketables is never imported."""

import math
from collections.abc import Callable
from typing import Any

from olskit.models.estimate import Estimate
from olskit.report.plain_data import whole
from olskit.report.wording import cluster_names
from olskit.results.coefficients import coefficient_table, slopes_test


def coef_table(estimate: Estimate) -> Any:
    """Aliased columns are left out. A penalised fit has no t or p, and so gets no stars."""
    try:
        import pandas as pd
    except ImportError as error:  # tools that list a fit's attributes expect no other error
        raise AttributeError("The table for maketables needs pandas.") from error

    keys = ("b", "se", "t", "p", "ci95l", "ci95u")
    table = pd.DataFrame(
        dict(zip(keys, coefficient_table(estimate).values(), strict=True)),
        index=pd.Index(estimate.solution.names, name="Coefficient"),
    )
    return table[table["b"].notna()]


def statistics(estimate: Estimate) -> Callable[[str], Any]:
    """A look-up by maketables' own keys, which gives None for what the fit does not have."""
    fit, vcov, joint = estimate.measures, estimate.covariance, slopes_test(estimate)
    by, stages = (
        "+".join(cluster_names(estimate)),
        estimate.details.extras(estimate).get("first_stage"),
    )
    known = {
        "N": int(estimate.nobs),
        "n_clusters": min(vcov.clusters) if vcov and by else None,
        "se_type": vcov and vcov.kind + (f" by {by}" if by else ""),
        "r2": fit.r2,
        "adj_r2": fit.r2_adj,
        "r2_within": fit.r2_within,
        "ll": fit.loglik,
        "aic": fit.aic,
        "bic": fit.bic,
        "df_model": whole(estimate.rank) - (estimate.solution.constant is not None),
        "df_resid": whole(estimate.df_resid),
        "fvalue": joint.statistic,
        "f_pvalue": joint.p,
        "rmse": math.sqrt(fit.rss / estimate.nobs),
        "fstat_1st": stages and min(stage["f_stat"] for stage in stages.values()),
    }
    return {k: v for k, v in known.items() if not (isinstance(v, float) and math.isnan(v))}.get


def response(estimate: Estimate) -> str:
    return estimate.design.response_name


def absorbed(estimate: Estimate) -> str | None:
    return "+".join(effect.groups.term for effect in estimate.effects) or None


def covariance(estimate: Estimate) -> dict[str, str | None]:
    kind = estimate.covariance.kind if estimate.covariance else None
    return {"vcov_type": kind, "clustervar": "+".join(cluster_names(estimate)) or None}
