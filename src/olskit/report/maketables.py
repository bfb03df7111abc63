"""A fit, as the plug-in protocol of maketables asks for it. maketables is never imported."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from olskit.report.wording import cluster_names
from olskit.api.fit import Fit


def coef_table(fit: Fit) -> Any:
    """Aliased columns are left out. A penalised fit has no t or p, and so gets no stars."""
    try:
        import pandas as pd
    except ImportError as error:  # tools that list a fit's attributes expect no other error
        raise AttributeError("The table for maketables needs pandas.") from error

    bounds = fit._bounds(0.95)
    columns = {"b": fit.coef, "se": fit.se, "t": fit.t, "p": fit.p}
    table = pd.DataFrame(
        {key: np.asarray(values) for key, values in columns.items()}
        | {"ci95l": bounds["lower"], "ci95u": bounds["upper"]},
        index=pd.Index(fit.names, name="Coefficient"),
    )
    return table[table["b"].notna()]


def statistics(fit: Fit) -> Callable[[str], Any]:
    """A look-up by maketables' own keys, which gives None for what the fit does not have."""
    estimate = fit._estimate
    vcov, tests, info = estimate.covariance, estimate.instruments, covariance(fit)
    clusters = min(vcov.clusters) if vcov and info["clustervar"] else None
    known = {
        "N": fit.nobs,
        "n_clusters": clusters,
        "se_type": fit.vcov and fit.vcov + (f" by {info['clustervar']}" if clusters else ""),
        "r2": fit.r2,
        "adj_r2": fit.r2_adj,
        "r2_within": fit.r2_within,
        "ll": fit.loglik,
        "aic": fit.aic,
        "bic": fit.bic,
        "df_model": fit.rank - (estimate.solution.constant is not None),
        "df_resid": fit.df_resid,
        "fvalue": fit.f_stat,
        "f_pvalue": fit.f_p,
        "rmse": math.sqrt(fit.rss / fit.nobs),
        "fstat_1st": tests and min(s.f.statistic for s in tests.strength.values()),
    }
    return {k: v for k, v in known.items() if not (isinstance(v, float) and math.isnan(v))}.get


def response(fit: Fit) -> str:
    return fit._estimate.response


def absorbed(fit: Fit) -> str | None:
    return "+".join(effect.groups.label for effect in fit._estimate.effects) or None


def covariance(fit: Fit) -> dict[str, str | None]:
    return {"vcov_type": fit.vcov, "clustervar": "+".join(cluster_names(fit)) or None}
