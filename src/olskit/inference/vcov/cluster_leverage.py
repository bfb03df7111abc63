"""CR2 (Bell and McCaffrey, 2002) and CR3, the cluster jackknife.

Both scale a cluster's residuals by a power of I − H, with H = Q_g·Q_gᵀ. Rotating a cluster's rows
changes nothing, so H is never larger than the cluster, nor than the model.
"""

from functools import partial

import numpy as np

from olskit import limits
from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.learned.groups import Groups, learn_groups
from olskit.errors import OlskitError
from olskit.inference.covariance import Covariance
from olskit.inference.leverage import LEVERAGE_ONE
from olskit.inference.vcov.cluster_rows import ClusterRows
from olskit.inference.vcov.clustered import check_cluster_count, cluster_label
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import cross, row_dots
from olskit.linalg.threads import parallel_map
from olskit.solve.absorbing.panel import is_nested
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

POWER = {"CR2": 0.5, "CR3": 1.0}
# Below this trace of H, a short power series gives f(H) to the last digit, with no eigenvalues.
SERIES_TRACE = 0.2


def leverage_adjusted(
    regression: Regression, kind: str, contrasts: Matrix | None = None
) -> Covariance:
    """Under CR2, `coef_df` is for the rows of `contrasts`: by default, the coefficients."""
    sample, solution = regression.sample, regression.solution
    groups, projector, width = (
        _clusters(regression, kind),
        Projector.of(solution),
        solution.rank + 1,
    )
    held = min(regression.nobs, 2 * width * groups.count)
    limits.check_dense(held, width, f"The rows that {kind} holds", "Use CR1.")
    rows = sample.reduce(partial(_rows, projector, groups), projector.exact)
    assert rows is not None
    stacks = [stack for _, stack in rows.stacks()]
    count = sum(map(len, stacks))
    check_cluster_count(groups, count)
    contrasts = solution.r_inverse if contrasts is None else contrasts
    adjusted = parallel_map(partial(_adjust, kind, contrasts), stacks)
    meat, unknown = merge_all(parts[:2] for parts in adjusted)  # type: ignore[misc]
    label, df = cluster_label(kind, [groups], [count]), count - 1
    if kind == "CR3":
        why = f"it cannot be estimated without one of the `{groups.label}` clusters"
        lost = unknown if unknown.any() else None
        return Covariance(kind, label, meat * (df / count), df, None, lost, why, (count,))
    weights = [parts[2] for parts in adjusted]
    coef_df = parallel_map(partial(_satterthwaite, stacks, weights), range(len(contrasts)))
    return Covariance(kind, label, meat, df, np.array(coef_df), clusters=(count,))


def _clusters(regression: Regression, kind: str) -> Groups:
    sample = regression.sample
    dimensions = sample.selection.roles.cluster
    if len(dimensions) > 1:
        raise OlskitError(f"{kind} is defined for one-way clusters. For two, use CR1.")
    groups = learn_groups(sample.source, dimensions[0])
    for factor in regression.absorbed.factors if regression.absorbed else ():
        if not is_nested(sample, factor, groups):
            raise OlskitError(
                f"{kind} needs the leverage of the whole model, which is known only when every "
                f"absorbed factor is nested in the clusters. Use CR1, or write `{factor.label}` "
                "as a C() term."
            )
    return groups


def _rows(projector: Projector, groups: Groups, whole: Block) -> ClusterRows | None:
    """[Q, e], whitened."""

    def of(block: Block) -> ClusterRows:
        rows = projector.rotated(block)
        rows = rows if block.weight is None else rows * np.sqrt(block.weight)[:, None]
        codes = block.of(groups.codes(block.chunk))
        present = int(np.count_nonzero(np.bincount(codes)))
        return ClusterRows(groups.count, [(codes, rows)]).cut_down(present)

    return merge_all(map(of, whole.pieces()))


def _adjust(kind: str, contrasts: Matrix, stack: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """The meat, the directions left out of it, and each contrast's weight on each residual."""
    q, residuals = stack[:, :, :-1], stack[:, :, -1:]
    hats = q @ np.ascontiguousarray(q.mT)
    targets = residuals
    if kind == "CR2":
        flat = q.reshape(q.shape[0] * q.shape[1], q.shape[2])
        reach = (flat @ contrasts.T).reshape(*q.shape[:2], len(contrasts))
        targets = np.concatenate([residuals, reach], axis=2)
    scaled, small = np.empty(targets.shape), np.trace(hats, axis1=1, axis2=2) < SERIES_TRACE
    scaled[small] = _series(hats[small], targets[small], POWER[kind])
    values, vectors = np.linalg.eigh(hats[~small])
    lost = 1 - values < LEVERAGE_ONE  # a pseudo-inverse leaves these out
    factors = np.where(lost, np.inf, 1 - values) ** -POWER[kind]
    scaled[~small] = (vectors * factors[:, None]) @ (vectors.mT @ targets[~small])
    directions = (vectors.mT @ q[~small])[lost]
    sums = (scaled[:, None, :, 0] @ q)[:, 0]
    return sums.T @ sums, directions.T @ directions, scaled.transpose(2, 0, 1)[1:].copy()


def _series(hats: Matrix, targets: Matrix, power: float) -> Matrix:
    """(I − H)^−power · targets, by the binomial series."""
    largest = np.trace(hats, axis1=1, axis2=2).max(initial=1e-16)
    result = targets
    for j in range(int(np.log(1e-16) / np.log(largest)), 0, -1):
        result = hats @ result
        result *= (power + j - 1) / j
        result += targets
    return result


def _satterthwaite(stacks: list[Matrix], weights: list[Matrix], contrast: int) -> float:
    """With weights a and t = Qᵀa, P_gh = δ_gh·a_gᵀa_g − t_gᵀt_h, and df = (Σ P_gg)² / Σ P_gh²."""
    own = [weight[contrast] for weight in weights]
    t = np.vstack([(a[:, None] @ stack)[:, 0, :-1] for a, stack in zip(own, stacks, strict=True)])
    lengths: Vector = row_dots(t, t)
    diagonal = np.concatenate([row_dots(a, a) for a in own]) - lengths
    overlap = cross(t, t) if len(t) > t.shape[1] else t @ t.T
    squares = (diagonal**2 - lengths**2).sum() + (overlap**2).sum()
    return float(diagonal.sum() ** 2 / squares) if squares > 0 else np.nan
