"""The passes that learn levels, centres and knots from the rows that a fit uses."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk, Coded
from olskit.data.memory.stray import check_stray_text
from olskit.data.source import Source, merge_all
from olskit.design.evaluate import State, evaluate, evaluate_labels, is_raw_power
from olskit.design.learned.levels import Levels, Tally, find, label_text, tally
from olskit.design.learned.polynomials import PartialRecurrence, Recurrence
from olskit.design.learned.quantiles import quantiles
from olskit.design.learned.splines import learn_spline
from olskit.design.selection import Selection, UsedRows, no_rows_error, not_finite_error
from olskit.errors import OlskitError, public_name, unknown_name
from olskit.formula.functions import column_name, options
from olskit.formula.syntax import Node
from olskit.formula.terms import Formula
from olskit.linalg.arrays import Vector

# A factor with a level for nearly every row is an identifier. Tiny tables are let through,
# since there a saturated model may be the point.
IDENTIFIER_SHARE = 0.9
IDENTIFIER_ROWS = 10
LEARNING_ROWS = 1 << 16  # at a time, so that temporaries stay in cache

# An expression that learns, how far it is lagged, and whether it is a factor.
_Learner = tuple[Node, int, bool]


def learn_state(formula: Formula, source: Source, selection: Selection) -> State:
    """One pass for each depth of nesting, and none if there is nothing to learn."""
    head = source.head()
    rounds: dict[int, dict[str, _Learner]] = {}
    for variable in (formula.response, *formula.offsets, *formula.variables):
        name = column_name(variable)
        if name is None:
            _schedule(variable, 0, rounds)
        elif isinstance(column := head.values[name], Coded):
            check_stray_text(public_name(name), column, head.locate)
            if variable != formula.response:
                rounds.setdefault(0, {})[variable.text] = (variable, 0, True)
    state: dict[str, Any] = {}
    for depth in sorted(rounds):
        learners = list(rounds[depth].values())
        found = source.reduce(partial(_summarise, learners, selection, dict(state)))
        summaries, dropped = found or (None, {})
        if summaries is None:
            raise no_rows_error(dropped)
        for (node, _, is_factor), summary in zip(learners, summaries, strict=True):
            if is_factor:
                state[node.text] = _levels(node, summary.ordered())
            elif node.is_call("bs", "ns"):
                read = partial(_within, node, selection, dict(state))
                state[node.text] = learn_spline(node, partial(_quantiles, source, read))
            else:
                state[node.text] = _recurrence(node, summary)
    return state


def _schedule(node: Node, lag: int, rounds: dict[int, dict[str, _Learner]]) -> int:
    """Put each learner in a later round than those inside it. Returns the first free round."""
    below = lag + options(node)["k"] if node.is_call("lag") else lag
    inner: Iterable[Node] = node.args[:1] if node.kind == "call" else node.args
    depth = max((_schedule(child, below, rounds) for child in inner), default=0)
    if not node.is_call("C", "center", "scale", "poly", "bs", "ns") or is_raw_power(node):
        return depth
    rounds.setdefault(depth, {}).setdefault(node.text, (node, lag, node.is_call("C")))
    return depth + 1


def _summarise(learners: list[_Learner], selection: Selection, state: State, chunk: Chunk) -> Any:
    def summarise(part: Chunk) -> Any:
        rows = selection.rows(part)
        if rows.kept is not None and not len(rows.kept):
            return None, rows.dropped
        return tuple(_summary(learner, part, rows, state) for learner in learners), rows.dropped

    # A tally costs as much as the labels number, so parts must not be shorter than that.
    columns = (*chunk.values.values(), *chunk.labels.values())
    step = max([LEARNING_ROWS, *(len(c.labels) for c in columns if isinstance(c, Coded))])
    with np.errstate(all="ignore"):
        return merge_all(summarise(chunk.slice(at, at + step)) for at in range(0, chunk.size, step))


def _summary(
    learner: _Learner, chunk: Chunk, rows: UsedRows, state: State
) -> Tally | PartialRecurrence | None:
    node, lag, is_factor = learner
    if is_factor:
        column = evaluate_labels(node, chunk, state)
        column = column if rows.kept is None else column[rows.kept]
        if column_name(node) is None and column.codes.min() < 0:
            _argument(node, lag, chunk, rows, state)
        return tally(column, rows.freq)
    values = _argument(node, lag, chunk, rows, state)
    if node.is_call("bs", "ns"):
        return None
    return Recurrence.of(values, rows.freq, options(node).get("degree", 1))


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


def _levels(node: Node, seen: Tally) -> Levels:
    count, rows = len(seen.labels), seen.counts.sum()
    if count > limits.LEVELS or (rows >= IDENTIFIER_ROWS and count > IDENTIFIER_SHARE * rows):
        name = node.args[0].text if node.is_call("C") else node.text
        raise OlskitError(
            f"`{node.label}` has {count:,} levels in {rows:,.0f} rows, so it looks like an ID "
            f"column (a factor may have {limits.LEVELS:,} at most). Leave it out with `- {name}`, "
            f"or absorb it with `| {name}`."
        )
    wanted = options(node)["ref"] if node.is_call("C") else None
    if wanted is None:
        return Levels(seen.labels)
    at = find(seen.labels, np.array([wanted], object if isinstance(wanted, str) else None))[0]
    if at < 0:
        raise unknown_name(f"`{node.args[0].label}` level", wanted, map(label_text, seen.labels))
    return Levels(seen.labels, int(at))
