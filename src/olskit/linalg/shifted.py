"""Columns less their shifts, which are written out only if a product cannot read them in place.

Each product in place makes the same BLAS calls as `products.py` would on the written matrix, and
so gives the same bits. That is tried once for each shape, since numba may call another BLAS.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from olskit.linalg import compiled, products
from olskit.linalg.arrays import Indices, Matrix, Sparse, Vector
from olskit.linalg.products import LINE, RUN, SHORT, WIDE, empty_columns

# Of the time that NumPy takes to write the columns, the share that compiled loops would save.
SAVING = 0.7
# A matrix stored by rows is read about this many bytes at a time, which a core's own cache holds.
PACE_BYTES = 1 << 18
_READABLE = (np.dtype(np.float64), np.dtype(np.float32))
_NO_ROWS, _NO_ROOT = np.zeros(0, np.intp), np.zeros(0)


class Shifted:
    """[pieces] − shift, for the rows `kept`. A piece is a vector, a matrix or a CSR matrix."""

    __slots__ = ("_columns", "_written", "kept", "pieces", "shift", "size")

    def __init__(self, pieces: Sequence[Any], shift: Vector, size: int) -> None:
        self.pieces, self.shift, self.size = pieces, shift, size
        self.kept: Indices | None = None
        self._written: Matrix | None = None
        self._columns = _locate(pieces, size) if size >= SHORT and compiled.wanted() else None
        assert self._columns is None or len(self._columns[0]) == len(shift)  # no loop checks bounds

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds values, since the addresses are those of arrays that it does not own."""
        return Shifted, ([self.written()], np.zeros(len(self.shift)), self.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.size if self.kept is None else len(self.kept), len(self.shift)

    def keep(self, rows: Indices) -> None:
        self.kept = rows
        if self._written is not None:
            self._written = products.take_rows(self._written, rows)

    def written(self) -> Matrix:
        """Rows × columns, each column contiguous. All products then use it: it may be changed."""
        if self._written is None and self._columns is not None:
            self._written = self._rows(0, self.shape[0])
        elif self._written is None:
            if self.size < SHORT:
                whole = _subtract(self.pieces, self.shift, self.size)
            else:
                whole = compiled.standing_in(SAVING, _subtract, self.pieces, self.shift, self.size)
            self._written = whole if self.kept is None else products.take_rows(whole, self.kept)
        return self._written

    def first_row(self) -> Vector:
        return (self._rows(0, 1) if self._in_place else self.written())[0]  # type: ignore[no-any-return]

    def gram(self, root: Vector | None) -> Matrix:
        """Zᵀ diag(root²) Z."""
        width = len(self.shift)
        if self._in_place and products.by_strips(width) and _gram_agrees(width):
            return self._gram(root)
        return products.gram(self.written(), root)

    def times(self, matrix: Matrix) -> Matrix:
        """Z @ matrix, for a matrix or a vector."""
        factor = matrix[:, None] if matrix.ndim == 1 else matrix
        if not self._multiplies_in_place(factor, squares=False):
            return products.times(self.written(), matrix)
        result = self._multiply(factor, squares=False)
        return result[0] if matrix.ndim == 1 else result.T

    def squares_and_last(self, matrix: Matrix) -> Sequence[Vector]:
        """As `products.squares_and_last`."""
        if self._multiplies_in_place(matrix, squares=True):
            return list(self._multiply(matrix, squares=True))
        return products.squares_and_last(self.written(), matrix)

    @property
    def _in_place(self) -> bool:
        rows, width = self.shape
        unwritten = self._written is None and self._columns is not None
        return unwritten and rows >= SHORT and 2 < width <= WIDE

    def _multiplies_in_place(self, matrix: Matrix, squares: bool) -> bool:
        if not self._in_place or not squares < matrix.shape[1] <= WIDE:
            return False
        return _product_agrees(len(matrix), products.panels(matrix), squares)

    def _located(self) -> Any:
        assert self._columns is not None
        places, pace = self._columns
        return places, self.shift, _NO_ROWS if self.kept is None else self.kept, pace

    def _rows(self, first: int, count: int) -> Matrix:
        from olskit.linalg import in_place

        padded = empty_columns(count if count < SHORT else count + -count % LINE, len(self.shift))
        in_place.write(self._located(), first, count, padded.T)
        return padded[:count]

    def _gram(self, root: Vector | None) -> Matrix:
        from olskit.linalg import in_place

        size, width = self.shape
        count, over = divmod(size, RUN)
        upper, strips = np.zeros((width, width)), np.array(products.strips(width))
        in_place.add_strips(
            self._located(), count, _NO_ROOT if root is None else root, strips, upper
        )
        rest = self._rows(size - over, over)
        if root is not None:
            rest *= root[size - over :, None]
        return products.completed(upper, rest)

    def _multiply(self, matrix: Matrix, squares: bool) -> Matrix:
        """Column × row."""
        from olskit.linalg import in_place

        size, panels = self.shape[0], products.panels(matrix)
        count, over = divmod(size, RUN)
        out = empty_columns(size + -size % LINE, 2 if squares else matrix.shape[1]).T
        rest = self._rows(size - over, over)
        if squares:
            out[:, size - over : size] = products.squares_and_last(rest, matrix)
        else:
            out[:, size - over : size] = products.times(rest, matrix).T
        factors = np.concatenate([matrix[:depth, a:b].T.ravel() for a, b, depth in panels])
        in_place.multiply(self._located(), count, np.array(panels), factors, squares, out)
        return out[:, :size]


def _locate(pieces: Sequence[Any], size: int) -> tuple[Matrix, int] | None:
    """Where each column lies, and the pace to read at. None if the loops cannot read one."""
    places, pace = [], RUN
    for piece in pieces:
        readable = isinstance(piece, np.ndarray) and piece.dtype in _READABLE
        if not readable or not piece.flags.aligned or len(piece) != size:
            return None
        address, stride, item = piece.ctypes.data, piece.strides[0], piece.itemsize
        step, fetched = stride // item, stride * (stride == item)
        if piece.ndim == 1:
            places.append((address, step, item, fetched))
            continue
        leading = stride if piece.flags.c_contiguous else fetched
        starts = (address + j * piece.strides[1] for j in range(piece.shape[1]))
        places += [(at, step, item, fetched if j else leading) for j, at in enumerate(starts)]
        pace = min(pace, max(PACE_BYTES // max(stride, 1) // LINE, 1) * LINE)
    return np.array(places), pace


def _subtract(pieces: Sequence[Any], shift: Vector, size: int) -> Matrix:
    columns, at = empty_columns(size, len(shift)).T, 0
    with np.errstate(all="ignore"):
        for piece in pieces:
            if piece.ndim == 1:
                np.subtract(piece, shift[at, ...], columns[at], dtype=np.float64)
                at += 1
            else:
                here = slice(at, at := at + piece.shape[1])
                _subtract_matrix(piece, shift[here], columns[here])
    return columns.T


def _subtract_matrix(matrix: Matrix | Sparse, shift: Vector, out: Matrix) -> None:
    """out[j] = matrix[:, j] − shift[j], in float64."""
    if not isinstance(matrix, np.ndarray):
        out[:] = 0.0 - shift[:, None]
        # Each entry's row, by a running sum, which is quicker than `repeat` for short rows.
        rows = np.bincount(matrix.indptr[1:], minlength=1)[:-1].cumsum()
        columns = matrix.indices.astype(np.intp)
        out[columns, rows] = matrix.data - shift[columns] if shift.any() else matrix.data
        return
    whole = len(matrix) // SHORT * SHORT if matrix.strides[0] > matrix.strides[1] else 0
    if len(matrix) >= SHORT:
        np.setbufsize(SHORT)  # or NumPy copies short columns to and fro; `errstate` restores it
    if whole:  # rows are turned into columns a run at a time, while the run is in cache
        source, target = products.runs(matrix, SHORT), products.runs(out.T, SHORT)
        np.subtract(source, shift[:, None], out=target, dtype=np.float64, order="C")
    np.subtract(matrix[whole:].T, shift[:, None], out=out[:, whole:], dtype=np.float64)


def _trial(width: int) -> tuple[Shifted, Matrix]:
    rows = np.random.default_rng(0).standard_normal((17 * RUN + 37, width))
    return Shifted([rows], rows[0], len(rows)), _subtract([rows], rows[0], len(rows))


@lru_cache
def _gram_agrees(width: int) -> bool:
    shifted, written = _trial(width)
    root = written[:, 0].copy()
    return np.array_equal(shifted._gram(root), products.gram(written, root))


@lru_cache
def _product_agrees(width: int, panels: tuple[tuple[int, int, int], ...], squares: bool) -> bool:
    shifted, written = _trial(width)
    matrix = np.random.default_rng(1).standard_normal((width, panels[-1][1]))
    for left, right, depth in panels:
        matrix[depth:, left:right] = 0
    if squares:
        expected = np.array(products.squares_and_last(written, matrix))
    else:
        expected = products.times(written, matrix).T
    return np.array_equal(shifted._multiply(matrix, squares), expected)
