"""HC0 to HC3 (White, 1980; MacKinnon and White, 1985), as R's `vcovHC`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.design.parts import multiply
from olskit.errors import counted
from olskit.estimators.regression import Regression
from olskit.estimators.scores import Scores
from olskit.inference.covariance import Covariance
from olskit.inference.leverage import LEVERAGE_ONE, absorbed_leverage
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import cross

LEVERAGE_POWER = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


@dataclass(frozen=True)
class _FittedExactly:
    """Rows of leverage 1, whose residuals are zero whatever their errors."""

    count: int
    first: tuple[int, str]
    directions: Matrix

    def __add__(self, other: "_FittedExactly") -> "_FittedExactly":
        first = min(self.first, other.first)
        return _FittedExactly(self.count + other.count, first, self.directions + other.directions)


def heteroscedastic(regression: Regression, kind: str) -> Covariance:
    power = LEVERAGE_POWER[kind]
    scores = Scores.of(regression.solution, with_bread=power > 0)
    extra = absorbed_leverage(regression, kind) if power else None
    summarise = partial(_meats, scores, power, extra)
    direct, rotated, exact = regression.sample.reduce(summarise, scores.exact)
    core: Any = rotated if direct is None else scores.to_basis(direct)
    if kind == "HC1":
        core = core * (regression.nobs / regression.df_resid)
    label = f"{kind}, robust to heteroscedasticity"
    if exact is None:
        return Covariance(kind, label, core, regression.df_resid)
    rows = (
        f"{exact.first[1]} has"
        if exact.count == 1
        else (f"{counted(exact.count, 'row')} (the first is {exact.first[1]}) have")
    )
    why = f"{rows} leverage 1"
    return Covariance(kind, label, core, regression.df_resid, None, exact.directions, why)


def _meats(
    scores: Scores, power: int, extra: Callable[[Block], Vector] | None, block: Block
) -> tuple[Matrix | None, Matrix | None, _FittedExactly | None]:
    """The meat Xᵀ diag(ω) X with ω = w²e²/(1 − h)^power, over Z's columns or else over Q's."""
    if scores.direct and (block.parts or not power):
        rows, residual = None, scores.residuals(block)
    elif block.parts and block.size > (pieces := list(block.pieces()))[0].size:
        return merge_all(_meats(scores, power, extra, piece) for piece in pieces)  # type: ignore[return-value]
    else:
        rotated = scores.rotated(block)
        rows, residual = rotated[:, :-1], rotated[:, -1]
    root: Any = multiply(residual, block.precision)
    exact = None
    if power:
        free = 1 - scores.leverage(block, rows)
        free = free if extra is None else free - extra(block)
        if free.min() < LEVERAGE_ONE:
            at = np.flatnonzero(free < LEVERAGE_ONE)
            exact, free[at] = _fitted_exactly(scores, block[at]), np.inf
        root = root / (free if power == 2 else np.sqrt(free))
    if block.freq is not None:
        root = root * np.sqrt(block.freq)
    if rows is None:
        return block.gram(root * root), None, exact
    rows *= root[:, None]
    return None, cross(rows, rows), exact


def _fitted_exactly(scores: Scores, rows: Block) -> _FittedExactly:
    q = scores.rotated(rows)[:, :-1]
    q = q if rows.precision is None else q * np.sqrt(rows.precision)[:, None]
    first = rows.positions().argmin()
    assert rows.kept is not None
    where = int(rows.positions()[first]), rows.chunk.locate(rows.kept[first])
    return _FittedExactly(rows.size, where, q.T @ q)
