"""The rows with enough leverage to matter to the jackknife's degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from olskit.design.block import Block
from olskit.inference.leverage import NEGLIGIBLE_LEVERAGE
from olskit.inference.linearised import Linearised
from olskit.inference.vcov.extreme_rows import EXTREME, FITTED_EXACTLY
from olskit.inference.vcov.jackknife import JackknifeAdjustment, jackknife_adjustment
from olskit.inference.vcov.jackknife_sums import HEAVY_CELLS
from olskit.linalg.arrays import Matrix, Vector
from olskit.solve.projector import Projector

SMALL_CELLS = 50_000  # a design no larger has all its rows counted one by one


def least_heavy(model: Linearised) -> float:
    """The leverage above which a row is heavy."""
    return 0.0 if model.nobs * model.solution.rank <= SMALL_CELLS else NEGLIGIBLE_LEVERAGE


@dataclass(frozen=True)
class HeavyRows:
    """The heaviest rows that there is room for, and the sums of h and h² over the light ones."""

    q: tuple[Matrix, ...]  # whitened; in pieces, since joining them at each merge is slow
    leverage: Vector
    repeats: Vector
    light: Vector

    @classmethod
    def of(
        cls,
        projector: Projector,
        block: Block,
        q: Matrix | None,
        leverage: Vector,
        least: float,
        largest: float,
    ) -> "HeavyRows":
        rank = projector.both.hi.shape[1] - 1
        if not least and q is not None and block.weight is None:
            return cls((q.copy(),), leverage, np.ones(block.size), np.zeros(2))
        at = np.flatnonzero(leverage > least) if largest > least else np.zeros(0, int)
        at = at[_heaviest(leverage[at], rank)]
        rest = leverage.copy() if len(at) else leverage
        rest[at], rows = 0, np.zeros((0, rank))
        if len(at):
            rows = projector.rotated(block[at])[:, :-1] if q is None else q[at]
            rows = rows if block.precision is None else rows * np.sqrt(block.precision[at, None])
        repeats = np.ones(len(at)) if block.freq is None else block.freq[at]
        return cls((rows,), leverage[at], repeats, _sums(rest, block.freq))

    def __add__(self, other: "HeavyRows") -> "HeavyRows":
        leverage = np.append(self.leverage, other.leverage)
        repeats = np.append(self.repeats, other.repeats)
        both = HeavyRows(self.q + other.q, leverage, repeats, self.light + other.light)
        return both._trimmed() if sum(q.size for q in both.q) > 2 * HEAVY_CELLS else both

    def _trimmed(self) -> "HeavyRows":
        kept = _heaviest(self.leverage, self.q[0].shape[1])
        marks = np.split(kept, np.cumsum([len(q) for q in self.q[:-1]], dtype=int))
        pieces = tuple(q[own] for q, own in zip(self.q, marks, strict=True))
        light = self.light + _sums(self.leverage * ~kept, self.repeats)
        return HeavyRows(pieces, self.leverage[kept], self.repeats[kept], light)

    def adjustment(self, model: Linearised, extreme: Matrix, gaps: Vector) -> JackknifeAdjustment:
        """With the `extreme` rows of Q, whose 1 − h are `gaps`.

        They count as if 1 − h were `EXTREME`, which already leaves a contrast along them one degree
        of freedom. The rest of their bias is kept apart.
        """
        rows = self._trimmed() if sum(q.size for q in self.q) > HEAVY_CELLS else self
        repeats = np.split(rows.repeats, np.cumsum([len(q) for q in rows.q[:-1]], dtype=int))
        heavy, spikes = [(q[:, None], own) for q, own in zip(rows.q, repeats, strict=True)], None
        if len(extreme):
            q = np.concatenate(rows.q)
            known = gaps >= FITTED_EXACTLY
            spikes = extreme[known] * np.sqrt(np.maximum(1 / gaps[known] - 1 / EXTREME, 0))[:, None]
            capped = extreme * np.sqrt(np.where(known, (1 - EXTREME) / (1 - gaps), 1))[:, None]
            # Any extreme rows in `q` have their leverage marked as 0.
            ordinary = rows.leverage > 0
            heavy = [(q[ordinary, None], rows.repeats[ordinary])]
            heavy.append((capped[:, None], np.ones(len(capped))))
        mean = float(rows.light[1] / rows.light[0]) if rows.light[0] > 0 else 0.0
        return jackknife_adjustment(model, heavy, mean, light_bias=1 / (1 - mean), spikes=spikes)


def _heaviest(leverage: Vector, rank: int) -> Vector:
    """Marks as many as there is room for."""
    kept, room = np.ones(len(leverage), bool), HEAVY_CELLS // max(rank, 1)
    if len(leverage) > room:
        kept[np.argsort(-leverage, kind="stable")[room:]] = False
    return kept


def _sums(leverage: Vector, repeats: Vector | None) -> Vector:
    weighted = leverage if repeats is None else leverage * repeats
    return np.array([weighted.sum(), np.dot(weighted, leverage)])
