"""Some rows of the design, and the few products that every statistic is made from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.parts import Compressed, Indicators, Part, multiply
from olskit.linalg import extended
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.extended import Extended, extend, two_product
from olskit.linalg.loops import add_rows
from olskit.linalg.products import (
    LINE,
    cross,
    empty_columns,
    gram,
    row_dots,
    scale_rows,
    squares_and_last,
    take_rows,
    times,
)
from olskit.linalg.shifted import Shifted

DENSE_CELLS = 1 << 20  # of a piece that is made dense: 8 MB
# Double-double keeps a dozen temporaries alive, and longer pieces leave fewer bits to a slice.
EXTENDED_CELLS = 3 << 16


@dataclass(frozen=True, slots=True)
class Block:
    """Z = [1, X − shift, y − shift] for the rows of a chunk that are used."""

    cells: Matrix | Shifted  # of the dense columns
    chunk: Chunk
    kept: Indices | None = None  # which rows of the chunk, if not all
    precision: Vector | None = None
    freq: Vector | None = None
    parts: tuple[Part, ...] = ()
    at: Indices | None = None  # where the dense columns belong, if there are parts
    low: Matrix | None = None  # what rounding took from `dense`, if that was asked for

    @property
    def dense(self) -> Matrix:
        """Rows × columns, each column contiguous. The products below are quicker without it."""
        return self.cells.written() if isinstance(self.cells, Shifted) else self.cells

    @property
    def size(self) -> int:
        return self.cells.shape[0]

    @property
    def count(self) -> float:
        """Rows, with repeats."""
        return self.size if self.freq is None else float(self.freq.sum())

    @property
    def width(self) -> int:
        return int(self.cells.shape[1] if self.at is None else self.at[-1] + 1)

    @property
    def weight(self) -> Vector | None:
        """Each row's weight in a sum: precision times frequency."""
        return multiply(self.precision, self.freq)

    def of(self, values: Vector) -> Vector:
        """Our rows of something that has a value for each row of the chunk."""
        return values if self.kept is None else values[self.kept]

    def positions(self) -> Indices:
        """Where our rows are in the user's data, from 0."""
        return self.of(self.chunk.row_positions())

    def holding(self, dense: Matrix) -> "Block":
        """The same rows with other columns."""
        return Block(dense, self.chunk, self.kept, self.precision, self.freq)

    def __getitem__(self, rows: slice | Indices) -> "Block":
        def cut(values: Any) -> Any:
            return None if values is None else values[rows]

        if self.kept is None and isinstance(rows, slice):
            kept = np.arange(*rows.indices(self.size))
        else:
            kept = (
                self.of(np.arange(self.chunk.size))[rows] if self.kept is None else self.kept[rows]
            )
        parts = tuple(part[rows] for part in self.parts)
        precision, freq, low = cut(self.precision), cut(self.freq), cut(self.low)
        dense = self.dense[rows] if isinstance(rows, slice) else take_rows(self.dense, rows)
        return Block(dense, self.chunk, kept, precision, freq, parts, self.at, low)

    def pieces(self, cells: int = DENSE_CELLS, width: int | None = None) -> Iterator["Block"]:
        """Runs of rows that are small enough to make dense."""
        width = width or self.width
        step = max(cells // width, min(width, 1024), 256) // LINE * LINE
        if self.size <= step:
            yield self
        else:
            yield from (self[at : at + step] for at in range(0, self.size, step))

    def densified(self) -> "Block":
        if self.at is None:
            return self
        columns, low = np.zeros((self.width, self.size)), None
        columns[self.at] = self.dense.T
        for part in self.parts:
            rows, at, values = part.entries()
            columns[at, rows] = values
        if self.low is not None:
            low = np.zeros(columns.shape).T
            low[:, self.at] = self.low
        return replace(self, cells=columns.T, parts=(), at=None, low=low)

    def times(self, matrix: Matrix) -> Matrix:
        """Z @ matrix."""
        if self.at is None and isinstance(self.cells, Shifted):
            return self.cells.times(matrix)
        result = times(self.dense, matrix if self.at is None else matrix[self.at])
        for part in self.parts:
            result += part.times(matrix[part.columns])
        return result

    def squares_and_last(self, matrix: Matrix) -> Sequence[Vector]:
        """Of Z @ matrix: the sum of squares of all columns but the last, and the last."""
        if self.at is None and isinstance(self.cells, Shifted):
            return self.cells.squares_and_last(matrix)
        return squares_and_last(self.densified().dense, matrix)

    def exact_times(self, matrix: Extended) -> Matrix:
        """Z @ matrix, right to the last digit even where ten digits cancel."""
        result = empty_columns(self.size, matrix.hi.shape[1]).T
        done = 0
        for piece in self.pieces(EXTENDED_CELLS):
            piece = piece.densified()
            # Slices are cut from each row's largest entry, so columns must be of one size.
            size = extended.power_of_two(np.abs(piece.dense).max(axis=0, initial=0))
            rows = piece.dense / size
            left = rows if piece.low is None else Extended(rows, piece.low / size)
            product = extended.rounded_times(left, matrix.scaled(size[:, None]))
            result[:, done : done + piece.size] = product.T
            done += piece.size
        return result.T

    def gram(self, weight: Vector | None) -> Matrix:
        """Zᵀ diag(weight) Z."""
        if self.at is None:
            root, cells = None if weight is None else np.sqrt(weight), self.cells
            return cells.gram(root) if isinstance(cells, Shifted) else gram(cells, root)
        dense = self.dense
        weighted = dense if weight is None else scale_rows(dense, weight)
        result = np.zeros((self.width, self.width))
        _place(result, self.at, self.at, cross(weighted, dense))
        parts: Any = self.parts
        for i, part in enumerate(parts):
            _place(result, part.columns, self.at, part.cross_dense(weighted))
            if diagonal := isinstance(part, Indicators):
                result[part.columns, part.columns] = part.squares(weight)
            for other in parts[i + diagonal :]:
                _place(result, part.columns, other.columns, part.cross(other, weight))
        return result

    def grams_by(self, codes: Indices) -> dict[int, Matrix]:
        """ZᵀWZ for the rows of each code, of which there are few."""
        ranks = codes - codes.min()
        order = np.argsort(ranks.astype(np.min_scalar_type(ranks.max())), kind="stable")
        edges = np.append(0, np.unique(np.cumsum(np.bincount(ranks))))
        shuffled = self[order]
        runs = ((int(codes[order[a]]), shuffled[a:b]) for a, b in pairwise(edges))
        return {code: rows.gram(rows.weight) for code, rows in runs}

    def is_whole(self) -> bool:
        """Whether it holds only whole numbers, whose products float64 can add up exactly."""
        first = self.cells.first_row() if isinstance(self.cells, Shifted) else self.cells[0]
        if self.precision is not None or any(v % 1 for v in first[-3:].tolist()):
            return False
        values = [self.dense, *(part.values for part in self.parts if part.values is not None)]
        return all((np.rint(v) == v).all() for v in values)

    def exact_gram(self, slices: int) -> Extended:
        """ZᵀWZ in double-double."""
        as_dense = any(isinstance(part, Compressed) for part in self.parts)
        width = self.width if as_dense else self.dense.shape[1]
        cells = max(EXTENDED_CELLS, self.width**2 // 4)
        total = extend(np.zeros((self.width, self.width)))
        for piece in self.pieces(cells, width):
            total = total + (piece.densified() if as_dense else piece)._exact_gram(slices)
        return total

    def _exact_gram(self, slices: int) -> Extended:
        weight = self.weight
        root = None if weight is None else np.sqrt(weight)
        rows = extend(self.dense) if self.low is None else Extended(self.dense, self.low)
        if root is not None:
            rows = rows * root[:, None]
        inner = extended.gram(rows, slices, cross)
        if self.at is None:
            return inner
        result = extend(np.empty((self.width, self.width)))
        _place(result, self.at, self.at, inner)
        parts: Any = self.parts
        entries = [_entries(part.values, root) for part in parts]
        for i, (part, entry) in enumerate(zip(parts, entries, strict=True)):
            products = rows if entry is None else rows * entry[:, None]
            _place(result, part.columns, self.at, extended.sums(products, part.sums, slices))
            for other, factor in zip(parts[i:], entries[i:], strict=True):
                pair = (entry or factor) if entry is None or factor is None else entry * factor
                if pair is None:
                    cells = extend(part.pair_sums(other, None))
                else:
                    cells = extended.sums(pair, partial(part.pair_sums, other), slices)
                _place(result, part.columns, other.columns, cells)
        return result

    def sums(self, factor: Vector, power: int = 1) -> Vector:
        """Σᵢ factorᵢ·zᵢⱼ^power for each column j."""
        sums = np.zeros(self.width)
        dense = self.dense if power == 1 else self.dense**power
        sums[slice(None) if self.at is None else self.at] = factor @ dense
        for part in self.parts:
            sums[part.columns] += part.raised(power).cross_dense(factor[:, None])[:, 0]
        return sums

    def add_group_sums(self, totals: Matrix, codes: Indices, scale: Vector) -> None:
        """totals[codes[i]] += scale[i]·zᵢ, in place."""
        if self.at is None:
            add_rows(totals, codes, self.dense, scale)
            return
        scaled = self.dense * scale[:, None]
        flat, starts = totals.reshape(-1), codes * totals.shape[1]
        for column, values in zip(self.at, scaled.T, strict=True):
            np.add.at(flat[column:], starts, values)
        for part in self.parts:
            rows, columns, values = part.scaled(scale).entries()
            np.add.at(flat, starts[rows] + columns, values)

    def quadratic(self, matrix: Matrix) -> Vector:
        """The diagonal of Z · matrix · Zᵀ, for a symmetric matrix."""
        if self.at is None:
            return row_dots(times(self.dense, matrix), self.dense)
        mixed = times(self.dense, matrix[np.ix_(self.at, self.at)])
        result = np.zeros(self.size)
        parts: Any = self.parts
        for i, part in enumerate(parts):
            mixed += part.times(2 * matrix[np.ix_(part.columns, self.at)])
            result += part.bilinear(matrix, part)
            for other in parts[i + 1 :]:
                result += 2 * part.bilinear(matrix, other)
        return result + row_dots(mixed, self.dense)


def _entries(values: Vector | None, root: Vector | None) -> Extended | None:
    if values is not None and root is not None:
        return two_product(values, root)
    alone = multiply(values, root)
    return None if alone is None else extend(alone)


def _place(matrix: Any, rows: Indices, columns: Indices, values: Any) -> None:
    matrix[rows[:, None], columns] = values
    if rows is not columns:
        matrix[columns[:, None], rows] = values.T
