"""The few rows that move the coefficients most, and the exact effect of deleting them together."""

from dataclasses import dataclass, fields

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL
from olskit.audit.measurements.clumps import Clump
from olskit.diagnostics.row_values import RowValues, usable
from olskit.inference.leverage import LEVERAGE_ONE
from olskit.inference.wald import two_sided_p
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.products import times

POOL = 24
MOST_DELETED = 10
DF_FOR_EACH = 6  # residual degrees of freedom for each row that may be set aside
# So many rows of a clump are listed. All of them are counted.
LISTED = 10_000
# A row with this leverage is out of line in its regressors, whatever the response's own tail.
DOMINANT = 0.5


@dataclass(frozen=True)
class Suspects:
    """A bounded summary: the rows with the largest `key`. Columns are times √freq."""

    key: Vector
    positions: Indices
    count: Vector
    levels: Indices
    level_basis: Matrix
    one_minus_h: Vector
    q: Matrix
    added: Matrix  # the candidates, and last the residual

    def __add__(self, other: "Suspects") -> "Suspects":
        if len(self.key) == POOL and self.key[-1] > other.key[0]:
            return self
        parts = [np.concatenate([getattr(s, f.name) for s in (self, other)]) for f in fields(self)]
        order = np.lexsort((parts[1], -parts[0]))[:POOL]
        return Suspects(*(part[order] for part in parts))


@dataclass(frozen=True)
class Leverages:
    largest: float
    cooks: float  # the largest Cook's distance
    pull: float  # Σ of each row's greatest squared pull on a judged coefficient
    alone: Vector  # the share of each judged coefficient that rests on rows of leverage 1
    first_alone: float  # the position of the first such row, or infinity

    def __add__(self, other: "Leverages") -> "Leverages":
        return Leverages(
            max(self.largest, other.largest),
            max(self.cooks, other.cooks),
            self.pull + other.pull,
            self.alone + other.alone,
            min(self.first_alone, other.first_alone),
        )


def find_suspects(
    directions: Matrix, nobs: float, rows: RowValues, added: Matrix
) -> tuple[Suspects, Leverages]:
    """With `freq`, a row is deleted with all its repeats, as `drop_rows` does it."""
    block, count = rows.raw, rows.count
    weights = times(rows.q, directions.T)
    weights *= weights
    one_minus_h = 1 - count * rows.leverage
    divisor = usable(one_minus_h)
    pull = count * count * (weights.max(axis=1, initial=0) + 1 / nobs) / divisor
    squares = rows.e * rows.e
    key = pull * squares / divisor
    top = np.argpartition(-key, POOL)[:POOL] if rows.size > POOL else np.arange(rows.size)
    positions = block.positions()
    top = top[np.lexsort((positions[top], -key[top]))]
    root = np.sqrt(count[top])[:, None]
    basis = rows.level_basis[top] * root
    suspects = Suspects(
        key[top], positions[top], count[top], rows.levels[top], basis, one_minus_h[top],
        rows.q[top] * root, added[top] * root,
    )  # fmt: skip
    alone = np.flatnonzero(rows.one_minus_h <= LEVERAGE_ONE)
    first = min(positions[alone].tolist(), default=np.inf)
    cooks = np.fmax.reduce(rows.cooks, initial=0)
    leverages = Leverages(rows.leverage.max(), cooks, pull.sum(), weights[alone].sum(axis=0), first)
    return suspects, leverages


@dataclass(frozen=True)
class ClumpSums:
    count: float
    gram: Matrix  # of Q and the candidates, over the clump's rows
    positions: Indices

    @classmethod
    def of(cls, clump: Clump, rows: RowValues, added: Matrix) -> "ClumpSums":
        at = np.flatnonzero(clump.marks(rows))
        columns = np.column_stack([rows.q[at], added[at]]) * np.sqrt(rows.count[at])[:, None]
        return cls(rows.count[at].sum(), columns.T @ columns, rows.raw.positions()[at])

    def __add__(self, other: "ClumpSums") -> "ClumpSums":
        positions = np.sort(np.concatenate([self.positions, other.positions]))[:LISTED]
        return ClumpSums(self.count + other.count, self.gram + other.gram, positions)


@dataclass(frozen=True)
class Deleted:
    """The fit without some of the suspects, or without a clump."""

    positions: Indices  # of suspects, in the order taken
    levels: Indices  # theirs, of the largest absorbed factor
    count: int
    p: float  # that noise alone would put such rows in such places, allowing for the search
    t: Vector  # each row's residual from the fit without it and those before, studentised
    shift: Vector  # the effects in Q fall by this
    first_shift: Vector  # without the first row alone
    directions: Matrix  # each judged coefficient's weights on the remaining rows are Q·directionsᵀ
    classical: Vector  # their variances without the rows, over the classical ones with them
    sigma: float  # without the rows, over that with them
    df: float
    gram: Matrix  # the candidates' residual cross-products, without the rows
    clump: Clump | None = None

    def others(self, rows: RowValues) -> Vector:
        """1 for the rows that remain, and whose residuals the deleted ones have not bent."""
        if self.clump is not None:
            return 1.0 - self.clump.marks(rows)
        if rows.diagnostics.factor is None:
            return 1.0 - np.isin(rows.raw.positions(), self.positions, kind="sort")
        return 1.0 - np.isin(rows.levels, self.levels, kind="sort")

    def hc3(self, rows: RowValues) -> Vector:
        """These rows' part in the judged coefficients' HC3 variances, after the deletion."""
        errors = (rows.e + rows.q @ self.shift) * self.others(rows) / usable(rows.one_minus_h)
        return np.asarray(rows.counted(errors * errors) @ times(rows.q, self.directions.T) ** 2)


