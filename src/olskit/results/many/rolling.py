"""Least squares on the window of periods that ends at each row."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.memory.tables import MemorySource
from olskit.data.subset import in_memory
from olskit.design.building import arrange, check_columns, learn_sample, select
from olskit.design.sample import Sample
from olskit.design.time.timeline import CLOCK
from olskit.errors import OlskitError, check_whole
from olskit.inference.vcov.choice import covariance
from olskit.linalg.arrays import Indices, Matrix
from olskit.linalg.threads import serial_blas
from olskit.models.estimate import Estimate
from olskit.models.ols import least_squares
from olskit.models.problem import Problem
from olskit.results.fitting import assemble, open_problem
from olskit.results.many.batch import same_in_any_rows
from olskit.results.spec import Spec
from olskit.results.tables import frame
from olskit.solve.batched import Solutions
from olskit.solve.regression import regress
from olskit.solve.windows import Windows

EXPANDING = "expanding"
BATCHED_COLUMNS = 100  # with more, each row's products take too much memory
LONGEST = 1 << 40  # periods, so that the clock cannot overflow


@serial_blas()
def rolling(spec: Spec, window: Any, min_rows: Any) -> Any:
    if isinstance(window, str) and window != EXPANDING:
        raise OlskitError(f'window is a number of periods or "expanding", not {window!r}.')
    if window != EXPANDING:
        check_whole("window", window, 1, LONGEST)
    problem = open_problem(spec)
    sample = _ordered_sample(problem)
    assert sample.timeline is not None
    whole, span, design = sample.source.head(), sample.timeline.span, sample.design
    shown = slice(1 - design.formula.intercept, design.width - 1)
    names = design.layout.names[shown]
    k = len(names)
    if not k:
        raise OlskitError("The formula has no terms and no intercept, so there is nothing to fit.")
    if min_rows is not None:
        check_whole("min_rows", min_rows, 1, LONGEST if window == EXPANDING else window)
    if window != EXPANDING and window < k:
        raise OlskitError(f"A window of {window} cannot fit {k} coefficients. Make it longer.")
    limits.check_dense(whole.size, 2 * k + 2, "The table of windows", "Use fewer terms.")

    clock: Any = whole.values[CLOCK]
    first, starts, full = _edges(clock, span, span if window == EXPANDING else window)
    block = replace(design, shift=None).block(whole, sample.selection)[0]
    root = None if block.precision is None else np.sqrt(block.precision)
    nobs = np.arange(1, whole.size + 1) - first
    if block.kept is not None:
        root = _spread(np.ones(block.size) if root is None else root, block.kept, whole.size)
        counted = np.append(0, np.cumsum(root > 0))
        nobs = counted[1:] - counted[first]
    wanted = nobs >= (min_rows or (k if window == k else k + 1))
    if min_rows is None and window != EXPANDING:
        wanted &= full
    batched = block.size and k <= BATCHED_COLUMNS and same_in_any_rows(design.formula)
    if not batched:
        limits.check_windows(nobs[wanted], k)

    table = np.empty((2 * k + 1, whole.size))  # r2, the coefficients, and their errors
    solved = np.zeros(whole.size, bool)

    def receive(rows: Indices, found: Solutions) -> None:
        at: Any = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
        df = nobs[at] - found.estimated.sum(axis=0)
        known = np.where(found.estimated[shown], 1, np.nan) if not found.estimated.all() else 1
        table[0, at], table[1 : k + 1, at] = found.r2[0], found.coef[shown, 0] * known
        table[k + 1 :, at] = np.sqrt(found.unscaled[shown] * (found.rss / df)) * known
        solved[at] = found.trusted[0] & (df > 0)

    if batched:
        columns = block.densified().dense.T
        columns = columns if block.kept is None else _spread(columns, block.kept, whole.size)
        Windows(columns, root, first, starts, shown.start == 0, sample.rounding).solve(receive)
    table[:, np.flatnonzero(~(wanted & solved))] = np.nan
    left = np.flatnonzero(wanted & ~solved)
    limits.check_windows(nobs[left], k)
    for row in left.tolist():
        with suppress(OlskitError):
            estimate = _fit_window(problem, sample, first[row], row + 1)
            table[0, row] = estimate.measures.r2
            for name, *pair in zip(
                estimate.solution.names, estimate.coef, estimate.se, strict=True
            ):
                if name in names:
                    table[1 + names.index(name) :: k, row] = pair
    if whole.positions is not None:
        back = np.empty(whole.size, int)
        back[whole.positions] = np.arange(whole.size)
        table, nobs = table.take(back, axis=1), nobs[back]
    heads = ["r2", *(f"{what}[{name}]" for what in ("coef", "se") for name in names)]
    found = {"nobs": nobs} | dict(zip(heads, table, strict=True))
    return frame(found, problem.table.is_pandas, getattr(problem.table, "index", None))


def _ordered_sample(problem: Problem) -> Sample:
    if problem.formula.absorbed:
        raise OlskitError("rolling does not absorb effects. Write them as C(factor).")
    if problem.roles.time is None:
        raise OlskitError("rolling needs time=: a column, or ok.ROW_ORDER for consecutive rows.")
    selection = select((problem.formula,), problem.roles)
    check_columns(problem.table, selection)
    source = problem.table.read(selection.request)
    if source.distributed:
        raise OlskitError("rolling gives a row for each row, so it needs them here. Collect them.")
    if not (source := in_memory(source)).whole.size:
        raise OlskitError("The data has no rows.")
    ordered, timeline = arrange(source, selection, ordered=True)
    return learn_sample(problem.formula, ordered, selection, timeline, problem.matrix_names, True)


def _edges(clock: Indices, span: int, window: int) -> tuple[Indices, Indices, Any]:
    """Each window's first row; the starts of runs; and which windows are past the warm-up."""
    size = len(clock)
    if clock[0] >= 0 and clock[-1] - clock[0] == size - 1:  # one series with no gaps
        first = np.arange(1 - window, size + 1 - window)
        return np.maximum(first, 0), np.arange(0, size, window), first >= 0
    units = np.flatnonzero(np.diff(clock // span, prepend=-2))
    opening = np.repeat(clock[units], np.diff(units, append=size))
    first = np.searchsorted(clock, np.maximum(clock - window + 1, opening))
    runs = clock - (clock - opening) % window
    return first, np.flatnonzero(np.diff(runs, prepend=-2)), clock - opening >= window - 1


def _spread(values: Matrix, rows: Indices, size: int) -> Matrix:
    result = np.zeros((*values.shape[:-1], size))
    result[..., rows] = values
    return result


def _fit_window(problem: Problem, sample: Sample, begin: int, end: int) -> Estimate:
    """By the ordinary solver, with the window's own levels, centres and knots."""
    rows = MemorySource(sample.source.head().slice(begin, end))
    own = learn_sample(problem.formula, rows, sample.selection, None, problem.matrix_names)
    fitted = least_squares(regress(own))
    return assemble(fitted, covariance(fitted.regression, "classical"), problem.table)
