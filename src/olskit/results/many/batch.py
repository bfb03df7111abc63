"""Least squares for all groups and responses in a few passes, where it equals a fit to each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import fdtrc

from olskit import limits
from olskit.data.chunk import Chunk, Request
from olskit.data.memory.tables import MATRIX, MemorySource
from olskit.data.source import Source, merge_all
from olskit.design.building import rounding, select
from olskit.design.design import Design
from olskit.design.learned.learning import learn_state
from olskit.design.sample import Blocks
from olskit.design.stacks import RESPONSES, GroupStack, SortedRows, columns_of_rows, joint_gram
from olskit.formula.functions import FUNCTIONS
from olskit.formula.syntax import Node
from olskit.formula.terms import Formula
from olskit.inference.covariance import AUTO
from olskit.inference.vcov.choice import choose
from olskit.inference.vcov.stacked import stacked_variances
from olskit.linalg import products
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.threads import parallel_map
from olskit.models.estimate import Estimate
from olskit.models.ols import OLS
from olskit.models.problem import Problem
from olskit.results.coefficients import t_table
from olskit.results.many.grouping import GroupedTable
from olskit.results.many.responses import with_response
from olskit.results.spec import Spec
from olskit.solve.batched import Solutions, alike_in_length, solve_batch

STACK_CELLS = 1 << 19  # 4 MB: in the cache for a stack's several products, yet worth its calls
LONG_RUN = 4096
SHIFT_ROWS = 4  # of each group in each chunk, whose mean is its shift
EARLY_ROWS = 256  # where they are sought, if there are no groups
# The jackknife's sums grow as the cube of the columns. Past this, a fit for each is as quick.
JACKKNIFE_COLUMNS = 32
MOST_COLUMNS = 512  # past this, the ordinary solver gains more from LAPACK than it loses
AGREEMENT = 1e-7  # far above the rounding of either route


@dataclass(frozen=True)
class Batch:
    """A row for each fit, by group and then response. Only those `solved` mean anything."""

    names: tuple[str, ...]
    solved: Mask
    coef: Matrix
    se: Matrix
    bias: Matrix
    df: Matrix
    measures: dict[str, Vector]

    def coefficient_table(self, rows: Indices, level: float) -> dict[str, Any]:
        coef, se, bias, df = (a[rows].ravel() for a in (self.coef, self.se, self.bias, self.df))
        terms = np.tile(np.array(self.names, object), len(rows))
        return {"term": terms} | t_table(coef, se, coef / se, bias, df, level)

    def agrees(self, at: int, estimate: Estimate) -> bool:
        """Whether a fit made later has met the same rows."""
        if estimate.solution.names != self.names or estimate.nobs != self.measures["nobs"][at]:
            return False
        gaps = np.abs([estimate.coef - self.coef[at], estimate.se - self.se[at]])
        return bool((gaps <= AGREEMENT * (self.se[at] + np.abs(self.coef[at]))).all())


def same_in_any_rows(formula: Formula) -> bool:
    """Whether its columns learn nothing but levels, whose absence leaves a design singular."""
    nodes = (n for v in (formula.response, *formula.offsets, *formula.variables) for n in v.walk())
    return not any(
        FUNCTIONS[node.value].learns not in (None, "levels")
        or "min_count" in dict(node.keywords)
        or node.is_call("i")  # which may lack its reference level and still have full rank
        for node in nodes
        if node.is_call(*FUNCTIONS)
    )


def fit_batch(
    spec: Spec,
    problem: Problem,
    grouping: GroupedTable | None,
    responses: Sequence[Node] | Matrix,
    penalty: float = 0.0,
) -> Batch | None:
    """None if the call needs the ordinary route. A ridge `penalty` leaves only `coef` of use."""
    options, roles, formula = spec.options, problem.roles, problem.formula
    if type(spec.model) is not OLS or options.solver != "auto" or formula.absorbed:
        return None
    kind = choose(options.vcov, options.lags, roles, "HC3")
    nodes = () if isinstance(responses, np.ndarray) else tuple(responses)
    formulas = (formula, *(with_response(formula, node) for node in nodes[1:]))
    reading = select(formulas, roles)
    dependent = roles.cluster or roles.unit or roles.time or reading.lags
    if dependent or roles.freq or roles.sampling or not all(map(same_in_any_rows, formulas)):
        return None
    # Among several responses, one with a gap has sums of NaN, and is fitted on its own rows.
    selection = select((formula,), roles, len(nodes) == 1)
    codes = None if grouping is None else grouping.codes
    by = () if grouping is None or codes is not None else grouping.groups.names
    source = problem.table.read(reading.request | Request(labels=by))
    held = isinstance(source, MemorySource)
    if not held and (codes is not None or not nodes):
        return None
    if hasattr(source.head().values.get(MATRIX), "nnz") or (problem.left_out.at and codes is None):
        return None
    state = learn_state(formula, source, selection)
    design = Design(formula, state, None, limits.COLUMNS, problem.matrix_names)
    count = 1 if grouping is None else grouping.groups.count
    k, m = design.width - 1, len(nodes) or responses.shape[1]  # type: ignore[union-attr]
    cells = count * k * (k * k // 2 if kind == AUTO else k + m)
    if cells > limits.DENSE_CELLS // 4 or k > (JACKKNIFE_COLUMNS if kind == AUTO else MOST_COLUMNS):
        return None
    groups = grouping and grouping.groups

    def sort(chunk: Chunk) -> SortedRows:
        found = np.zeros(chunk.size, int) if groups is None else codes
        found = groups.codes(chunk) if found is None and groups else found
        return SortedRows.of(chunk, selection, found, count)  # type: ignore[arg-type]

    if isinstance(source, MemorySource) and isinstance(responses, np.ndarray):
        values = source.whole.values | {RESPONSES: responses}
        source = replace(source, whole=replace(source.whole, values=values))
    read, shift = partial(columns_of_rows, design, selection, nodes), np.zeros((count, k + m))
    # With no groups, a few responses join the regressors in one product, and no row is copied.
    joint = grouping is None and 1 < m <= k
    rows = sort(source.whole) if isinstance(source, MemorySource) and not joint else source
    sums = partial(_sums, rows, sort, read)
    first = sort(source.head().slice(0, EARLY_ROWS)) if joint else rows
    if formula.intercept and (early := _sums(first, sort, read, shift, _totals, SHIFT_ROWS)):
        shift[:, 1:] = (early[0] / early[0][:, :1])[:, 1:]
    if joint:
        found = _joint_products(source, Blocks(design, selection), nodes, shift[0], k)
    else:
        found = sums(shift, _cross_products)
    if found is None or (k == 1 and not formula.intercept):
        return None
    gram, cross, squares, nobs, log_precision = found
    gram[:, range(1, k), range(1, k)] += penalty
    gram, cross, squares, shifts = (np.moveaxis(a, 0, -1).copy() for a in (*found[:3], shift))
    stored = rounding(design, source.head())
    solutions = solve_batch(gram, cross, squares, shifts, stored, formula.intercept)
    return _inferred(design, solutions, nobs, log_precision, kind, partial(sums, shift))


def _inferred(
    design: Design, solutions: Solutions, nobs: Indices, log_precision: Vector, kind: str, sums: Any
) -> Batch:
    intercept, (k, m, count) = design.formula.intercept, solutions.coef.shape
    shown = slice(1 - intercept, k)
    rank = k - shown.start
    rss, df_resid = solutions.rss, nobs - rank
    variance, r2 = rss / df_resid, solutions.r2
    loglik = -(nobs * (np.log(2 * np.pi * rss / nobs) + 1) - log_precision) / 2
    measures = {"nobs": nobs.astype(int), "df_resid": df_resid.astype(int), "r2": r2}
    measures |= {"r2_adj": 1 - (1 - r2) * (nobs - intercept) / df_resid, "sigma": np.sqrt(variance)}
    measures |= {"r2_within": np.full(count, np.nan), "loglik": loglik}
    measures |= {"aic": 2 * (rank + 1 - loglik), "bic": np.log(nobs) * (rank + 1) - 2 * loglik}
    if kind == "classical":
        variances, bias, df = (solutions.unscaled * variance[:, None]).T, 1.0, df_resid[:, None]
        f = solutions.explained / (k - 1) / variance
        measures |= {"f_stat": f, "f_p": fdtrc(k - 1, df_resid, f)}
    else:
        named = "HC3" if kind == AUTO else kind
        variances, bias, df = stacked_variances(sums, solutions, nobs, named, kind == AUTO)

    def by_fit(values: Matrix) -> Matrix:
        return np.broadcast_to(values, (count, k, m))[:, shown].mT.reshape(count * m, rank)

    coef, se = by_fit(np.moveaxis(solutions.coef, -1, 0)), by_fit(np.sqrt(variances))
    sound = solutions.trusted & solutions.estimated[shown].all(axis=0) & (df_resid > 0)
    return Batch(
        design.layout.names[shown],
        sound.T.ravel() & np.isfinite(se).all(axis=1),
        coef,
        se,
        by_fit(np.asarray(bias)[..., None]),
        by_fit(df[..., None]),
        {name: np.broadcast_to(v, (m, count)).T.ravel() for name, v in measures.items()},
    )


def _sums(
    rows: SortedRows | Source,
    sort: Callable[[Chunk], SortedRows],
    read: Callable[[Chunk], tuple[Matrix, Matrix]],
    shift: Matrix,
    summarise: Callable[[GroupStack], tuple[Matrix, ...]],
    first_rows: int = 0,
) -> Any:
    """One pass that adds up, by group, what `summarise` gives for each run of a stack."""
    if isinstance(rows, Source):
        return rows.reduce(lambda c: _sums(sort(c), sort, read, shift, summarise, first_rows))
    size = max(STACK_CELLS // shift.shape[1], 256)
    runs = np.array(rows.runs(first_rows or size, first_only=first_rows > 0))

    def work(at: Indices) -> tuple[Matrix, ...]:
        with np.errstate(all="ignore"):
            return summarise(rows.stack(runs[:, at], read, shift))  # type: ignore[arg-type]

    if not (batches := alike_in_length(runs[2], size)):
        return None
    order = np.argsort(np.concatenate(batches))
    groups, starts = np.unique(runs[0], return_index=True)
    totals = []
    for parts in zip(*parallel_map(work, batches), strict=True):
        values = np.concatenate(parts)[order]
        totals.append(np.zeros((len(shift), *values.shape[1:])))
        totals[-1][groups] = (
            values if len(groups) == len(order) else np.add.reduceat(values, starts)
        )
    return tuple(totals)


def _joint_products(
    source: Source, blocks: Blocks, responses: Sequence[Node], shift: Vector, k: int
) -> Any:
    """As `_cross_products`, for one group of all the rows."""

    def summarise(chunk: Chunk) -> Any:
        of = partial(joint_gram, blocks.design, blocks.selection, responses, shift)
        with np.errstate(all="ignore"):
            return merge_all(map(of, blocks.parts(chunk)))

    gram, count, logs = source.reduce(summarise) or (None, 0, 0.0)
    if gram is None or not count:
        return None
    found = gram[:k, :k], gram[:k, k:], gram.diagonal()[k:], count, logs
    return [np.array([each]) for each in found]


def _totals(stack: GroupStack) -> tuple[Matrix, ...]:
    return (np.hstack([np.vecdot(part, stack.z[:, :1]) for part in (stack.z, stack.y)]),)


def _cross_products(stack: GroupStack) -> tuple[Matrix, ...]:
    z, y, root = stack.z, stack.y, stack.z[:, 0]
    logs = 2 * np.log(root, out=np.zeros(root.shape), where=(root != 0) & (root != 1)).sum(axis=1)
    # BLAS is slow on a long and narrow cross-product, unless `products` cuts it up.
    grams = z @ z.mT if len(root.T) < LONG_RUN else np.array([products.gram(run.T) for run in z])
    return grams, z @ y.mT, np.vecdot(y, y), stack.counts, logs