def _annihilator(suspects: Suspects) -> Matrix:
    """The suspects' block of I − H."""
    basis = suspects.level_basis
    same = suspects.levels == suspects.levels[:, None]
    return np.eye(len(basis)) - suspects.q @ suspects.q.T - same * (basis @ basis.T)  # type: ignore[no-any-return]


def delete_clump(
    audited: AuditedFit, clump: Clump, sums: ClumpSums, own: Matrix, basis: Matrix
) -> Deleted | None:
    """From the candidates' cross-products with themselves and with Q, less those of the clump."""
    rank, df = len(basis), audited.df - sums.count
    if not sums.count or df < DF_FOR_EACH:
        return None
    inverse = np.linalg.pinv(np.eye(rank) - sums.gram[:rank, :rank], 1e-14, hermitian=True)
    along = basis - sums.gram[:rank, rank:]
    gram = own - sums.gram[rank:, rank:] - along.T @ inverse @ along
    variance, directions = max(gram[-1, -1], 1e-15 * audited.df) / df, audited.directions @ inverse
    classical = (directions * audited.directions).sum(axis=1) * variance
    t, shift = np.array([clump.limit / np.sqrt(variance)]), -inverse @ along[:, -1]
    return Deleted(
        np.sort(sums.positions)[:LISTED], np.zeros(0, np.int64), round(sums.count), clump.p, t,
        shift, 0 * shift, directions, classical, np.sqrt(variance), df, gram, clump,
    )  # fmt: skip


def delete(
    audited: AuditedFit,
    suspects: Suspects,
    leverages: Leverages,
    products: tuple[Matrix, Matrix],
    tail_df: float,
) -> Deleted | None:
    """Take rows one by one, up to the last that is an outlier, so that none can mask another.

    That is Rosner's (1983) rule. The level is shared among rows by their pull on the judged
    coefficients. If no row is an outlier, the result is for the one that moves them most.
    `tail_df` makes the errors' tails those of a t, for a response that has long ones by nature.
    """
    one_minus_h, q, e = _annihilator(suspects), suspects.q.copy(), suspects.added[:, -1].copy()
    count, rss, df, nobs = suspects.count, audited.df, audited.df, audited.regression.nobs
    directions, shift = audited.directions, np.zeros(q.shape[1])
    taken: list[int] = []
    steps: list[tuple[float, float, Vector, float, float]] = []
    for _ in range(min(max(int(audited.df) // DF_FOR_EACH, 1), MOST_DELETED)):
        divisor, left = usable(one_minus_h.diagonal()), df - count
        t_df = np.maximum(left, 1)
        rest = np.maximum(rss - e * e / divisor, 1e-15 * audited.df)
        # With repeats, it is the error of one of them that must be unusual.
        spread = 1 + (1 / divisor - 1) / count
        t = e / np.sqrt(count * spread * rest / t_df) / divisor
        pull = count * (((q @ directions.T) ** 2).max(axis=1, initial=0) + count / nobs) / divisor
        possible = (left >= 2) & (pull > 0)
        if not possible.any():
            break
        tail = two_sided_p(t, t_df) + 1e-300
        if tail_df < np.inf:
            # The longest tails are most of the variance, so they must stay in it.
            natural = two_sided_p(t if tail_df > 2 else e / np.sqrt(count * divisor), tail_df)
            tail = np.where(suspects.one_minus_h < 1 - DOMINANT, tail, natural)
        p = np.where(possible, tail * np.maximum(leverages.pull / (pull + 1e-300), 1), np.inf)
        row = int(np.lexsort((-np.abs(t), p))[0])
        if not steps and p[row] >= LEVEL:  # nothing stands out yet, so begin where it would tell
            row = int(np.argmax(np.where(possible, pull * t * t, -1)))
        column, pivot = one_minus_h[:, row].copy(), one_minus_h[row, row]
        shift = shift + q[row] * (e[row] / pivot)
        rss, df = rest[row], left[row]
        taken.append(row)
        steps.append((p[row], t[row], shift, rss, df))
        e -= column * (e[row] / pivot)
        q -= column[:, None] * (q[row] / pivot)
        one_minus_h -= column[:, None] * (column / pivot)
    if not steps:
        return None
    last = max((at for at, step in enumerate(steps) if step[0] < LEVEL), default=0)
    rows, (_, _, shift, rss, df) = taken[: last + 1], steps[last]
    own, block = suspects.q[rows], _annihilator(suspects)[np.ix_(rows, rows)]
    reweighted = directions + directions @ own.T @ np.linalg.solve(block, own)
    classical = (reweighted * directions).sum(axis=1) * rss / df
    least = min(1.0, *(step[0] for step in steps[: last + 1]))
    t = np.array([step[1] for step in steps[: last + 1]])
    residual, basis = products
    theirs = suspects.added[rows] - own @ basis
    return Deleted(
        suspects.positions[rows], suspects.levels[rows], len(rows), least, t, shift, steps[0][2],
        reweighted, classical, np.sqrt(rss / df), df,
        residual - theirs.T @ np.linalg.solve(block, theirs),
    )  # fmt: skip
