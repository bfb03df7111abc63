"""The passes that learn levels, centres and knots from the rows that a fit uses."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk, Coded
from olskit.data.memory.stray import check_stray_text, refuse_streamed_amounts
from olskit.data.memory.tables import MemorySource
from olskit.data.source import Source, merge_all
from olskit.design.evaluate import State, evaluate, evaluate_labels, gaps, is_raw_power
from olskit.design.learned.factors import learn_levels
from olskit.design.learned.filling import Filling
from olskit.design.learned.levels import tally
from olskit.design.learned.polynomials import PartialRecurrence, Recurrence
from olskit.design.learned.quantiles import quantiles
from olskit.design.learned.splines import learn_spline
from olskit.design.selection import Selection, UsedRows, no_rows_error, not_finite_error
from olskit.errors import OlskitError, public_name
from olskit.formula.arguments import mends, options
from olskit.formula.functions import CYCLES, FACTORS, FUNCTIONS, column_name
from olskit.formula.syntax import Node
from olskit.formula.terms import Formula
from olskit.linalg.arrays import Mask, Vector

LEARNING_ROWS = 1 << 16  # at a time, so that temporaries stay in cache

# An expression that learns, how far it is lagged, and whether it is a factor.
_Expression = tuple[Node, int, bool]


def learn_state(formula: Formula, source: Source, selection: Selection) -> State:
    """One pass for each depth of nesting, and none if there is nothing to learn."""
    head = source.head()
    rounds: dict[int, dict[str, _Expression]] = {}
    for variable in (formula.response, *formula.offsets, *formula.variables):
        if variable.kind == "name" and not isinstance(head.values[variable.value], Coded):
            continue
        name = column_name(variable)
        if variable.is_call(*CYCLES, "missing"):  # these learn only where they stand alone
            rounds.setdefault(0, {})[variable.text] = (variable, 0, variable.is_call(*CYCLES))
        elif name is None:
            _schedule(variable, 0, rounds)
        elif isinstance(column := head.values[name], Coded):
            if not isinstance(source, MemorySource):
                refuse_streamed_amounts(public_name(name), column)
            check_stray_text(public_name(name), column, head.locate)
            if variable != formula.response or formula.labelled_response:
                rounds.setdefault(0, {})[variable.text] = (variable, 0, True)
    state: dict[str, Any] = {}
    for depth in sorted(rounds):
        expressions = list(rounds[depth].values())
        found = source.reduce(partial(_summarise, expressions, selection, dict(state)))
        summaries, dropped = found or (None, {})
        if summaries is None:
            raise no_rows_error(dropped)
        for (node, _, is_factor), summary in zip(expressions, summaries, strict=True):
            if is_factor:
                state[node.text] = learn_levels(node, summary[0].ordered(), summary[1])
            elif mends(node):
                state[node.text] = _filling(node, *summary)
            elif node.is_call("bs", "ns"):
                read = partial(_within, node, selection, dict(state))
                state[node.text] = learn_spline(node, partial(_quantiles, source, read))
            else:
                state[node.text] = _recurrence(node, summary)
    return state


def _schedule(node: Node, lag: int, rounds: dict[int, dict[str, _Expression]]) -> int:
    """Put each expression in a later round than those inside it. Returns the first free round."""
    function = FUNCTIONS[node.value] if node.kind == "call" else None
    below = lag + function.steps[0] * options(node)["k"] if function and function.steps else lag
    inner: Iterable[Node] = node.args[:1] if node.kind == "call" else node.args
    depth = max((_schedule(child, below, rounds) for child in inner), default=0)
    if function is None or not function.learns or is_raw_power(node):
        return depth
    rounds.setdefault(depth, {}).setdefault(node.text, (node, lag, node.is_call(*FACTORS)))
    return depth + 1


def _summarise(
    expressions: list[_Expression], selection: Selection, state: State, chunk: Chunk
) -> Any:
    def summarise(part: Chunk) -> Any:
        rows = selection.rows(part)
        if rows.kept is not None and not len(rows.kept):
            return None, rows.dropped
        return tuple(
            _summary(expression, part, rows, state) for expression in expressions
        ), rows.dropped

    # A tally costs as much as the labels number, so parts must not be shorter than that.
    columns = (*chunk.values.values(), *chunk.labels.values())
    step = max([LEARNING_ROWS, *(len(c.labels) for c in columns if isinstance(c, Coded))])
    with np.errstate(all="ignore"):
        return merge_all(summarise(chunk.slice(at, at + step)) for at in range(0, chunk.size, step))


def _summary(expression: _Expression, chunk: Chunk, rows: UsedRows, state: State) -> Any:
    node, lag, is_factor = expression
    absent = 0.0
    if mends(node):
        rows, absent = _with_values(rows, rows.of(gaps(node.args[0], chunk, lag)), chunk.size)
    if is_factor:
        column = evaluate_labels(node, chunk, state)
        column = column if rows.kept is None else column[rows.kept]
        if column_name(node) is None and column.codes.min(initial=0) < 0:
            _argument(node, lag, chunk, rows, state)
        return tally(column, rows.freq), absent
    if mends(node):
        values = _argument(node, lag, chunk, rows, state) if node.is_call("impute") else np.zeros(0)
        return Recurrence.of(values, rows.freq, 1) if len(values) else None, absent
    values = _argument(node, lag, chunk, rows, state)
    if node.is_call("bs", "ns"):
        return None
    return Recurrence.of(values, rows.freq, options(node).get("degree", 1))


def _with_values(rows: UsedRows, absent: Mask, size: int) -> tuple[UsedRows, float]:
    """Those of the rows that are not `absent`, and how many are."""
    if not absent.any():
        return rows, 0.0
    kept = rows.of(np.arange(size))[~absent]
    if rows.freq is None:
        return UsedRows(kept, {}, None, None), float(absent.sum())
    return UsedRows(kept, {}, None, rows.freq[~absent]), float(rows.freq[absent].sum())


def _argument(node: Node, lag: int, chunk: Chunk, rows: UsedRows, state: State) -> Vector:
    values = rows.of(np.broadcast_to(evaluate(node.args[0], chunk, state, lag), chunk.size))
    bad = np.flatnonzero(~(np.abs(values) < limits.MAGNITUDE))
    if len(bad):
        where = chunk.locate(rows.of(np.arange(chunk.size))[bad[0]])
        raise not_finite_error(node.args[0].label, values[bad[0]], where)
    return values


def _within(
    node: Node, selection: Selection, state: State, bounds: Vector | None, chunk: Chunk
) -> tuple[Vector, Vector | None]:
    rows = selection.rows(chunk)
    with np.errstate(all="ignore"):
        values = _argument(node, 0, chunk, rows, state)
    if bounds is None:
        return values, rows.freq
    inside = (bounds[0] <= values) & (values <= bounds[1])
    return values[inside], None if rows.freq is None else rows.freq[inside]


def _quantiles(source: Source, read: Any, shares: Vector, bounds: Vector | None) -> Vector:
    return quantiles(source, partial(read, bounds), shares)


def _recurrence(node: Node, summary: PartialRecurrence) -> Recurrence:
    distinct = len(summary.recurrence.alpha)
    if distinct <= summary.degree and not node.is_call("center"):
        raise OlskitError(
            f"`{node.text}` needs more than {summary.degree} distinct values of "
            f"`{node.args[0].label}`, but the rows used have {distinct}."
        )
    return summary.recurrence.about_mean()


def _filling(node: Node, known: PartialRecurrence | None, absent: float) -> Filling:
    if known is None and node.is_call("impute"):
        raise OlskitError(
            f"`{node.args[0].label}` is missing in every row used, so it has no mean. Leave it out."
        )
    return Filling(0.0 if known is None else known.recurrence.about_mean().origin, absent > 0)
