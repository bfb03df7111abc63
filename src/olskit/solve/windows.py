"""The cross-products of every window of a series, from sums that are added and never subtracted.

The rows are cut into runs no longer than a window, so all windows that end in a run hold its first
row. Each is a sum forward from there plus a sum backward, and owes nothing to a row outside it.
The columns are shifted by that row too, which keeps the digits of trends and timestamps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.compiled import Loop
from olskit.linalg.threads import parallel_map
from olskit.solve.batched import Solutions, alike_in_length, solve_batch

BATCH_CELLS = 1 << 18  # of the cross-products that are solved together: 2 MB


@dataclass(frozen=True)
class Windows:
    """The window of row i is the rows from `first[i]` to i."""

    columns: Matrix  # [1, X, y], as column × row
    root: Vector | None  # of each row's weight, and 0 where it is not used
    first: Indices
    starts: Indices  # of the runs
    intercept: bool
    rounding: Vector

    def solve(self, receive: Callable[[Indices, Solutions], None]) -> None:
        """Hand over each batch of windows, as their last rows and their solutions."""
        width, size = self.columns.shape
        most = max(2 * BATCH_CELLS // (width * (width + 1)), 64)
        starts, stops = self.starts, np.append(self.starts[1:], size)
        shifts = self._shifts(stops)
        # A long run is taken in pieces, each with the sum of the rows that all its windows share.
        counts = -(-(stops - starts) // most)
        run = np.repeat(np.arange(len(starts)), counts)
        begin = starts[run] + most * (np.arange(len(run)) - (np.cumsum(counts) - counts)[run])
        end = np.minimum(begin + most, stops[run])
        is_long = (counts > 1) | (starts - self.first[starts] > most)
        pivot = np.where(is_long[run], self.first[end - 1], begin)
        shared: dict[int, Vector] = {}
        for long in np.flatnonzero(is_long):
            at = np.arange(*np.searchsorted(run, [long, long + 1]))
            ahead = self._totals(begin[at], shifts[:, long])
            behind = self._totals(np.append(starts[long], pivot[at][::-1]), shifts[:, long])
            shared |= dict(zip(at.tolist(), ahead + behind[:0:-1], strict=True))
        depth = pivot - self.first[begin] + 1

        def work(at: Indices) -> None:
            shift, lengths = shifts[:, run[at]], (end - begin)[at, None]
            steps, back = np.arange(lengths.max()), np.arange(depth[at].max())
            rows = begin[at, None] + np.minimum(steps, lengths - 1)
            behind = self._products(np.maximum(pivot[at, None] - back, 0), shift)
            behind[:, :, 0] = np.array([shared[p] for p in at]).T if at[0] in shared else 0
            places = pivot[at, None] - self.first[rows] + len(back) * np.arange(len(at))[:, None]
            sums = _running(self._products(rows, shift))
            sums += _running(behind).take(places.ravel(), axis=1)
            live = (steps < lengths).ravel()
            sums = sums if live.all() else sums.compress(live, axis=1)
            *gram, last = np.split(sums, np.cumsum(np.arange(1, width)))
            shift = np.repeat(shift, lengths[:, 0], axis=1)
            with np.errstate(all="ignore"):
                y = last[:-1, None], last[-1:]
                solutions = solve_batch(gram, *y, shift, self.rounding, self.intercept)
                receive(rows.ravel()[live], solutions)

        short = np.flatnonzero(~is_long[run])
        batches = alike_in_length(np.maximum(end - begin, depth)[short], most)
        parallel_map(work, [*(short[at] for at in batches), *(np.array([at]) for at in shared)])

    def _shifts(self, stops: Indices) -> Matrix:
        """The first row used in each run, or else the last before it."""
        anchors = self.starts
        if self.root is not None:
            used = np.flatnonzero(self.root)
            at = np.searchsorted(used, anchors)
            anchors = used[np.maximum(np.minimum(at, np.searchsorted(used, stops) - 1), 0)]
        shifts: Matrix = self.columns[:, anchors] * self.intercept
        shifts[0] = 0
        return shifts

    def _whitened(self, rows: Indices, shift: Matrix) -> Matrix:
        z = self.columns.take(rows, axis=1)
        z -= shift[..., None]
        return z if self.root is None else np.multiply(z, self.root[rows], out=z)

    def _products(self, rows: Indices, shift: Matrix) -> Matrix:
        """Each row's z·zᵀ, as the entries of its lower triangle × piece × row."""
        z = self._whitened(rows, shift)
        products = np.empty((len(z) * (len(z) + 1) // 2, *rows.shape))
        for j in range(len(z)):
            np.multiply(z[: j + 1], z[j], out=products[j * (j + 1) // 2 :][: j + 1])
        return products

    def _totals(self, edges: Indices, shift: Vector) -> Matrix:
        """The sum of z·zᵀ over the rows between the first edge and each of them."""
        parts = (self._whitened(np.arange(min(pair), max(pair)), shift) for pair in pairwise(edges))
        lower = np.tril_indices(len(shift))
        return np.cumsum([np.zeros(len(lower[0])), *((z @ z.T)[lower] for z in parts)], axis=0)


def _add_along(rows: Matrix) -> None:
    for row in rows:
        total = row[0]
        for at in range(1, len(row)):
            total += row[at]
            row[at] = total


def _add_along_numpy(rows: Matrix) -> None:
    np.cumsum(rows, axis=1, out=rows)


_ADD_ALONG = Loop(_add_along, _add_along_numpy, saving=0.7)


def _running(products: Matrix) -> Matrix:
    """The cumulative sums along each piece, in place."""
    _ADD_ALONG(products.reshape(-1, products.shape[2]))
    return products.reshape(len(products), -1)
