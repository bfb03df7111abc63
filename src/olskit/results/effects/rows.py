"""The rows that an average is taken over, with their weights and subgroups."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, TypeVar

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk, Request
from olskit.data.source import Source, merge_all
from olskit.design.building import arrange, read, select
from olskit.design.evaluate import evaluate_labels, floats_of
from olskit.design.kinds import conform
from olskit.design.learned.levels import Levels, tally
from olskit.design.parts import multiply
from olskit.design.selection import ROW_ORDER_NAME, Roles, Selection
from olskit.errors import OlskitError, listing, public_name, warn
from olskit.formula.arguments import references
from olskit.formula.conditions import condition_names, parse_condition
from olskit.formula.functions import column_name
from olskit.formula.syntax import Node, column
from olskit.linalg.arrays import Indices, Vector
from olskit.models.estimate import Estimate
from olskit.results.effects.variables import ByVariable
from olskit.results.predict.new_data import open_new
from olskit.results.result import DataLink, Result
from olskit.results.revising import read_more

S = TypeVar("S")


@dataclass(frozen=True)
class Batch:
    """Some rows that are all used."""

    chunk: Chunk
    weight: Vector
    groups: Indices | None  # None if there is only one


@dataclass(frozen=True)
class Batching:
    """The way from a chunk to its batches."""

    model: ByVariable
    selection: Selection
    where: Node | None = None
    by: tuple[Node, ...] = ()
    levels: tuple[Levels, ...] = ()  # of `by`, once they are known

    def __call__(self, chunk: Chunk) -> Iterator[Batch]:
        count = -(-chunk.size // self.model.design.block_rows)
        size = -(-chunk.size // count) if count else 1
        for at in range(0, chunk.size, size):
            batch = self._batch(chunk.slice(at, at + size))
            if batch.chunk.size:
                yield batch

    def _batch(self, chunk: Chunk) -> Batch:
        used, trials = self.selection.rows(chunk), self.selection.roles.trials
        chunk = self.model.split(chunk if used.kept is None else chunk.take(used.kept))
        weight = multiply(used.weight, used.freq)
        weight = multiply(weight, floats_of(trials, chunk) if trials else None)
        batch = Batch(chunk, np.ones(chunk.size) if weight is None else weight, None)
        if self.where is not None:
            batch = _only(batch, Selection(Request(), where=self.where).rows(chunk).kept)
        if not self.levels:
            return batch
        codes = np.array(
            [lv.codes(c) for lv, c in zip(self.levels, self.labels(batch), strict=True)]
        )
        groups = np.ravel_multi_index(tuple(codes), [*map(len, self.levels)], "clip")
        known = (codes >= 0).all(axis=0)
        return _only(replace(batch, groups=groups), None if known.all() else np.flatnonzero(known))

    def labels(self, batch: Batch) -> list[Any]:
        with np.errstate(all="ignore"):
            return [evaluate_labels(node, batch.chunk, {}) for node in self.by]


def _only(batch: Batch, rows: Indices | None) -> Batch:
    if rows is None:
        return batch
    groups = None if batch.groups is None else batch.groups[rows]
    return Batch(batch.chunk.take(rows), batch.weight[rows], groups)


@dataclass(frozen=True)
class Population:
    source: Source
    batching: Batching

    @property
    def groups(self) -> int:
        return prod(map(len, self.batching.levels))

    def group_labels(self, groups: Indices) -> dict[str, Vector]:
        by, levels = self.batching.by, self.batching.levels
        codes = np.unravel_index(groups, [*map(len, levels)]) if by else ()
        return {n.label: lv.names[at] for n, lv, at in zip(by, levels, codes, strict=True)}

    def whole(self) -> "Population":
        """Without its condition and subgroups."""
        return Population(self.source, Batching(self.batching.model, self.batching.selection))

    def reduce(self, summarise: Callable[[Batch], S]) -> S:
        batching = self.batching
        found = self.source.reduce(lambda chunk: merge_all(map(summarise, batching(chunk))))
        if found is None:
            raise OlskitError(
                "No row has every column, so there is nothing to average over."
                if batching.where is None
                else "No row meets where=. Check its numbers, and its labels' spelling."
            )
        return found


def population(
    result: Result, model: ByVariable, data: Any, by: Sequence[str] = (), where: Any = None
) -> Population:
    """The fit's rows, or those of `data` that have the regressors."""
    estimate = result.estimate
    condition_names(where)
    condition = None if where is None else parse_condition(where, estimate.design.formula.constants)
    if data is None and result.link is None:
        raise OlskitError(
            "This is an average over rows, which a fit does not keep once it is loaded, unpickled, "
            "or updated from cross-products. Pass them as data=."
        )
    table = result.linked().table if data is None else None
    if table is None:
        spelt = [name for text in by for name in _names_in(text)]
        roles = estimate.roles
        wanted = [*select((estimate.design.formula,), Roles(), False).request.names, *spelt]
        wanted += [*condition_names(where), *filter(None, (roles.unit, *roles.request.values))]
        table = open_new(estimate.design, data, [name for name in wanted if name[:1] != "<"])
    nodes = tuple(_grouping(text, table.has(text) or text in model.matrix_names) for text in by)
    more = _further(nodes, condition, model.matrix_names)
    if data is None:
        source, selection = _own_rows(result.verified(), more)
    else:
        source, selection = _new_rows(estimate, table, more)
    rows = Population(source, Batching(model, selection, condition, nodes))
    return _with_groups(rows) if nodes else rows


