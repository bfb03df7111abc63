"""The mean and variance of a leverage-adjusted variance estimate, under independent even errors.

For a contrast c, group g weighs its residuals by w = (I − H)^−power·Q_g·c, with H = Q_g·Q_gᵀ. With
t = Q_gᵀw and B_gh = δ_gh·w_gᵀw_g − t_gᵀt_h, the estimate has mean tr B and variance 2·tr B², and so
(tr B)²/tr B² degrees of freedom (Bell and McCaffrey, 2002).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from olskit.inference.leverage import LEVERAGE_ONE
from olskit.inference.vcov.coded_effects import CodedEffects
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.threads import parallel_map

# Below this Frobenius norm of H, a short series gives f(H) to the last digit, with no eigenvalues.
SERIES_NORM = 0.2
EXACT_WORK = 5e7  # multiplications: about 10 ms
BATCH_CELLS = 1 << 20  # of the vectors t, for the contrasts that are taken together


@dataclass(frozen=True)
class Stack:
    """Groups with equally many rows. Arrays are group × row × column."""

    q: Matrix
    hats: Matrix
    scaling: Matrix  # (I − H)^−power
    repeats: Vector  # of each group
    effects: CodedEffects | None = None  # further columns of Q, if `q` lacks them

    @classmethod
    def of(
        cls,
        q: Matrix,
        power: float,
        repeats: Vector | None = None,
        effects: CodedEffects | None = None,
    ) -> "Stack":
        hats = hat_blocks(q, effects)
        scaling = rescaled(hats, np.broadcast_to(np.eye(q.shape[1]), hats.shape), power)[0]
        return cls(q, hats, scaling, np.ones(len(q)) if repeats is None else repeats, effects)

    @property
    def width(self) -> int:
        return int(self.q.shape[2]) + (self.effects.basis.rank if self.effects else 0)

    def whole(self) -> Matrix:
        """Q, with all its columns."""
        return self.q if self.effects is None else np.dstack([self.q, self.effects.columns()])

    def weights(self, contrasts: Matrix) -> Matrix:
        """w, as group × row × contrast. Any further columns of Q are those of absorbed effects."""
        groups, rows, width = self.q.shape
        reach = self.q.reshape(groups * rows, width)[:, : contrasts.shape[1]] @ contrasts.T
        return batch_times(self.scaling, reach.reshape(groups, rows, len(contrasts)))


def batch_times(left: Matrix, right: Matrix) -> Matrix:
    """left @ right, which NumPy does slowly where a group has one row."""
    return left * right if left.shape[2] == 1 else left @ right


def hat_blocks(q: Matrix, effects: CodedEffects | None = None) -> Matrix:
    hats = np.vecdot(q, q)[:, :, None] if q.shape[1] == 1 else q @ np.ascontiguousarray(q.mT)
    return hats if effects is None else hats + effects.hats  # type: ignore[no-any-return]


def rescaled(hats: Matrix, targets: Matrix, power: float) -> tuple[Matrix, Matrix]:
    """(I − H)^−power·targets, by a pseudo-inverse, and the eigenvectors that this leaves out.

    Those are given as rows, among rows of zeros.
    """
    if hats.shape[1] == 1:
        lost = 1 - hats < LEVERAGE_ONE
        return targets * np.where(lost, np.inf, 1 - hats) ** -power, lost.astype(float)
    scaled, left_out = np.empty(targets.shape), np.zeros(hats.shape)
    norms = np.sqrt(np.einsum("gij,gij->g", hats, hats))
    small = norms < SERIES_NORM
    if small.all():
        return _series(hats, targets, power, norms), left_out
    scaled[small] = _series(hats[small], targets[small], power, norms[small])
    values, vectors = np.linalg.eigh(hats[~small])
    lost = 1 - values < LEVERAGE_ONE
    factors = np.where(lost, np.inf, 1 - values) ** -power
    scaled[~small] = (vectors * factors[:, None]) @ (vectors.mT @ targets[~small])
    left_out[~small] = vectors.mT * lost[:, :, None]
    return scaled, left_out


def _series(hats: Matrix, targets: Matrix, power: float, norms: Vector) -> Matrix:
    """(I − H)^−power · targets, by the binomial series."""
    largest = norms.max(initial=1e-16)
    terms, result = int(np.log(1e-16) / np.log(largest)), targets
    if power == 1 and targets.shape == hats.shape:  # (I + H)(I + H²)(I + H⁴)… takes fewer products
        for turn in range(terms.bit_length()):
            hats = hats @ hats if turn else hats
            result = result + hats @ result
        return result
    for j in range(terms, 0, -1):
        result = hats @ result
        result *= (power + j - 1) / j
        result += targets
    return result


def traces(stacks: Sequence[Stack], contrasts: Matrix, enough_df: float) -> tuple[Vector, Vector]:
    """tr B and tr B² for each contrast.

    Where that is much work, the bound tr B² ≤ Σ w_gᵀw_g·B_gg stands in for each contrast that it
    leaves `enough_df`. It follows from Cauchy-Schwarz, and errs by about a group's leverage.
    """
    first, second = np.zeros((2, len(contrasts)))
    groups, width = sum(len(stack.q) for stack in stacks), stacks[0].width if stacks else 0
    cheap = len(contrasts) * groups * width * min(groups, width) <= EXACT_WORK
    if not cheap:
        first, second = np.sum(parallel_map(partial(_bounds, contrasts), stacks), axis=0)
    exact = np.flatnonzero((first**2 < enough_df * second) | (cheap and groups > 0))
    step = max(BATCH_CELLS // max(groups * width, 1), 1)
    for at in range(0, len(exact), step):
        batch = exact[at : at + step]
        first[batch], second[batch] = _exact_traces(stacks, contrasts[batch])
    return first, second


def _bounds(contrasts: Matrix, stack: Stack) -> tuple[Vector, Vector]:
    w = stack.weights(contrasts)
    if w.shape[1] == 1:  # B_gg = w²·(1 − h)
        squares, gaps = np.square(w, out=w)[:, 0], stack.repeats * (1 - stack.hats[:, 0, 0])
        return gaps @ squares, gaps @ np.square(squares, out=squares)
    lengths, diagonal = _diagonal(stack, w)
    return stack.repeats @ diagonal, stack.repeats @ (lengths * diagonal)


def _diagonal(stack: Stack, w: Matrix) -> tuple[Matrix, Matrix]:
    """w_gᵀw_g and B_gg, as group × contrast."""
    lengths = np.einsum("grc,grc->gc", w, w)
    return lengths, lengths - np.einsum("grc,grc->gc", w, batch_times(stack.hats, w))


def _exact_traces(stacks: Sequence[Stack], contrasts: Matrix) -> tuple[Vector, Vector]:
    (first, total), parts = np.zeros((2, len(contrasts))), []
    for stack in stacks:
        w = stack.weights(contrasts)
        lengths, diagonal = _diagonal(stack, w)
        first += stack.repeats @ diagonal
        total += stack.repeats @ (diagonal**2 - (lengths - diagonal) ** 2)
        parts.append(batch_times(w.mT * np.sqrt(stack.repeats)[:, None, None], stack.whole()))
    t = np.concatenate(parts).swapaxes(0, 1)
    overlap = t.mT @ t if t.shape[1] > t.shape[2] else t @ t.mT
    return first, total + np.einsum("cij,cij->c", overlap, overlap)
