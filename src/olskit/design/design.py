"""A formula with what it learned from the data. It turns a chunk into a block."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MATRIX
from olskit.design.block import Block
from olskit.design.evaluate import (
    State,
    as_numbers,
    evaluate,
    evaluate_columns,
    evaluate_labels,
    floats_of,
    is_raw_power,
    power_errors,
)
from olskit.design.layout import Layout, Run, lay_out
from olskit.design.learned.levels import Levels, label_text
from olskit.design.parts import Compressed, Indicators, Part, multiply
from olskit.design.selection import Selection, UsedRows, not_finite_error
from olskit.errors import OlskitError
from olskit.formula.arguments import mends, options
from olskit.formula.syntax import Node, quote
from olskit.formula.terms import Formula
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.extended import subtract_exactly
from olskit.linalg.shifted import Shifted

# 8 MB. Smaller blocks would stay nearer the cache, but threads lose more than that gains when they
# hand the interpreter to and fro between short calls.
BLOCK_CELLS = 1 << 20
MOST_BLOCK_ROWS = 1 << 17
FEWEST_BLOCK_ROWS = 1 << 12
LARGEST_BLOCK_CELLS = 1 << 23
SQUARABLE = 1e150
_FLOAT = np.dtype(np.float64)
_ONES = np.broadcast_to(1.0, 1 << 40)


@dataclass(frozen=True, eq=False)
class Design:
    formula: Formula
    state: State
    #: Subtracted from each column of a block. Any value near the column's middle serves.
    shift: Vector | None = None
    #: Factors with up to this many columns are stored densely.
    dense_levels: int = 0
    matrix_names: tuple[str, ...] | None = None  # for the array X of an `(X, y)` call
    sparse_matrix: bool = False
    #: A column of that X which holds one number, and so is the intercept.
    constant_column: int | None = None
    #: What that column holds once it is shifted: zero, but for a sparse X, which has no shift.
    constant_left: float = 0.0
    layout: Layout = field(default=None, repr=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.layout is None:
            object.__setattr__(self, "layout", lay_out(self.formula, self.state, self.matrix_names))

    def shifted(self, shift: Vector) -> "Design":
        """As `replace`, but keeping what was worked out from the layout."""
        design = object.__new__(Design)
        vars(design).update(vars(self), shift=shift, block_rows=self.block_rows)
        return design

    @property
    def width(self) -> int:
        return len(self.layout.names)

    @property
    def response_name(self) -> str:
        """That of an `(X, y)` call is `y`, unless X has a column so named."""
        *regressors, name = self.layout.names
        return "response" if name in regressors else name

    @property
    def formula_text(self) -> str:
        """As it was typed, or as it would be for the columns of an `(X, y)` call."""
        formula = self.formula
        if not formula.from_arrays:
            return formula.text
        own = formula.intercept and self.constant_column is None
        terms = ["0"] * (not own) + [quote(name) for name in self.matrix_names or formula.dot]
        return f"{self.response_name} ~ {' + '.join(terms) or 1}"

    @property
    def constant_value(self) -> float:
        assert self.shift is not None and self.constant_column is not None
        return float(self.shift[self.constant_column]) + self.constant_left

    @cached_property
    def factors(self) -> tuple[Node, ...]:
        variables = self.formula.variables
        return tuple(v for v in variables if isinstance(self.state.get(v.text), Levels))

    def levels(self, variable: Node) -> Levels:
        levels = self.state[variable.text]
        assert isinstance(levels, Levels)
        return levels

    def response(self, chunk: Chunk) -> Vector:
        """y as the formula writes it. A block's last column is this less the offset and shift."""
        if isinstance(levels := self.state.get(self.formula.response.text), Levels):
            codes = levels.codes(evaluate_labels(self.formula.response, chunk, self.state))
            return np.where(codes < 0, np.nan, codes)
        if self.formula.response.kind == "name":
            return floats_of(self.formula.response.value, chunk)
        with np.errstate(all="ignore"):
            return evaluate(self.formula.response, chunk, self.state)  # type: ignore[no-any-return]

    def offset(self, chunk: Chunk) -> Vector:
        with np.errstate(all="ignore"):
            terms = (evaluate(term, chunk, self.state) for term in self.formula.offsets)
            return sum(terms, np.zeros(chunk.size))

    def _is_dense(self, run: Run) -> bool:
        if run.source is not None:
            return not self.sparse_matrix
        return not run.indicators or _cells(run) <= self.dense_levels

    @cached_property
    def _storage(self) -> tuple[list[tuple[Run, int]], Indices | None, frozenset[str]]:
        """Each run's place among the dense columns (or 0), those columns, and the plain ones."""
        places, at = [], [0]
        for run in self.layout.runs:
            dense = self._is_dense(run)
            places.append((run, len(at) if dense else 0))
            if dense:
                at += run.columns
        at.append(self.width - 1)
        plain = {run.source for run, place in places if place and run.source is not None}
        if self.formula.response.kind == "name":
            plain.add(self.formula.response.value)
        return places, None if len(at) == self.width else np.array(at), frozenset(plain)

    @cached_property
    def block_rows(self) -> int:
        at = self._storage[1]
        # Demeaning makes a factor's columns dense.
        return self._rows_for(self.width if at is None or self.formula.absorbed else len(at))

    def for_dense_steps(self) -> "Design":
        """The same design, in blocks so short that a step may make them dense."""
        design = object.__new__(Design)
        vars(design).update(vars(self), block_rows=self._rows_for(self.width))
        return design

    def _rows_for(self, dense: int) -> int:
        rows = min(max(BLOCK_CELLS // dense, FEWEST_BLOCK_ROWS), MOST_BLOCK_ROWS)
        # Each block costs a whole cross-product matrix, however sparse its rows.
        return min(max(rows, self.width**2 // dense), max(LARGEST_BLOCK_CELLS // dense, 64))

    def block(
        self,
        chunk: Chunk,
        selection: Selection,
        *,
        exact: bool = False,
        unseen: str | None = None,
        trusting: bool = False,
        gapped: Collection[str] = (),
        rows: UsedRows | None = None,
    ) -> tuple[Block, dict[str, int]]:
        """The block, and the rows dropped. `exact` keeps what rounding would take.

        New rows pass `unseen`: their response is taken as zero, and "nan" drops unseen levels.
        `trusting` may leave NaN or infinity in the block, for a caller that would notice. Of the
        plain columns, it looks for missing values only in those that are `gapped`.
        `rows` are those to use, if another block of this chunk has settled that.
        """
        places, at, plain = self._storage
        shift = np.zeros(self.width) if self.shift is None else self.shift
        shift = shift if at is None else shift[at]
        codes: dict[Node, Indices] = {}
        with np.errstate(all="ignore"):
            now = np.zeros(len(shift)) if exact else shift.copy()
            low = np.zeros((len(shift), chunk.size)) if exact else None
            pieces, parts = self._regressors(places, chunk, low, codes)
            response = np.zeros(chunk.size) if unseen is not None else self.response(chunk)
            if self.formula.offsets:
                response, now[-1] = response - now[-1] - self.offset(chunk), 0
            cells = Shifted([_ONES[: chunk.size], *pieces, response], now, chunk.size)
            # A level that is not known may be one whose rows all lack a number, so look for that.
            finite = trusting and all(found.min(initial=0) >= 0 for found in codes.values())
            complete = plain.difference(gapped) if finite and gapped else plain
            settled, rows = rows, rows or selection.rows(chunk, complete)
            finite = finite or _all_finite(cells.written(), parts)
            if not finite:
                rows = settled or selection.rows(chunk)
            if codes:
                rows = self._known_levels(codes, chunk, rows, unseen)
            if rows.kept is not None:
                cells.keep(rows.kept)
                parts = [part[rows.kept] for part in parts]
                low = None if low is None else low.take(rows.kept, axis=1)
                finite = finite or _all_finite(cells.written(), parts)
            if low is not None and finite:
                subtract_exactly(cells.written().T, low, shift)
                low = low.T
        block = Block(cells, chunk, rows.kept, rows.weight, rows.freq, tuple(parts), at, low)
        if not finite:
            raise self._not_finite(replace(block, low=None))
        return block, rows.dropped

    def _regressors(
        self,
        places: list[tuple[Run, int]],
        chunk: Chunk,
        low: Matrix | None,
        codes: dict[Node, Indices],
    ) -> tuple[list[Matrix], list[Part]]:
        """The dense columns, in pieces that may be the user's own arrays, and the other parts."""
        pieces: list[Matrix] = []
        parts: list[Part] = []
        values: dict[Node, Matrix] = {}
        for run, place in places:
            if run.source is not None:
                column: Any = chunk.values[run.source]
                if not place:
                    from scipy.sparse import csr_array

                    parts.append(Compressed(np.array(run.columns), csr_array(column, dtype=float)))
                elif run.source == MATRIX or getattr(column, "dtype", None) is _FLOAT:
                    pieces.append(column)
                else:
                    pieces.append(as_numbers(run.source, column).astype(_FLOAT, copy=False))
                continue
            for variable in run.variables:
                if variable in run.coding and variable not in codes:
                    labels = evaluate_labels(variable, chunk, self.state)
                    codes[variable] = self.levels(variable).codes(labels)
                elif variable not in run.coding and variable not in values:
                    values[variable] = evaluate_columns(variable, chunk, self.state)
                if variable in run.coding and variable not in run.indicators:
                    contrasts = self.levels(variable).contrasts(run.coding[variable])
                    values[variable] = contrasts.T.take(codes[variable], axis=1)
            if not run.indicators:
                products = values[run.variables[0]]
                if low is not None and len(run.variables) == 1 and is_raw_power(run.variables[0]):
                    low[place : place + len(run.columns)] = power_errors(products)
                for variable in run.variables[1:]:
                    products = (values[variable][:, None] * products).reshape(-1, chunk.size)
                pieces.append(products.T)
            elif place:
                dummies = np.zeros((len(run.columns), chunk.size))
                for part in self._indicators(run, codes, values):
                    rows, at, entries = part.entries()
                    dummies[at - run.first, rows] = entries
                pieces.append(dummies.T)
            else:
                parts += self._indicators(run, codes, values)
        return pieces, parts

    def _indicators(
        self, run: Run, codes: Mapping[Node, Indices], values: Mapping[Node, Matrix]
    ) -> list[Indicators]:
        """One part for each combination of the run's numeric columns."""
        cells: Any = None
        offsets, stride, numeric = np.array([run.first]), 1, []
        total = _cells(run)
        for variable, width in zip(run.variables, run.widths, strict=True):
            if variable in run.indicators:
                # Reference levels and missing rows (the last entry) go past every real cell.
                levels = self.levels(variable)
                lookup = np.full(len(levels) + 1, total)
                lookup[levels.shown(run.coding[variable])] = np.arange(width) * len(offsets)
                mine = lookup.take(codes[variable])
                cells = mine if cells is None else np.minimum(cells + mine, total)
                offsets = (stride * np.arange(width)[:, None] + offsets).ravel()
            else:
                numeric.append([(stride * j, row) for j, row in enumerate(values[variable])])
            stride *= width
        parts = []
        for choice in product(*numeric):
            scale = None
            for _, row in choice:
                scale = multiply(scale, row)
            parts.append(Indicators(offsets + sum(step for step, _ in choice), cells, scale))
        return parts

    def _known_levels(
        self, codes: Mapping[Node, Indices], chunk: Chunk, rows: UsedRows, unseen: str | None
    ) -> UsedRows:
        for variable, found in codes.items():
            if found.min(initial=0) >= 0 or rows.of(found).min(initial=0) >= 0:
                continue
            kept, known = rows.of(np.arange(chunk.size)), rows.of(found) >= 0
            if unseen != "nan":
                row, labels = kept[known.argmin()], evaluate_labels(variable, chunk, self.state)
                level = labels.labels[labels.codes[row]] if labels.codes[row] >= 0 else "nan"
                if labels.codes[row] < 0 and mends(variable):
                    level = options(variable)["missing"]
                raise unseen_error(variable.label, label_text(level), chunk.locate(row), unseen)
            weight = None if rows.weight is None else rows.weight[known]
            rows = UsedRows(kept[known], rows.dropped, weight, None)
        return rows

    def _not_finite(self, block: Block) -> OlskitError:
        for piece in block.pieces():
            dense = piece.densified().dense
            bad = np.argwhere(~(np.abs(dense) < SQUARABLE))
            if len(bad):
                row, column = bad[0]
                names = [*self.layout.names]
                names[-1] = " - ".join([names[-1], *(o.text for o in self.formula.offsets)])
                where = block.chunk.locate(piece.of(np.arange(block.chunk.size))[row])
                return not_finite_error(names[column], dense[row, column], where)
        return OlskitError("A column has a value that is not finite. Fix or drop that row.")


def _cells(run: Run) -> int:
    return prod(w for v, w in zip(run.variables, run.widths, strict=True) if v in run.indicators)


def unseen_error(
    name: str,
    level: str,
    where: str,
    unseen: str | None,
    why: str = "a level that the fit did not see",
) -> OlskitError:
    mend = 'Pass unseen="nan" to leave such rows blank.' if unseen else "Fit all the rows at once."
    mend = "Leave such rows out." if unseen == "refuse" else mend
    return OlskitError(f"`{name}` is {level!r} in {where}, {why}. {mend}")


def _all_finite(dense: Matrix, parts: list[Part]) -> bool:
    sums = dense @ np.ones(dense.shape[1])
    total = np.dot(sums, sums)
    for part in parts:
        if part.values is not None:
            total += part.values @ part.values
    return bool(total < np.inf)