def _names_in(text: str) -> tuple[str, ...]:
    try:
        return (text, *condition_names(text))
    except OlskitError:  # a column's name need not be an expression
        return (text,)


def _grouping(text: str, is_column: bool) -> Node:
    return column(text) if is_column or len(_names_in(text)) == 1 else parse_condition(text)


def _further(by: tuple[Node, ...], where: Node | None, held: tuple[str, ...]) -> Request:
    """The columns that choose and group the rows."""
    computed = [node for node in (*by, where) if node and (node is where or not column_name(node))]
    values = [pair for node in computed for pair in references(node)]
    if any(lag for _, lag in values):
        raise OlskitError("by= and where= read each row's own values here. Make the lag a column.")
    labels = filter(None, map(column_name, by))
    return Request(
        tuple(name for name, _ in values if name not in held),
        tuple(name for name in labels if name not in held),
    )


def _widened(selection: Selection, more: Request) -> Selection:
    """For reading alone: a gap in a further column must not cost a row."""
    return replace(selection, request=selection.request | more)


def _own_rows(link: DataLink, more: Request) -> tuple[Source, Selection]:
    sample = link.plain
    wider = _widened(sample.selection, more)
    if wider.request == sample.selection.request:
        return sample.source, sample.selection
    if link.spec.data is None:
        raise OlskitError("An updated fit's rows came from several tables. Pass those as data=.")
    source = read_more(link, link.table, wider, ()).source
    if link.by_position:
        source = source.numbered().in_fixed_order()
    return arrange(source, wider, ordered=sample.timeline is not None)[0], sample.selection


def _new_rows(estimate: Estimate, table: Any, more: Request) -> tuple[Source, Selection]:
    design, roles = estimate.design, estimate.roles
    formulas = (replace(design.formula, instruments=(), absorbed=()),)
    lagged = bool(select(formulas, Roles(), False, design.factors).lags)
    weights = {"weights": roles.weights, "freq": roles.freq, "trials": roles.trials}
    found: dict[str, Any] = {role: n for role, n in weights.items() if n and table.has(n)}
    if lacking := [f"`{public_name(n)}`" for role, n in weights.items() if n and role not in found]:
        warn(f"The fit is weighted by {listing(lacking)}, which data= lacks, so its rows are not.")
    time, unit = (roles.time, roles.unit) if lagged else (None, None)
    if lacking := [
        f"`{public_name(n)}`"
        for n in (time, unit)
        if n and n != ROW_ORDER_NAME and not table.has(n)
    ]:
        raise OlskitError(f"The formula has lags, so data= needs {listing(lacking)}.")
    selection = select(formulas, Roles(time=time, unit=unit, **found), False, design.factors)
    conforming = partial(conform, estimate.kinds, time)
    return read(table, _widened(selection, more), estimate.calendar, False, conforming)[
        0
    ], selection


def _with_groups(rows: Population) -> Population:
    batching = rows.batching

    def count(batch: Batch) -> tuple[Any, ...]:
        return tuple(tally(c[np.flatnonzero(c.codes >= 0)]) for c in batching.labels(batch))

    levels = tuple(Levels(seen.ordered().labels) for seen in rows.reduce(count))
    for node, found in zip(batching.by, levels, strict=True):
        if not 0 < len(found) <= limits.LEVELS:
            raise OlskitError(
                f"`{node.label}` has {len(found):,} values, and by= takes 1 to {limits.LEVELS:,}. "
                "Group a number into bands, or choose values for it with at=."
            )
    return replace(rows, batching=replace(batching, levels=levels))
