"""Double-double arithmetic: about 32 digits from pairs of float64, with BLAS doing the products.

Sums and products follow Dekker (1971). Matrix products follow Ozaki, Ogita, Oishi and Rump
(2012): cut the entries into slices so short that float64 multiplies and adds them exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from olskit.linalg import tiles
from olskit.linalg.arrays import Matrix
from olskit.linalg.products import empty_columns, times
from olskit.linalg.threads import parallel_map

EPS = float(np.finfo(np.float64).eps)
#: Slices that together hold all of a float64, and so give products to full double-double.
ALL_SLICES = 3
_SPLITTER = 2.0**27 + 1
RUN_CELLS = 1 << 15  # of a large matrix, that are summed at a time while they stay in the cache


@dataclass(frozen=True, slots=True)
class Extended:
    """The unevaluated sum `hi + lo`, where `hi` is the nearest float64."""

    hi: Matrix
    lo: Matrix

    __array_ufunc__ = None  # NumPy must defer to our operators

    def __getitem__(self, index: Any) -> "Extended":
        return Extended(self.hi[index], self.lo[index])

    def __setitem__(self, index: Any, value: "Extended") -> None:
        self.hi[index], self.lo[index] = value.hi, value.lo

    @property
    def T(self) -> "Extended":
        return Extended(self.hi.T, self.lo.T)

    def __neg__(self) -> "Extended":
        return Extended(-self.hi, -self.lo)

    def __add__(self, other: "Extended | Matrix | float") -> "Extended":
        if isinstance(other, Extended):
            total = two_sum(self.hi, other.hi)
            return two_sum(total.hi, total.lo + (self.lo + other.lo))
        total = two_sum(self.hi, other)
        return two_sum(total.hi, total.lo + self.lo)

    def __sub__(self, other: "Extended | Matrix | float") -> "Extended":
        return self + -other

    def __mul__(self, other: "Extended | Matrix | float") -> "Extended":
        if isinstance(other, Extended):
            product = two_product(self.hi, other.hi)
            rest = product.lo + (self.hi * other.lo + self.lo * other.hi)
        else:
            product = two_product(self.hi, other)
            rest = product.lo + self.lo * other
        hi = product.hi + rest
        return Extended(hi, rest - (hi - product.hi))

    def scaled(self, powers_of_two: Matrix) -> "Extended":
        return Extended(self.hi * powers_of_two, self.lo * powers_of_two)

    def copy(self) -> "Extended":
        return Extended(self.hi.copy(), self.lo.copy())


def extend(values: Extended | Matrix) -> Extended:
    return values if isinstance(values, Extended) else Extended(values, np.zeros(values.shape))


def two_sum(a: Any, b: Any) -> Extended:
    """a + b, exactly."""
    total = a + b
    share = total - a
    return Extended(total, (a - (total - share)) + (b - share))


def subtract_exactly(rows: Matrix, low: Matrix, values: Matrix) -> None:
    """`two_sum` in place: take a value from each row, and add what that rounds away to `low`."""
    total, share, rest = np.empty((3, rows.shape[1]))
    for row, lost, value in zip(rows, low, values, strict=True):
        if value:
            np.subtract(np.subtract(row, value, total), row, share)
            row -= np.subtract(total, share, rest)
            share += value
            row -= share
            lost += row
            row[:] = total


def two_product(a: Any, b: Any) -> Extended:
    """a · b, exactly."""
    product = a * b
    a1, b1 = _SPLITTER * a, _SPLITTER * b
    a1, b1 = a1 - (a1 - a), b1 - (b1 - b)
    a2, b2 = a - a1, b - b1
    return Extended(product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2)


def power_of_two(values: Any) -> Matrix:
    """A power of two just above each value, or 1 for zero. Scaling by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(values)[1])  # type: ignore[no-any-return]


