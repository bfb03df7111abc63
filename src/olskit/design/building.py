"""From a formula and a table to a sample: read the columns, then learn the design."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from math import fmod, frexp, ldexp
from operator import sub
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk, Request
from olskit.data.memory.tables import MATRIX, MemorySource
from olskit.data.rereading import Reading
from olskit.data.source import Source, Table
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.evaluate import lag_key
from olskit.design.kinds import conformed
from olskit.design.learned.learning import learn_state
from olskit.design.sample import Blocks, Sample, magnitude_error
from olskit.design.selection import Roles, Selection
from olskit.design.time.calendar import Calendar
from olskit.design.time.ordering import in_order
from olskit.design.time.timeline import Timeline, survey
from olskit.errors import VECTOR_NAMES, unknown_name
from olskit.formula.arguments import needs, references
from olskit.formula.conditions import parse_condition
from olskit.formula.functions import FACTORS, column_name
from olskit.formula.syntax import Node, column
from olskit.formula.terms import Formula
from olskit.linalg.arrays import Indices, Matrix, Vector

SHIFT_ROWS = 63
# BLAS beats counting for a factor this narrow, and for any in a design this small.
DENSE_LEVELS = 6
SMALL_ROWS = 2_000
SMALL_LEVELS = 32
# Above this share of non-zeros, dense blocks multiply faster than sparse ones.
DENSE_SHARE = 0.05
# Rounding of a value, relative to it. float64 is given room for a few operations and for files
# written with 15 digits.
ROUNDING_64 = 16 * np.finfo(np.float64).eps
ROUNDING_32 = float(np.finfo(np.float32).eps)


@lru_cache(maxsize=256)
def select(
    formulas: tuple[Formula, ...],
    roles: Roles,
    response: bool = True,
    factors: tuple[Node, ...] = (),
) -> Selection:
    """The columns that some formulas and roles need. `factors` are known to be factors."""
    nodes: list[Node] = []
    for formula in formulas:
        nodes += [*[formula.response] * response, *formula.offsets, *formula.variables]
        nodes += map(column, formula.times)
    labels = [name for formula in formulas for names in formula.absorbed for name in names]
    needed = {(name, 0) for name in labels}.union(*map(needs, nodes))
    read: list[tuple[str, int]] = []
    for node in nodes:
        name = column_name(node.args[0]) if node.is_call(*FACTORS) else None
        name = name or (column_name(node) if node in factors else None)
        if name is None:
            read += references(node)
        else:
            labels.append(name)
    used = {*read, *((name, 0) for name in labels)}
    where = None if roles.where is None else parse_condition(roles.where, formulas[0].constants)
    read += [] if where is None else references(where)
    request = Request(
        _distinct([*(name for name, _ in read), *roles.request.values]),
        _distinct([*labels, *roles.request.labels]),
    )
    return Selection(
        request,
        _distinct(read) if any(lag for _, lag in read) else (),
        roles,
        where=where,
        mended=frozenset(lag_key(*pair) for pair in used - needed),
        deciding=frozenset(lag_key(*pair) for pair in set(read) - used),
    )


def _distinct(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


def check_columns(table: Table, selection: Selection) -> None:
    for name in selection.request.names:
        if name not in VECTOR_NAMES and not table.has(name):
            raise unknown_name("column", name, table.names)


def read(
    table: Table,
    selection: Selection,
    calendar: Calendar | None = None,
    ordered: bool = False,
    conform: Callable[[Chunk], Chunk] | None = None,
) -> tuple[Source, Timeline | None]:
    """The selected columns; in order of time if asked, or if there are lags.

    New rows come with the fit's `calendar`, and a function to `conform` them to its columns.
    """
    check_columns(table, selection)
    source = table.read(selection.request)
    source = source if conform is None else conformed(source, conform)
    return arrange(source, selection, calendar, ordered)


def arrange(
    source: Source, selection: Selection, calendar: Calendar | None = None, ordered: bool = False
) -> tuple[Source, Timeline | None]:
    """The source in order of time if asked, or if there are lags."""
    if not selection.lags and not ordered:
        return source, None
    source = source.numbered()
    timeline = survey(source, selection.roles, calendar)
    return in_order(source, timeline, selection.lags, fitting=calendar is None)


def learn_sample(
    formula: Formula,
    source: Source,
    selection: Selection,
    timeline: Timeline | None,
    matrix_names: tuple[str, ...] | None = None,
    densely: bool = False,
    readings: tuple[Reading, ...] = (),
) -> Sample:
    """`densely` makes blocks of a sparse matrix dense, so that its columns can be shifted."""
    head, state = source.head(), learn_state(formula, source, selection)
    matrix: Any = head.values.get(MATRIX)
    sparse = hasattr(matrix, "nnz") and (
        matrix.nnz < DENSE_SHARE * matrix.shape[0] * matrix.shape[1]
        or matrix.shape[1] > limits.COLUMNS
    )
    if state:
        small = isinstance(source, MemorySource) and head.size <= SMALL_ROWS
        design = Design(formula, state, None, SMALL_LEVELS if small else DENSE_LEVELS, matrix_names)
    else:
        design = _plain_design(formula, matrix_names, sparse and not densely)
    shift, alike = _middle(design, source, selection)
    blocks = Blocks(design.shifted(shift), selection)
    names, notes = design.layout.names, tuple(_time_notes(design, head))
    return Sample(
        source, blocks, names, shift, rounding(design, head), timeline, None, notes, alike, readings
    )


@lru_cache(maxsize=32)
def _plain_design(formula: Formula, names: tuple[str, ...] | None, sparse: bool) -> Design:
    """A design with nothing to learn is laid out once, however many fits use it."""
    return Design(formula, {}, None, 0, names, sparse)


def _time_notes(design: Design, head: Chunk) -> Iterable[str]:
    for run in design.layout.runs:
        if run.source is not None:
            values: Any = head.values[run.source]
            if values.dtype.kind in "mM":
                unit = "days since 1970" if values.dtype.kind == "M" else "seconds"
                yield f"`{run.source}` holds times, which enter the model as {unit}."


def _middle(design: Design, source: Source, selection: Selection) -> tuple[Vector, tuple[int, ...]]:
    """A round number near each column's median, and the regressors that look constant.

    Both come from some early rows. Rounding keeps integers whole, and cells out of saved models.
    """
    shift = np.zeros(design.width)
    head, rows = source.head(), partial(_first_rows, design, selection)
    found = rows(head.slice(0, SHIFT_ROWS)) or rows(head) or source.reduce(rows)
    if not found:
        return shift, ()
    at, ranked = found[0]
    count, quarter = ranked.shape[1], ranked.shape[1] // 4
    ranked.sort()
    lower, middle, upper = (ranked[:, j].tolist() for j in (quarter, count // 2, -1 - quarter))
    spread = list(map(sub, upper, lower))
    shift[at], shift[0] = list(map(_round, middle, spread)), 0
    if min(spread[1:]) > 1 / limits.MAGNITUDE:
        return shift, ()
    largest = np.maximum(ranked[:, -1], -ranked[:, 0])
    tiny = (largest > 0) & (largest < 1 / limits.MAGNITUDE**2)  # its square would vanish
    if tiny.any():
        raise magnitude_error(design.layout.names[at[tiny.argmax()]])
    alike = (ranked[:, 0] == ranked[:, -1]) & (largest > 0)
    return shift, tuple(at[1:-1][alike[1:-1]].tolist())


def _round(middle: float, spread: float) -> float:
    """Towards zero, to a multiple of a power of two that is about an eighth of the spread."""
    step = ldexp(1, frexp(spread)[1] - 3)
    return middle - fmod(middle, step) if spread and step else middle


def _first_rows(design: Design, selection: Selection, chunk: Chunk) -> list[tuple[Indices, Matrix]]:
    """The dense columns' places, and their values in the first rows that are used, if any are."""
    for at in range(0, chunk.size, design.block_rows):
        block = design.block(chunk.slice(at, at + design.block_rows), selection)[0]
        if block.size:
            return [(dense_columns(block), block.dense.T[:, :SHIFT_ROWS].copy())]
    return []


def dense_columns(block: Block) -> Indices:
    return np.arange(block.width) if block.at is None else block.at


def rounding(design: Design, head: Chunk) -> Vector:
    result = np.full(design.width, ROUNDING_64)
    for run in design.layout.runs:
        values = None if run.source is None else head.values[run.source]
        if getattr(values, "dtype", None) == np.float32:
            result[run.first : run.columns.stop] = ROUNDING_32
    return result
