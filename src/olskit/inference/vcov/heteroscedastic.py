"""HC0 to HC3 (White, 1980; MacKinnon and White, 1985), as R's `vcovHC`. HC3 is the jackknife."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from olskit.data.source import merge_all
from olskit.design.block import Block
from olskit.errors import counted
from olskit.inference.covariance import Covariance
from olskit.inference.leverage import AbsorbedLeverage, absorbed_leverage
from olskit.inference.linearised import Linearised
from olskit.inference.vcov.extreme_rows import (
    EXTREME,
    FITTED_EXACTLY,
    ExtremeRow,
    extreme_rows,
    leverage_gaps_and_residuals,
)
from olskit.inference.vcov.heavy_rows import HeavyRows, least_heavy
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import cross
from olskit.solve.projector import Projector

LEVERAGE_POWER = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
# Up to this, a meat over Z keeps the solver's 11 digits, and so the rows of Q need not be kept.
UNROTATED_INFLATION = 1e4


def omega(residual: Vector, one_minus_h: Vector | float, kind: str) -> Vector:
    """Row weights ω in the meat Qᵀ diag(ω) Q. HC1 then scales the whole by n/(n − k)."""
    return np.asarray(residual**2 / one_minus_h ** LEVERAGE_POWER[kind])


def heteroscedastic(model: Linearised, kind: str, adjusted: bool = False) -> Covariance:
    """If `adjusted`, HC3 comes with the bias and degrees of freedom of each contrast."""
    leveraged = LEVERAGE_POWER[kind] > 0
    projector = Projector.of(model.solution, with_bread=leveraged)
    effects = absorbed_leverage(model, kind) if leveraged else None
    least = least_heavy(model) if adjusted else None
    many_heavy = least is not None and 4 * model.solution.rank > least * model.nobs
    rotating = many_heavy or model.solution.inflation > UNROTATED_INFLATION
    meats = _Meats(projector, kind, effects, least, model.shrinkage is None, rotating)
    direct, rotated, extreme, heavy = model.sample.reduce(meats, projector.exact)
    meat: Any = rotated if direct is None else projector.to_basis(direct)
    if kind == "HC1":
        meat = meat * (model.nobs / model.df_resid)
    result = Covariance(kind, f"{kind}, robust to heteroscedasticity", meat, model.df_resid)
    q, gaps = np.zeros((0, model.solution.rank)), np.zeros(0)
    if extreme:
        q = np.array([row.q for row in extreme])
        gaps, residuals = leverage_gaps_and_residuals(model, projector, effects, extreme)
        result = _with_extreme_rows(result, extreme, q, gaps, residuals)
    if heavy is None:
        return result
    label = "HC3, the jackknife over rows, robust to heteroscedasticity"
    return replace(result, label=label, adjustments=(heavy.adjustment(model, q, gaps),))


def _with_extreme_rows(
    result: Covariance, rows: list[ExtremeRow], q: Matrix, one_minus_h: Vector, residuals: Vector
) -> Covariance:
    """A row of leverage 1 has a residual of zero whatever its error, so its variance is unknown."""
    lost = one_minus_h < FITTED_EXACTLY
    if not lost.all():
        roots = np.sqrt(omega(residuals[~lost], one_minus_h[~lost], result.kind))
        result = replace(result, spikes=q[~lost] * roots[:, None])
    if not lost.any():
        return result
    first = min(compress(rows, lost), key=lambda row: row.position).where
    many = f"{counted(lost.sum(), 'row')} (the first is {first}) have"
    why = f"{first} has" if lost.sum() == 1 else many
    return replace(result, unknown=q[lost].T @ q[lost], why_unknown=f"{why} leverage 1")


@dataclass(frozen=True)
class _Meats:
    """A block's meat, over Z's columns or else over Q's, and its extreme and heavy rows."""

    projector: Projector
    kind: str
    effects: AbsorbedLeverage | None
    least_heavy: float | None  # None if heavy rows are not wanted
    projects: bool  # whether the hat matrix is idempotent, which a penalised one is not
    rotating: bool  # whether dense rows with a leverage are summed as rows of Q

    def __call__(
        self, block: Block
    ) -> tuple[Matrix | None, Matrix | None, list[ExtremeRow], HeavyRows | None]:
        projector, leveraged = self.projector, LEVERAGE_POWER[self.kind] > 0
        rows = leverage = None
        if projector.direct and (block.parts or not leveraged):
            residual = projector.residuals(block)
        elif projector.direct and not self.rotating:
            leverage, residual = projector.leverage_and_residuals(block)
        elif block.parts and block.size > (pieces := list(block.pieces()))[0].size:
            return merge_all(map(self, pieces))  # type: ignore[return-value]
        else:
            rotated = projector.rotated(block)
            rows, residual = rotated[:, :-1], rotated[:, -1]
        if leveraged and leverage is None:
            leverage = projector.leverage(block, rows)
        found = (1.0, [], None) if leverage is None else self._gaps(block, rows, leverage)
        one_minus_h, extreme, heavy = found
        residual = residual if block.precision is None else residual * block.precision
        weights = omega(residual, one_minus_h, self.kind)
        weights = weights if block.freq is None else weights * block.freq
        if rows is None:
            return block.gram(weights), None, extreme, heavy
        rows *= np.sqrt(weights)[:, None]
        return None, cross(rows, rows), extreme, heavy

    def _gaps(
        self, block: Block, rows: Matrix | None, leverage: Vector
    ) -> tuple[Vector, list[ExtremeRow], HeavyRows | None]:
        """1 − h, which is infinite for the extreme rows, since those are summed apart."""
        leverage = leverage if self.effects is None else leverage + self.effects(block)
        one_minus_h, largest = 1 - leverage, leverage.max()
        extreme, heavy = [], None
        if 1 - largest < EXTREME and self.projects:
            at = np.flatnonzero(one_minus_h < EXTREME)
            extreme = extreme_rows(self.projector, self.effects, block[at])
            one_minus_h[at], leverage[at] = np.inf, 0
        elif 1 - largest < EXTREME:
            one_minus_h = np.maximum(one_minus_h, np.finfo(float).eps)
        if self.least_heavy is not None:
            heavy = HeavyRows.of(self.projector, block, rows, leverage, self.least_heavy, largest)
        return one_minus_h, extreme, heavy