def _cut(
    values: Extended | Matrix, axis: int, bits: int, count: int, loosely: bool = False
) -> tuple[list[Matrix], list[Matrix]]:
    """`count` slices of `bits` bits, aligned along `axis`, and what is left after each.

    `loosely` lets the values move by 2⁻⁹⁰, and leaves the first of several remainders unfit to use.
    """
    rest, low = (values.hi, values.lo) if isinstance(values, Extended) else (values, None)
    largest = np.maximum(
        rest.max(axis, keepdims=True, initial=0), -rest.min(axis, keepdims=True, initial=0)
    )
    anchor = power_of_two(largest) * (1.5 * 2.0 ** (52 - bits))
    slices, rests = [], []
    for turn in range(count):
        piece = np.add(rest, anchor, _room_for(rest))
        piece -= anchor
        rest = np.subtract(rest, piece, rest if loosely and turn == 1 else _room_for(rest))
        if low is not None and (turn == count - 1 or (loosely and turn == 1)):
            rest += low
            low = None
        slices.append(piece)
        rests.append(rest if low is None or loosely else rest + low)
        anchor = anchor * 2.0**-bits
    return slices, rests


def _room_for(values: Matrix) -> Matrix:
    by_column = values.ndim == 2 and values.strides[0] < values.strides[1]
    return empty_columns(*values.shape) if by_column else np.empty(values.shape)


def _product_bits(terms: int) -> int:
    return (53 - max(terms - 1, 1).bit_length()) // 2


def _total(terms: list[Matrix]) -> Extended:
    shape = np.shape(terms[0])
    if len(shape) != 2 or shape[0] * shape[1] <= 16 * RUN_CELLS:
        return _sum_of(terms)
    total, step = Extended(np.empty(shape), np.empty(shape)), -(-RUN_CELLS // shape[1])

    def add(at: int) -> None:
        total[at : at + step] = _sum_of([term[at : at + step] for term in terms])

    parallel_map(add, range(0, shape[0], step))
    return total


def _sum_of(terms: list[Matrix]) -> Extended:
    hi, lo = terms[0], np.zeros(())
    for term in terms[1:]:
        step = two_sum(hi, term)
        hi, lo = step.hi, lo + step.lo
    return two_sum(hi, lo)


def matmul(a: Extended | Matrix, b: Extended | Matrix, slices: int = ALL_SLICES) -> Extended:
    """a @ b. Each slice adds about 6 digits, relative to a row's and a column's largest entries."""
    whole = b.hi if isinstance(b, Extended) else b
    bits = _product_bits(len(whole))
    (left, left_rests), (right, right_rests) = _cut(a, 1, bits, slices), _cut(b, 0, bits, slices)
    exact = [
        tiles.product(left[i], right[order - i])
        for order in range(slices)
        for i in range(order + 1)
    ]
    small = tiles.product(left_rests[-1], whole)
    for i in range(slices):
        small += tiles.product(left[i], right_rests[slices - 1 - i])
    return _total([*exact, small])


def rounded_times(rows: Extended | Matrix, matrix: Extended) -> Matrix:
    """rows @ matrix with one slice, as float64: about 6 digits may cancel at no cost."""
    bits = _product_bits(len(matrix.hi))
    (left,), (left_rest,) = _cut(rows, 1, bits, 1)
    (right,), (right_rest,) = _cut(matrix, 0, bits, 1)
    result = times(left_rest, matrix.hi)
    result += times(left, right_rest)
    result += times(left, right)
    return result


def gram(rows: Extended | Matrix, slices: int, product: Callable[..., Matrix]) -> Extended:
    """rowsᵀ rows with an odd number of slices. `product(a, b)` is aᵀb."""
    count = len(rows.hi if isinstance(rows, Extended) else rows)
    pieces, rests = _cut(rows, 0, _product_bits(count), slices, loosely=True)
    half = (slices + 1) // 2
    terms, small = [], product(rests[half - 1], rests[half - 1])
    for i in range(half):
        terms.append(product(pieces[i], pieces[i]))
        for j in range(i + 1, slices - i):
            cross = product(pieces[i], pieces[j])
            terms += [cross, cross.T]
        cross = product(pieces[i], rests[slices - 1 - i])
        small += cross + cross.T
    return _total([*terms, small])


def sums(values: Extended, add_up: Callable[[Matrix], Matrix], slices: int) -> Extended:
    """`add_up(values)`, for a function that only adds rows together."""
    bits = 52 - len(values.hi).bit_length()
    pieces, rests = _cut(values, 0, bits, (slices + 1) // 2)
    return _total([add_up(part) for part in (*pieces, rests[-1])])
