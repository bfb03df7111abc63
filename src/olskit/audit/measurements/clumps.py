"""Rows that stand apart together, and so hide from any search that starts from least squares.

Codes for missing values are known by sight. Other clumps are found from the S-estimate that the MM
fit starts from, which half of the rows cannot move. Its far residuals are a clump only if they are
more than the tail of the others: a curve, a skew or an uneven variance leaves no gap.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL, SUGGESTIVE
from olskit.audit.measurements.excerpt import Excerpt
from olskit.audit.measurements.variables import Screening, Variable
from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.diagnostics.added_columns import added_test
from olskit.diagnostics.row_values import RowValues
from olskit.linalg.arrays import Mask, Matrix, Vector
from olskit.linalg.products import row_dots
from olskit.models.robust.starts import s_starts
from olskit.solve.subsample import Subsample, stacked

#: What surveys and loggers write for "no value". Each counts only if it is far from all the rest.
NINES = [10.0**digits - less for digits in range(2, 10) for less in (1, 2, 3)] + [99.9, 999.9]
CODES = frozenset([*NINES, *(-code for code in NINES), -88, -77, 888, 777, 8888, 7777, -32768])
#: These count only if they repeat, and no other value is negative.
SMALL_CODES = frozenset([-1, -7, -8, -9])
# The robust fit is searched for on this many rows, or this many for each coefficient.
START_ROWS, START_ROWS_EACH = 400, 20
# It is then refined on the rows within this many scales, whose sd is this share of a normal's.
CORE, CORE_SD, REFINEMENTS = 2.5, 0.9546, 4
# No row nearer than this many scales is in a clump.
NEAREST = 3.0
# A few rows stand apart if the nearest is this far out, and this many times as far as any other.
FEW_FAR, FEW_GAP = 4.0, 1.5
# Rows this many standard deviations from the others' regressors are remote.
REMOTE = 4.0
# A row this many median deviations out in a regressor could pull any fit through itself.
FAR_DEVIATIONS = 8
# A p-value allows for every set of so many rows, of which at most this share are remote.
REMOTE_SETS = 0.2


@dataclass(frozen=True)
class Code:
    variable: Variable | None  # None for the response
    name: str
    value: float  # in the data
    stored: float  # among the variable's own values

    def marks(self, rows: RowValues) -> Mask:
        design = rows.diagnostics.design
        if self.variable is None:
            return np.asarray(rows.raw.of(design.response(rows.raw.chunk)) == self.stored)
        return np.asarray(self.variable.values(design, rows.raw) == self.stored)


@dataclass(frozen=True)
class Clump:
    """A rule that picks out the rows, so that a pass can find them all."""

    p: float  # that the other rows' noise would make it
    codes: tuple[Code, ...] = ()
    effects: Vector | None = None  # e − Q·effects is the residual from the other rows' fit
    inverse: Matrix | None = None  # qᵀ·inverse·q is the variance of that fit
    limit: float = np.inf  # on that residual over its standard deviation, in units of σ
    remote: bool = True
    shared: tuple[str, float] | None = None  # a variable that has one value in all of them

    def marks(self, rows: RowValues) -> Mask:
        if "clump" not in rows.made:
            marked = np.zeros(rows.size, bool)
            for code in self.codes:
                marked |= code.marks(rows)
            if self.effects is not None:
                residuals = np.abs(rows.e - rows.q @ self.effects)
                far = np.flatnonzero(residuals > self.limit)
                spread = np.sqrt(1 + row_dots(rows.q[far] @ self.inverse, rows.q[far]))
                marked[far] |= residuals[far] > self.limit * spread
            rows.made["clump"] = marked
        return rows.made["clump"]


def find_clump(audited: AuditedFit, screening: Screening, natural: bool) -> Clump | None:
    """A response with a `natural` tail has no outliers to search for, but it can have codes."""
    if codes := _codes(audited, screening):
        return Clump(0.0, codes)
    excerpt, rank = screening.excerpt, audited.regression.solution.rank
    if not audited.seeks_clumps:
        return None
    if natural or not excerpt.solved.size or len(excerpt) < 2 * rank + 6 or audited.facts.whitened:
        return None
    found = _around(screening, *_robust_fit(audited, excerpt))
    if len(excerpt) < START_ROWS_EACH * rank:
        return found
    # A large, tight and remote clump can have the least scale on its side. It is never central.
    central = _around(screening, *_central_fit(excerpt))
    return central if central and central.remote and (not found or central.p < found.p) else found


def _around(screening: Screening, effects: Vector, inverse: Matrix, scale: float) -> Clump | None:
    excerpt, rank = screening.excerpt, len(effects)
    if not scale > 1e-8:  # most rows are fitted exactly, and the rest are no outliers for that
        return None
    variances = row_dots(excerpt.q @ inverse, excerpt.q)
    residuals = (excerpt.e - excerpt.q @ effects) / scale
    t = residuals / np.sqrt(1 + variances)
    distances = np.sqrt(np.maximum(variances * excerpt.count.sum() - rank, 0))
    found = (
        _scattered(excerpt, t, residuals, distances)
        or _beyond_a_valley(t)
        or _beyond_a_gap(excerpt, t)
    )
    if found is None:
        return None
    limit, p = found
    marked = np.abs(t) > limit
    remote = bool(np.median(distances[marked]) > REMOTE + np.median(distances[~marked]))
    p *= REMOTE_SETS if remote else 1
    return Clump(p, (), effects, inverse, limit * scale, remote, _shared(screening, marked))


def _codes(audited: AuditedFit, screening: Screening) -> tuple[Code, ...]:
    found = []
    for variable in (*screening.numbers, None):
        node = variable.node if variable else audited.design.formula.response
        values = screening.drawn(variable) if variable else screening.excerpt.response
        origin = variable.range.origin if variable else 0.0
        ends = (variable.range.low, variable.range.high) if variable else (min(values), max(values))
        logged = node.is_call("log") and node.args[0].kind == "name"
        for stored in ends if logged or node.kind == "name" else ():
            value = round(float(np.exp(stored + origin) if logged else stored + origin), 6)
            if value in CODES | SMALL_CODES:
                others = values[values != stored] + origin
                if _is_code(value, np.exp(others) if logged else others, len(values) - len(others)):
                    name = (node.args[0] if logged else node).label
                    found.append(Code(variable, name, value, float(stored)))
    return tuple(found)


def _is_code(value: float, others: Vector, repeats: int) -> bool:
    others = np.unique(others)
    if value in SMALL_CODES:
        wide = len(others) >= 10 and (others[0] > 1 or bool((others % 1).any()) or value < -1)
        return wide and repeats > 1 and bool(others[0] >= 0)
    others = others[~np.isin(others.round(6), list(CODES)) | (np.abs(others / value - 1) > 0.1)]
    if len(others) < 2:
        return False
    gap = min(abs(value - others[0]), abs(value - others[-1]))
    # One row may be far out by chance. Several at the same far value are not.
    return bool(gap > (others[-1] - others[0]) * (0.25 if repeats > 2 else 2))


def _robust_fit(audited: AuditedFit, excerpt: Excerpt) -> tuple[Vector, Matrix, float]:
    """Effects in Q, the inverse cross-products of the rows that they rest on, and the scale."""
    regression, rank = audited.regression, excerpt.q.shape[1]
    size = max(START_ROWS, START_ROWS_EACH * rank)
    at = np.random.default_rng(0).permutation(len(excerpt))[:size]
    some = excerpt[at] if len(excerpt) > size else excerpt
    block = Block(stacked([some.solved]), Chunk({}, {}, len(some)), None, some.root**2, some.count)
    try:
        plane = s_starts(regression, Subsample(block, False), 0)[0]
    except np.linalg.LinAlgError:  # these rows miss a rare level
        return _from_median(excerpt)
    whole = Block(stacked([excerpt.solved]), Chunk({}, {}, len(excerpt)), None, excerpt.root**2)
    scale = plane.scale / audited.estimate.measures.sigma
    return _refined(excerpt, plane.standardised(whole) * scale, scale)


def _central_fit(excerpt: Excerpt) -> tuple[Vector, Matrix, float]:
    """From the half of the rows whose regressors are nearest their medians."""
    apart = np.abs(excerpt.solved[:, 1:-1] - np.median(excerpt.solved[:, 1:-1], axis=0))
    typical = np.median(apart, axis=0)
    distances = (apart[:, typical > 0] / typical[typical > 0]).max(axis=1, initial=0)
    central = np.where(distances <= np.median(distances), 0, np.inf)
    effects, inverse, scale = _refined(excerpt, central, 1.0, steps=1)
    spread = np.sqrt(1 + row_dots(excerpt.q @ inverse, excerpt.q))
    near = replace(excerpt, count=excerpt.count * (distances < FAR_DEVIATIONS))
    return _refined(near, (excerpt.e - excerpt.q @ effects) / spread, scale)


def _from_median(excerpt: Excerpt) -> tuple[Vector, Matrix, float]:
    residuals = excerpt.e - np.median(excerpt.e)
    return _refined(excerpt, residuals, float(np.median(np.abs(residuals)) / special.ndtri(0.75)))


def _refined(
    excerpt: Excerpt, residuals: Vector, scale: float, steps: int = REFINEMENTS
) -> tuple[Vector, Matrix, float]:
    """Least squares on the rows near the fit (Rousseeuw and Leroy, 1987), which a clump that
    swelled the first scale can no longer sway."""
    q, e, rank = excerpt.q, excerpt.e, excerpt.q.shape[1]
    for _ in range(steps):
        count = excerpt.count * (np.abs(residuals) <= CORE * scale)
        inverse = np.linalg.pinv((q.T * count) @ q, 1e-14, hermitian=True)
        effects = inverse @ ((e * count) @ q)
        residuals = e - q @ effects
        scale = float(np.sqrt(count @ residuals**2 / max(count.sum() - rank, 1))) / CORE_SD
    return effects, inverse, scale


def _beyond_a_valley(t: Vector) -> tuple[float, float] | None:
    """A tail thins out. So of two neighbouring windows, the farther should not hold more rows."""
    near, width = np.meshgrid(2.5 * 1.25 ** np.arange(4), 0.6 * 1.5 ** np.arange(24))
    edges = np.array([near, near + width, near + 2 * width]).reshape(3, -1)
    found = (_rise(np.sort(side), edges) for side in (t, -t))
    return min(filter(None, found), key=lambda each: each[1], default=None)


def _rise(ranked: Vector, edges: Matrix) -> tuple[float, float] | None:
    """The widest gap before the window that most outnumbers the one before it, by a sign test."""
    places = np.searchsorted(ranked, edges)
    nearer, farther = np.diff(places, axis=0)
    p = np.where(farther > 2 * nearer, special.betainc(np.maximum(farther, 1), nearer + 1, 0.5), 1)
    at = int(p.argmin())
    # The windows overlap, and so amount to about ten tests.
    if not 10 * p[at] < LEVEL:
        return None
    between = ranked[np.searchsorted(ranked, NEAREST) : places[1, at] + farther[at] // 4 + 1]
    if not len(between):
        return None
    logs = np.log(np.concatenate([[NEAREST], between]))
    widest = int(np.diff(logs).argmax())
    return float(np.exp(logs[widest : widest + 2].mean())), float(10 * p[at])


def _beyond_a_gap(excerpt: Excerpt, t: Vector) -> tuple[float, float] | None:
    """Too few for a valley. The test is the F of deleting them, over all sets of as many rows."""
    sizes, rows, best = -np.sort(-np.abs(t)), len(t), None
    gaps = (sizes[:-1] >= FEW_FAR) & (sizes[:-1] >= FEW_GAP * sizes[1:])
    for count in np.flatnonzero(gaps[: rows // 3])[-3:] + 1:
        limit = float(np.sqrt(sizes[count - 1] * sizes[count]))
        kept = np.abs(t) < limit
        q, e = excerpt.q[kept], excerpt.e[kept]
        rest, total = e - q @ np.linalg.lstsq(q, e)[0], float(excerpt.e @ excerpt.e)
        p = added_test(total - float(rest @ rest), int(count), total, rows - q.shape[1]).p
        one_sided = abs(np.sign(t[~kept]).sum()) == count
        sets = math.lgamma(rows + 1) - math.lgamma(count + 1) - math.lgamma(rows - count + 1)
        log_p = math.log(p + 1e-300) + sets - one_sided * (count - 1) * math.log(2)
        if count > 1 and log_p < math.log(best[1] if best else SUGGESTIVE):
            best = limit, max(math.exp(log_p), 1e-300)
    return best


def _scattered(
    excerpt: Excerpt, t: Vector, residuals: Vector, distances: Vector
) -> tuple[float, float] | None:
    """Gross errors of every size, which leave no valley, but a tail longer than even Cauchy's.

    So does a curve or a noisy group. But those rows are neither remote nor placed at random.
    """
    marked = np.abs(t) > FEW_FAR
    # A third of Cauchy's would be three times as far. A remote row's t has a ceiling, so not by t.
    far = np.count_nonzero(np.abs(residuals[marked]) > 3 * FEW_FAR)
    if not far or not (p := special.betainc(far, marked.sum() - far + 1, 1 / 3)) < LEVEL:
        return None
    found = FEW_FAR, max(float(p), 1e-300)
    if np.median(distances[marked]) > 3 * REMOTE + np.median(distances):
        return found
    where = np.column_stack([excerpt.q, excerpt.q**2, excerpt.root])
    centred, where = marked - marked.mean(), where - where.mean(axis=0)
    fitted, _, rank, _ = np.linalg.lstsq(where, centred, 1e-9)
    test = added_test(centred @ where @ fitted, int(rank), float(centred @ centred), len(t) - 1)
    return found if test.p > LEVEL else None


def _shared(screening: Screening, marked: Mask) -> tuple[str, float] | None:
    """A value that nearly all these rows have, in a variable whose values otherwise differ."""
    for variable in screening.numbers if marked.sum() > 2 else ():
        values = screening.drawn(variable)
        same = values == np.median(values[marked])
        varied = len(np.unique(values[~same])) >= min(20, (~same).sum() / 2)
        if variable.node.kind == "name" and same[marked].mean() >= 0.9 and varied:
            return variable.node.label, round(float(values[same][0] + variable.range.origin), 9)
    return None
