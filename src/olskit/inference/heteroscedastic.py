"""HC0 to HC3 (White, 1980; MacKinnon and White, 1985), as R's `vcovHC`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.groups import Groups
from olskit.design.parts import multiply
from olskit.errors import counted
from olskit.estimators.regression import Regression
from olskit.estimators.scores import Scores
from olskit.inference.covariance import Covariance
from olskit.inference.extreme_rows import (
    EXTREME,
    FITTED_EXACTLY,
    ExtremeRow,
    extreme_rows,
    free_and_residuals,
)
from olskit.inference.leverage import absorbed_leverage
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import cross

LEVERAGE_POWER = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


def heteroscedastic(regression: Regression, kind: str) -> Covariance:
    power, absorbed = LEVERAGE_POWER[kind], regression.absorbed
    scores = Scores.of(regression.solution, with_bread=power > 0)
    extra = absorbed_leverage(regression, kind) if power else None
    summarise = partial(_meats, scores, power, extra, absorbed.factors[0] if absorbed else None)
    direct, rotated, extreme = regression.sample.reduce(summarise, scores.exact)
    core: Any = rotated if direct is None else scores.to_basis(direct)
    if kind == "HC1":
        core = core * (regression.nobs / regression.df_resid)
    result = Covariance(kind, f"{kind}, robust to heteroscedasticity", core, regression.df_resid)
    return _with_extreme_rows(result, regression, scores, extreme) if extreme else result


def _with_extreme_rows(
    result: Covariance, regression: Regression, scores: Scores, rows: list[ExtremeRow]
) -> Covariance:
    """A row of leverage 1 has a residual of zero whatever its error, so its variance is unknown."""
    free, residuals = free_and_residuals(regression, scores, rows)
    q, lost = np.array([row.q for row in rows]), free < FITTED_EXACTLY
    if not lost.all():
        roots = residuals[~lost] / free[~lost] ** (LEVERAGE_POWER[result.kind] / 2)
        result = replace(result, spikes=q[~lost] * roots[:, None])
    if not lost.any():
        return result
    first = min(compress(rows, lost), key=lambda row: row.position).where
    many = f"{counted(lost.sum(), 'row')} (the first is {first}) have"
    why = f"{first} has" if lost.sum() == 1 else many
    return replace(result, unknown=q[lost].T @ q[lost], why_unknown=f"{why} leverage 1")


def _meats(
    scores: Scores,
    power: int,
    extra: Callable[[Block], Vector] | None,
    factor: Groups | None,
    block: Block,
) -> tuple[Matrix | None, Matrix | None, list[ExtremeRow]]:
    """The meat Xᵀ diag(ω) X with ω = w²e²/(1 − h)^power, over Z's columns or else over Q's."""
    if scores.direct and (block.parts or not power):
        rows, residual = None, scores.residuals(block)
    elif block.parts and block.size > (pieces := list(block.pieces()))[0].size:
        return merge_all(_meats(scores, power, extra, factor, piece) for piece in pieces)  # type: ignore[return-value]
    else:
        rotated = scores.rotated(block)
        rows, residual = rotated[:, :-1], rotated[:, -1]
    root: Any = multiply(residual, block.precision)
    extreme = []
    if power:
        free = 1 - scores.leverage(block, rows)
        free = free if extra is None else free - extra(block)
        if free.min() < EXTREME:
            at = np.flatnonzero(free < EXTREME)
            extreme, free[at] = extreme_rows(scores, factor, block[at]), np.inf
        root = root / (free if power == 2 else np.sqrt(free))
    if block.freq is not None:
        root = root * np.sqrt(block.freq)
    if rows is None:
        return block.gram(root * root), None, extreme
    rows *= root[:, None]
    return None, cross(rows, rows), extreme
