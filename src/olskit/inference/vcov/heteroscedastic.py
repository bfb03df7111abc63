"""HC0 to HC3 (White, 1980; MacKinnon and White, 1985), as R's `vcovHC`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.learned.groups import Groups
from olskit.design.parts import multiply
from olskit.errors import counted
from olskit.inference.covariance import Covariance
from olskit.inference.leverage import absorbed_leverage
from olskit.inference.vcov.extreme_rows import (
    EXTREME,
    FITTED_EXACTLY,
    ExtremeRow,
    extreme_rows,
    leverage_gaps_and_residuals,
)
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import cross
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression

LEVERAGE_POWER = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


def heteroscedastic(regression: Regression, kind: str) -> Covariance:
    power, absorbed = LEVERAGE_POWER[kind], regression.absorbed
    projector = Projector.of(regression.solution, with_bread=power > 0)
    extra = absorbed_leverage(regression, kind) if power else None
    summarise = partial(_meats, projector, power, extra, absorbed.factors[0] if absorbed else None)
    direct, rotated, extreme = regression.sample.reduce(summarise, projector.exact)
    meat: Any = rotated if direct is None else projector.to_basis(direct)
    if kind == "HC1":
        meat = meat * (regression.nobs / regression.df_resid)
    result = Covariance(kind, f"{kind}, robust to heteroscedasticity", meat, regression.df_resid)
    return _with_extreme_rows(result, regression, projector, extreme) if extreme else result


def _with_extreme_rows(
    result: Covariance, regression: Regression, projector: Projector, rows: list[ExtremeRow]
) -> Covariance:
    """A row of leverage 1 has a residual of zero whatever its error, so its variance is unknown."""
    one_minus_h, residuals = leverage_gaps_and_residuals(regression, projector, rows)
    q, lost = np.array([row.q for row in rows]), one_minus_h < FITTED_EXACTLY
    if not lost.all():
        roots = residuals[~lost] / one_minus_h[~lost] ** (LEVERAGE_POWER[result.kind] / 2)
        result = replace(result, spikes=q[~lost] * roots[:, None])
    if not lost.any():
        return result
    first = min(compress(rows, lost), key=lambda row: row.position).where
    many = f"{counted(lost.sum(), 'row')} (the first is {first}) have"
    why = f"{first} has" if lost.sum() == 1 else many
    return replace(result, unknown=q[lost].T @ q[lost], why_unknown=f"{why} leverage 1")


def _meats(
    projector: Projector,
    power: int,
    extra: Callable[[Block], Vector] | None,
    factor: Groups | None,
    block: Block,
) -> tuple[Matrix | None, Matrix | None, list[ExtremeRow]]:
    """The meat Xᵀ diag(ω) X with ω = w²e²/(1 − h)^power, over Z's columns or else over Q's."""
    if projector.direct and (block.parts or not power):
        rows, residual = None, projector.residuals(block)
    elif block.parts and block.size > (pieces := list(block.pieces()))[0].size:
        return merge_all(_meats(projector, power, extra, factor, piece) for piece in pieces)  # type: ignore[return-value]
    else:
        rotated = projector.rotated(block)
        rows, residual = rotated[:, :-1], rotated[:, -1]
    root: Any = multiply(residual, block.precision)
    extreme = []
    if power:
        one_minus_h = 1 - projector.leverage(block, rows)
        one_minus_h = one_minus_h if extra is None else one_minus_h - extra(block)
        if one_minus_h.min() < EXTREME:
            at = np.flatnonzero(one_minus_h < EXTREME)
            extreme, one_minus_h[at] = extreme_rows(projector, factor, block[at]), np.inf
        root = root / (one_minus_h if power == 2 else np.sqrt(one_minus_h))
    if block.freq is not None:
        root = root * np.sqrt(block.freq)
    if rows is None:
        return block.gram(root * root), None, extreme
    rows *= root[:, None]
    return None, cross(rows, rows), extreme
