"""HC0 to HC3 and the adjusted jackknife over rows, for the coefficients of many fits at once.

A coefficient is Σ uᵢ·yᵢ. With one row in each group, the terms of `satterthwaite` are sums over the
rows, so they merge: wᵢ = uᵢ/(1 − hᵢ), Bᵢᵢ = wᵢ²·(1 − hᵢ), and Σ (tᵢᵀtⱼ)² = ‖Σ wᵢ²·qᵢqᵢᵀ‖².
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from olskit.design.stacks import GroupStack
from olskit.inference.leverage import NEGLIGIBLE_LEVERAGE
from olskit.inference.vcov.heavy_rows import SMALL_CELLS
from olskit.inference.vcov.heteroscedastic import omega
from olskit.inference.vcov.satterthwaite import EXACT_WORK
from olskit.linalg.arrays import Indices, Matrix
from olskit.solve.batched import Solutions

# With 1 − h below this, subtraction takes digits that the ordinary route keeps.
LEAST_GAP = 1e-3
# A variance this far below the classical one rests on residuals that may be only rounding.
LEAST_SHARE = 1e-6


def stacked_variances(
    sums: Callable[[Callable[[GroupStack], Any]], Any],
    solutions: Solutions,
    nobs: Indices,
    kind: str,
    adjusted: bool,
) -> tuple[Matrix, Any, Any]:
    """Variances, as group × column × response; then bias and degrees of freedom, group × column.

    `sums` adds up a function of stacks by group. NaN marks what is left to the ordinary route.
    """
    rank = solutions.estimated.sum(axis=0)
    r_inverse = np.concatenate([solutions.intercept_row[None], solutions.basis[1:]])
    unit = np.nan_to_num(r_inverse / np.sqrt(solutions.unscaled)[:, None])
    least = np.where(nobs * rank <= SMALL_CELLS, 0, NEGLIGIBLE_LEVERAGE) if adjusted else None
    by_group = solutions.basis.T, solutions.qty.T, np.moveaxis(unit, -1, 0)
    basis, qty, unit = map(np.ascontiguousarray, by_group)
    meat, *rest = sums(partial(_sums, basis, qty, unit, kind, least))
    df_resid = (nobs - rank)[:, None]
    meat[meat < LEAST_SHARE * (solutions.rss.T / df_resid)[:, None]] = np.nan
    variances = meat * solutions.unscaled.T[:, :, None]
    if not adjusted:
        return variances * (nobs[:, None] / df_resid)[:, None] ** (kind == "HC1"), 1.0, df_resid
    first, second, heavy_share, overlap, heavy, light_h, light_squares = rest
    mean = np.where(light_h > 0, light_squares / light_h, 0)[:, None]
    light = (mean > 0) * (1 - heavy_share) / (1 - mean)
    i, j = np.tril_indices(unit.shape[1])
    first, second = first + light, second + overlap**2 @ np.where(i == j, 1, 2) + light**2 * mean
    variances[rank**2 * heavy * np.minimum(heavy, rank) > EXACT_WORK] = np.nan
    return variances, np.sqrt(first), np.minimum(np.maximum(first**2 / second, 1), df_resid)


def _sums(
    basis: Matrix, qty: Matrix, unit: Matrix, kind: str, least: Any, stack: GroupStack
) -> tuple[Matrix, ...]:
    q = basis[stack.groups] @ stack.z
    leverage = np.einsum("gkr,gkr->gr", q, q)[:, None]
    gap = np.where(leverage < 1 - LEAST_GAP, 1 - leverage, np.nan)
    squares = qty[stack.groups] @ q
    squares -= stack.y
    squares *= squares
    w2 = omega(unit[stack.groups] @ q, gap, kind)
    meat = w2 @ squares.mT
    if least is None:
        return (meat,)
    heavy = leverage > least[stack.groups, None, None]
    light = (leverage * ~heavy)[:, 0]
    w2 *= heavy
    k = q.shape[1]
    pairs = np.empty((len(q), k * (k + 1) // 2, q.shape[2]))
    for j in range(k):
        np.multiply(q[:, : j + 1], q[:, j, None], out=pairs[:, j * (j + 1) // 2 :][:, : j + 1])
    return (
        meat,
        np.vecdot(w2, gap),
        np.vecdot(w2 * w2, gap**2 - leverage**2),
        np.vecdot(w2, gap**2),
        w2 @ pairs.mT,
        heavy.sum(axis=(1, 2)),
        light.sum(axis=1),
        np.vecdot(light, light),
    )
