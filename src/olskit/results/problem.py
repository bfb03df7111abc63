"""A call's arguments, as a formula, a table and the roles of its other columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.memory.tables import MATRIX, MemoryTable
from olskit.data.opening import open_matrix, open_table
from olskit.data.rereading import Reading
from olskit.data.source import Table
from olskit.design.building import (
    arrange,
    check_columns,
    learn_sample,
    select,
    with_constant_column,
)
from olskit.design.sample import Sample
from olskit.design.selection import ROW_ORDER_NAME, Roles
from olskit.errors import OlskitError
from olskit.solve.absorbing.demeaning import Panel, find_panel
from olskit.formula.slips import refuse_slips
from olskit.formula.terms import Formula, mentioned, parse
from olskit.inference.vcov.choice import wants_clusters
from olskit.design.leaving_out import NONE_LEFT_OUT, LeftOut
from olskit.results.predict.new_data import RESPONSE, as_frame, columns_of, default_names, is_matrix
from olskit.results.roles import attach, named_columns

FAR_FROM_ZERO = 30  # times a column's range: unshifted, its variance would lose 4 digits


@dataclass(frozen=True)
class Problem:
    formula: Formula
    table: Table
    roles: Roles
    matrix_names: tuple[str, ...] | None = None
    left_out: LeftOut = NONE_LEFT_OUT
    variance: Formula | None = None
    densely: bool = False
    sparse_constant: tuple[int, float] | None = None  # the column of a block, and what it holds

    def clustered_by_default(self, vcov: Any, lags: Any) -> "Problem":
        """With absorbed effects, errors are clustered on the first unless told otherwise."""
        if not self.formula.absorbed or self.roles.cluster or not wants_clusters(vcov, lags):
            return self
        return replace(self, roles=replace(self.roles, cluster=self.formula.absorbed[:1]))

    def sample(self, ordered: bool = False) -> tuple[Sample, Panel | None]:
        formula = self.formula
        selection = select((formula, self.variance) if self.variance else (formula,), self.roles)
        if selection.lags and self.roles.freq is not None:
            raise OlskitError("freq repeats rows, but lags need one row for each period.")
        selection = self.left_out.select(selection)
        check_columns(self.table, selection)
        reading = Reading(self.table, selection.request, self.table.read(selection.request))
        source = self.left_out.source(reading)
        if self.roles.time == ROW_ORDER_NAME:
            source = source.in_fixed_order()
        source, timeline = arrange(source, selection, ordered=ordered)
        panel = None
        if formula.absorbed:
            panel, selection = find_panel(source, selection, formula.absorbed)
        sample = learn_sample(
            formula, source, selection, timeline, self.matrix_names, self.densely, (reading,)
        )
        if self.sparse_constant and formula.intercept and sample.design.sparse_matrix:
            at, value = self.sparse_constant
            design = replace(sample.design, constant_column=at, constant_left=value)
            sample = sample.with_design(design)
        elif formula.response.value == RESPONSE:
            sample = with_constant_column(sample)
        return sample, panel


def open_problem(
    first: Any,
    data: Any,
    given: dict[str, Any],
    intercept: bool = True,
    names: Sequence[str] | None = None,
    drop_rows: Any = None,
    *,
    variance: str | None = None,
    instrumented: bool = False,
    penalised: bool = False,
) -> Problem:
    taken, matrix_names, densely, constant = named_columns(given), None, False, None
    spread = None if variance is None else f"`{RESPONSE}` ~ {variance.strip().removeprefix('~')}"
    if isinstance(first, str):
        if names is not None or intercept is not True:
            raise OlskitError("names= and intercept= are for (X, y). In a formula, write `0 + x`.")
        extra = mentioned(spread)[1:] if spread else ()
        text, table = first, open_table(data, [*mentioned(first), *taken, *extra])
    elif isinstance(data, str) and "~" in data:
        raise OlskitError('The formula comes first, as in ols("y ~ x", data).')
    else:
        table, matrix_names = _open_x(as_frame(first), names, by_column=spread is not None)
        if matrix_names is not None:
            # Least squares copes with such columns as they are. A penalty needs their spread.
            constant, far = _sparse_levels(table)
            densely = penalised and far
        text = f"`{RESPONSE}` ~ {'.' if matrix_names is None else f'`{MATRIX}`'}"
        text, table = text + ("" if intercept else " - 1"), table.vector(RESPONSE, data)
    table, roles = attach(table, given)
    # A column of weights or groups is not a regressor unless the formula names it.
    reserved = {*roles.request.labels, roles.weights, roles.freq}
    columns = [name for name in table.names if name not in reserved]
    if isinstance(drop_rows, LeftOut) and drop_rows.dot:
        columns = [name for name in drop_rows.dot if name not in reserved]
    formula = parse(text, columns)
    refuse_slips(formula, table.names)
    if instrumented != bool(formula.endogenous or formula.instruments):
        raise OlskitError(
            "iv needs instruments, as in `y ~ x | endogenous ~ instrument`."
            if instrumented
            else "This formula has instruments, so fit it with ok.iv()."
        )
    if instrumented and not formula.endogenous:
        raise OlskitError("The formula has instruments but no endogenous term before their `~`.")
    model = None
    if spread is not None:
        model = parse(spread, [name for name in columns if name not in mentioned(text)[:1]])
        refuse_slips(model, table.names)
        if model.absorbed or model.instruments or model.offsets:
            raise OlskitError('variance= takes plain terms, such as "log(income) + region".')
        model = parse(f"{formula.response.text} ~ 1 + {spread.partition('~')[2]} + 1", model.dot)
    return Problem(
        formula, table, roles, matrix_names, LeftOut.of(drop_rows), model, densely, constant
    )


def _open_x(x: Any, names: Sequence[str] | None, by_column: bool) -> tuple[Table, Any]:
    """The table, and the names of X's columns if it travels whole."""
    whole = is_matrix(x) or (hasattr(x, "__array__") and not hasattr(x, "columns"))
    table = open_matrix(x) if whole else open_table(x)
    matrix = table.fetch(MATRIX) if whole and isinstance(table, MemoryTable) else x
    count = matrix.shape[1] if whole else len(table.names)
    if count > limits.WIDE_COLUMNS:
        raise OlskitError(f"X has {count:,} columns, above the limit of {limits.WIDE_COLUMNS:,}.")
    chosen = None if names is None else [str(name) for name in names]
    if chosen is not None and (isinstance(names, str) or len(chosen) != count):
        raise OlskitError(f"X has {count} columns, so names= must be a list of {count} names.")
    if whole:
        chosen = chosen or default_names(count)
        return (columns_of(matrix, chosen), None) if by_column else (table, tuple(chosen))
    if chosen is not None:
        if not isinstance(table, MemoryTable):
            raise OlskitError("names= is for arrays and frames in memory. Rename the columns.")
        fetch, originals = table.fetch, dict(zip(chosen, table.names, strict=True))
        table = replace(table, names=chosen, fetch=lambda name: fetch(originals[name]))
    return table, None


def _sparse_levels(table: Table) -> tuple[tuple[int, float] | None, bool]:
    """A sparse X's constant column with its value, and whether any column needs a shift."""
    matrix = table.fetch(MATRIX) if isinstance(table, MemoryTable) else None
    if matrix is None or isinstance(matrix, np.ndarray) or matrix.shape[0] < 2:
        return None, False
    rows, far = min(matrix.shape[0], 64), False
    columns, values = (part[: matrix.indptr[rows]] for part in (matrix.indices, matrix.data))
    for at in np.flatnonzero(np.bincount(columns) == rows):
        early = values[columns == at].astype(np.float64)
        early = early[~np.isnan(early)]
        if len(early) and np.ptp(early) < np.abs(early).max() / FAR_FROM_ZERO:
            far = True
            if not np.ptp(early) and (matrix[:, [at]].toarray() == early[0]).all():
                return (int(at) + 1, float(early[0])), True
    return None, far
