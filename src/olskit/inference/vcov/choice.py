"""The covariances by name: which one a call means, and what each needs.

Those for clusters and time are imported when they are chosen, to keep a plain fit's start-up short.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from olskit import limits
from olskit.design.selection import Roles
from olskit.errors import OlskitError, check_whole, unknown_name
from olskit.inference.covariance import AUTO, Covariance
from olskit.inference.linearised import Linearised
from olskit.inference.ties import MOST_COLUMNS, Ties
from olskit.inference.vcov.clustered import OneClusterError, clustered
from olskit.inference.vcov.heteroscedastic import heteroscedastic
from olskit.inference.vcov.rival import with_rival
from olskit.options import COVARIANCES

Clusters = tuple[tuple[str, ...], ...]

_SPELLINGS = {kind.lower(): kind for kind in COVARIANCES} | {
    "nonrobust": "classical",
    "iid": "classical",
    "cluster": "CR1",
    "crv1": "CR1",
}
# Along a direction with this small a share of its classical variance, the scores cancel by
# construction, as when each cluster has a dummy of its own.
CANCELLED = 1e-13


def is_automatic(vcov: Any, lags: Any) -> bool:
    return lags is None and (vcov is None or str(vcov).lower() == AUTO)


def usual_clusters(
    roles: Roles, absorbed: Clusters, vcov: Any, lags: Any, default: str | None
) -> Clusters:
    """The clusters where none are given: the first absorbed factor, else by default the unit."""
    if absorbed and wants_clusters(vcov, lags):
        return absorbed[:1]
    robust = default not in (None, "classical")
    return ((roles.unit,),) if roles.unit and robust and is_automatic(vcov, lags) else ()


def choose(vcov: Any, lags: Any, roles: Roles, default: str) -> str:
    """The covariance that these options mean. Options that it would ignore are errors."""
    if is_automatic(vcov, lags):
        return default if default == "classical" and not roles.cluster else AUTO
    if is_automatic(vcov, None):
        kind = "CR1" if roles.cluster else "HAC"
    elif isinstance(vcov, str) and vcov.lower() in _SPELLINGS:
        kind = _SPELLINGS[vcov.lower()]
    else:
        raise unknown_name("vcov", str(vcov), COVARIANCES)
    if kind == "classical":
        roles.check_classical()
    if kind.startswith("CR") and not roles.cluster:
        raise OlskitError(f"{kind} errors need cluster=, the column that holds each row's group.")
    if roles.cluster and not kind.startswith("CR"):
        raise OlskitError(f"{kind} errors ignore clusters. Use CR1, CR2 or CR3, or drop cluster=.")
    if kind in ("HAC", "DK") and roles.time is None:
        raise OlskitError(
            f"{kind} errors need the order of the rows. Pass time= with the column of times, or "
            "time=ok.ROW_ORDER if the rows are consecutive periods."
        )
    if lags is not None:
        if kind not in ("HAC", "DK"):
            raise OlskitError(f'lags= belongs with vcov="HAC" or "DK", not {kind}.')
        check_whole("lags", lags, 0, limits.LAGS)
    return kind


def wants_clusters(vcov: Any, lags: Any) -> bool:
    """Whether these options would use clusters, if there were any."""
    return is_automatic(vcov, lags) or str(vcov).upper().startswith(("CR", "CLU"))


def kept_kind(vcov: Covariance, lags: Any, cluster: Any) -> str | None:
    """A fit's own covariance, if all that changes is one of that covariance's options."""
    if cluster is not None:
        return vcov.name if vcov.automatic or vcov.kind.startswith("CR") else None
    return vcov.kind if lags is not None and vcov.kind in ("HAC", "DK") else None


def covariance(model: Linearised, kind: str, lags: int | None = None) -> Covariance:
    rank, dispersion = model.solution.rank, model.dispersion
    if model.shrinkage is not None and kind == "classical":
        label = "classical, of the shrunken estimates"
        return Covariance(kind, label, model.shrinkage * dispersion, model.dispersion_df)
    if kind == "classical" or model.df_resid <= 0 or np.isnan(dispersion):
        used = kind if kind != AUTO else "CR3" if model.sample.selection.roles.cluster else "HC3"
        used = used if np.isnan(dispersion) else "classical"
        meat = np.full(rank, dispersion)
        return Covariance(used, used, meat, model.dispersion_df, automatic=kind == AUTO)
    if kind == AUTO and model.chord:
        tangent = replace(model, chord=None)
        first = covariance(tangent, kind).joint_variance(np.eye(rank))
        return covariance(replace(tangent, bread=model.chord(first)), kind)
    if kind == AUTO:
        result = replace(_automatic(model), automatic=True)
    elif kind.startswith("HC"):
        result = heteroscedastic(model, kind)
    elif kind == "CR1":
        result = clustered(model)
    elif kind.startswith("CR"):
        from olskit.inference.vcov.cluster_leverage import leverage_adjusted

        result = leverage_adjusted(model, kind)
    elif lags is None:
        result = _over_time(model, kind)
    else:
        from olskit.inference.vcov.autocorrelated import driscoll_kraay, newey_west

        result = (newey_west if kind == "HAC" else driscoll_kraay)(model, lags)
    if not dispersion:  # the residuals are rounding, and so is any meat made from them
        return replace(result, meat=np.zeros(rank), unknown=None, spikes=None, one_way=())
    if np.isinf(model.dispersion_df) and not result.automatic and not result.clusters:
        result = replace(result, df=np.inf)  # z tests, as the model's classical ones are
    result = replace(result, floor=CANCELLED * min(dispersion, model.solution.rss / model.df_resid))
    result = _with_ties(model, result)
    result = result if model.bread is None else result.between(np.linalg.inv(model.bread))
    return with_rival(model, result, covariance) if kind == AUTO and model.rival else result


def _with_ties(model: Linearised, vcov: Covariance) -> Covariance:
    jackknife = vcov.adjustments and vcov.kind in ("HC3", "CR3")
    if not jackknife or model.bread is not None or not 0 < model.solution.rank <= MOST_COLUMNS:
        return vcov
    meat = vcov.meat if vcov.spikes is None else vcov.meat + vcov.spikes.T @ vcov.spikes
    meat = meat if vcov.unknown is None else meat + meat.trace() * vcov.unknown
    return replace(vcov, ties=Ties.of(model, meat, lambda axes: vcov.reference(axes)[1]))


def _automatic(model: Linearised) -> Covariance:
    roles = model.sample.selection.roles
    if roles.cluster:
        from olskit.inference.vcov.cluster_jackknife import cluster_jackknife

        try:
            return cluster_jackknife(model)
        except OneClusterError:
            if roles.cluster != ((roles.unit,),):  # a panel of one unit is a lone series
                raise
    if roles.time is not None:
        return _over_time(model, AUTO)
    return heteroscedastic(model, "HC3", adjusted=model.shrinkage is None)


def _over_time(model: Linearised, kind: str) -> Covariance:
    from olskit.inference.vcov.cluster_jackknife import cluster_jackknife
    from olskit.inference.vcov.cosines.meat import cosine_covariance

    if (result := cosine_covariance(model, kind)) is not None:
        return result
    # Clustering by unit allows for any dependence within one, and needs no smoothing.
    sample, selection = model.sample, model.sample.selection
    assert selection.roles.unit is not None
    selection = replace(
        selection, roles=replace(selection.roles, cluster=((selection.roles.unit,),))
    )
    sample = replace(sample, blocks=replace(sample.blocks, selection=selection))
    result = cluster_jackknife(replace(model, sample=sample))
    return replace(result, kind=kind, label=f"{kind}, over all lags: {result.label}")
