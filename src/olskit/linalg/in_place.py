"""Compiled loops that read columns where they lie, a tile of rows at a time.

A tile stays in the nearest cache while BLAS multiplies it, so the shifted rows never go to memory.
This file imports numba, and so is itself imported only once `compiled.wanted()`.
"""

from typing import Any, TypeAlias

import numpy as np
from numba import types
from numba.extending import intrinsic

from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.compiled import jit
from olskit.linalg.products import LINE, RUN

#: For each column: its address, the step from one value to the next, the bytes in a value, and the
#: bytes in a row of the array that it leads (or 0). Then the shifts; the rows to read, or none for
#: all; and how many rows to take from each column before turning to the next.
Columns: TypeAlias = tuple[Matrix, Vector, Indices, int]


def _pointer_to(kind: Any) -> Any:
    pointer = types.CPointer(kind)

    def typed(_: Any, address: Any) -> Any:
        def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(pointer))

        return pointer(address), cast

    return intrinsic(typed)


_doubles, _singles = _pointer_to(types.float64), _pointer_to(types.float32)


@intrinsic  # type: ignore[untyped-decorator]
def _touch(_: Any, address: Any) -> Any:
    """Load a byte, in a way that the compiler may not leave out."""

    def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(types.CPointer(types.uint8))
        builder.load_atomic(builder.inttoptr(arguments[0], pointer), "monotonic", 1)
        return context.get_dummy_value()

    return types.void(address), load


@jit()
def write(columns: Columns, first: int, count: int, out: Matrix) -> None:
    """out[j, i] = column j's row `first` + i, less its shift. Unsigned indices need no test."""
    places, shift, kept, pace = columns
    start = np.uint64(first)
    for at in range(0, count, pace):
        begin, end = np.uint64(at), np.uint64(min(at + pace, count))
        lowest, highest = first + at, first + min(at + pace, count) - 1
        if len(kept):
            lowest, highest = kept[lowest], kept[highest]
        for j in range(len(shift)):  # lines arrive twice as fast if asked for with nothing between
            for offset in range(lowest * places[j, 3], highest * places[j, 3], 8 * LINE):
                _touch(places[j, 0] + offset)
        for j in range(len(shift)):
            address, step, middle = places[j, 0], places[j, 1], shift[j]
            doubles, singles = _doubles(address), _singles(address)
            if places[j, 2] == 4:
                for i in range(begin, end):
                    row = kept[start + i] if len(kept) else np.int64(start + i)
                    out[j, i] = singles[row * step] - middle
            elif not step:
                for i in range(begin, end):
                    out[j, i] = doubles[0] - middle
            elif len(kept):
                for i in range(begin, end):
                    out[j, i] = doubles[kept[start + i] * step] - middle
            elif step == 1:
                for i in range(begin, end):
                    out[j, i] = doubles[start + i] - middle
            else:
                for i in range(begin, end):
                    out[j, i] = doubles[np.int64(start + i) * step] - middle


@jit()
def _tile(width: int) -> Matrix:
    cells = np.empty(width * RUN + LINE)
    start = LINE - np.int64(cells.ctypes.data) // 8 % LINE
    return cells[start : start + width * RUN].reshape(width, RUN)


@jit()
def add_strips(columns: Columns, count: int, root: Vector, strips: Matrix, total: Matrix) -> None:
    """As `products.gram`, for `count` whole runs. Rows are scaled by `root`, unless it is empty."""
    width = len(total)
    tile, cells = _tile(width), np.empty(width * width)
    for first in range(0, count * RUN, RUN):
        write(columns, first, RUN, tile)
        if len(root):
            for j in range(width):
                for i in range(RUN):
                    tile[j, i] *= root[np.uint64(first + i)]
        for strip in range(len(strips) - 1):
            top, bottom = strips[strip, 0], strips[strip, 1]
            product = cells[: (bottom - top) * (width - top)].reshape(bottom - top, width - top)
            np.dot(tile[top:bottom], tile[top:].T, product)
            for j in range(top, bottom):
                for k in range(width - top):
                    total[j, np.uint64(top + k)] += product[j - top, k]
        total[-1, -1] += np.dot(tile[-1], tile[-1])


@jit()
def multiply(
    columns: Columns, count: int, panels: Matrix, factors: Vector, squares: bool, out: Matrix
) -> None:
    """As `products.times`, for `count` whole runs. `factors` holds the panels one after another.

    With `squares`, `out` gets the sum of squares of all the products but the last, then the last.
    """
    width = panels[-1, 1]
    tile, products = _tile(len(columns[1])), _tile(width)
    for first in range(0, count * RUN, RUN):
        write(columns, first, RUN, tile)
        done = 0
        for panel in range(len(panels)):
            left, right, depth = panels[panel, 0], panels[panel, 1], panels[panel, 2]
            factor = factors[done : done + (right - left) * depth]
            done += len(factor)
            if right - left == 1:
                np.dot(factor, tile[:depth], products[left])
            else:
                np.dot(factor.reshape(right - left, depth), tile[:depth], products[left:right])
        if squares:
            for i in range(RUN):
                products[0, i] *= products[0, i]
            for j in range(1, width - 1):
                for i in range(RUN):
                    products[0, i] += products[j, i] * products[j, i]
        for j in range(len(out)):
            source = width - 1 if squares and j else j
            for i in range(RUN):
                out[j, np.uint64(first + i)] = products[source, i]
