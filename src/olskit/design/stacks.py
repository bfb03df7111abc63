"""The rows of many groups, padded into stacks that one matrix product serves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.design import Design
from olskit.design.evaluate import evaluate
from olskit.design.selection import Selection, UsedRows
from olskit.formula.syntax import Node
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.linalg.shifted import Shifted

#: The name under which a matrix of responses travels.
RESPONSES = "<Y>"
_ALL_ROWS = UsedRows(None, {}, None, None)


@dataclass(frozen=True)
class GroupStack:
    """Runs of rows, each from one group, as run × column × row. Padding is zero."""

    groups: Indices
    z: Matrix  # √w·[1, X − shift]
    y: Matrix  # √w·(Y − offset − shift)
    counts: Indices  # of the rows in each run


@dataclass(frozen=True)
class SortedRows:
    """The rows of a chunk that are used, in order of group."""

    chunk: Chunk
    order: Indices
    counts: Indices  # of each group
    weight: Vector | None  # in the sorted order

    @classmethod
    def of(cls, chunk: Chunk, selection: Selection, codes: Indices, count: int) -> "SortedRows":
        used = selection.rows(chunk)
        codes = used.of(codes)
        counts = np.bincount(codes + 1, minlength=count + 1)
        order = sorted_by_code(codes, count)[counts[0] :]
        weight = None if used.weight is None else used.weight[order]
        return cls(chunk, order if used.kept is None else used.kept[order], counts[1:], weight)

    def runs(self, longest: int, first_only: bool = False) -> tuple[Indices, Indices, Indices]:
        """Each run's group, its place in the sorted order, and its length."""
        pieces = np.minimum(self.counts, 1) if first_only else -(-self.counts // longest)
        groups = np.repeat(np.arange(len(pieces)), pieces)
        done = longest * (np.arange(len(groups)) - (np.cumsum(pieces) - pieces)[groups])
        starts = (np.cumsum(self.counts) - self.counts)[groups] + done
        return groups, starts, np.minimum(self.counts[groups] - done, longest)

    def stack(
        self,
        runs: Sequence[Indices],
        read: Callable[[Chunk], tuple[Matrix, Matrix]],
        shift: Matrix,
    ) -> GroupStack:
        """`shift` is group × column, over Z and then Y."""
        groups, starts, lengths = runs
        steps = np.arange(lengths.max())
        padded, first = lengths.min() < len(steps), int(starts[0])
        if not padded and (np.diff(starts) == len(steps)).all():
            at: Any = slice(first, first + len(starts) * len(steps))
        else:
            at = (starts[:, None] + np.minimum(steps, lengths[:, None] - 1)).ravel()
        rows, shape = self.order[at], (len(starts), len(steps))
        in_place = isinstance(at, slice) and (np.diff(rows) == 1).all()
        chunk = self.chunk.slice(rows[0], rows[-1] + 1) if in_place else self.chunk.take(rows)
        z, y = (part.reshape(-1, *shape).swapaxes(0, 1) for part in read(chunk))
        z -= shift[groups, : z.shape[1], None]
        y -= shift[groups, z.shape[1] :, None]
        if self.weight is not None or padded:
            weight = 1 if self.weight is None else self.weight[at].reshape(shape)
            root = (steps < lengths[:, None]) * weight
            z *= (root := np.sqrt(root, dtype=float)[:, None])
            y *= root
        return GroupStack(groups, z, y, lengths)


def sorted_by_code(codes: Indices, count: int) -> Indices:
    """The rows in order of their codes, from −1, and otherwise as they were."""
    if (codes[1:] >= codes[:-1]).all():
        return np.arange(len(codes))
    return np.argsort((codes + 1).astype(np.min_scalar_type(count)), kind="stable")


def columns_of_rows(
    design: Design, selection: Selection, responses: Sequence[Node], chunk: Chunk
) -> tuple[Matrix, Matrix]:
    """[1, X] and Y − offset, as column × row, unchecked: what is not finite shows in the sums."""
    columns = _unchecked(design, selection, chunk).written().T
    if len(responses) == 1:
        return columns[:-1], columns[-1:]
    pieces = [np.atleast_2d(piece.T) for piece in _responses(design, responses, chunk)]
    out = np.empty((sum(map(len, pieces)), chunk.size))
    return columns[:-1], np.concatenate(pieces, out=out)


def joint_gram(
    design: Design, selection: Selection, responses: Sequence[Node], shift: Vector, chunk: Chunk
) -> tuple[Matrix, int, float]:
    """The cross-product of √w·([1, X, Y − offset] − shift), the count of rows, and Σ log w."""
    rows, regressors = selection.rows(chunk), _unchecked(design, selection, chunk).pieces[:-1]
    cells = Shifted([*regressors, *_responses(design, responses, chunk)], shift, chunk.size)
    if rows.kept is not None:
        cells.keep(rows.kept)
    if rows.weight is None:
        return cells.gram(None), cells.shape[0], 0.0
    return cells.gram(np.sqrt(rows.weight)), cells.shape[0], float(np.log(rows.weight).sum())


def _unchecked(design: Design, selection: Selection, chunk: Chunk) -> Shifted:
    chunk = replace(chunk, values={n: c for n, c in chunk.values.items() if n != RESPONSES})
    cells = design.block(chunk, selection, trusting=True, rows=_ALL_ROWS)[0].cells
    assert isinstance(cells, Shifted)
    return cells


def _responses(design: Design, responses: Sequence[Node], chunk: Chunk) -> list[Any]:
    if RESPONSES in chunk.values:
        return [chunk.values[RESPONSES]]
    values = [evaluate(node, chunk, design.state) for node in responses]
    return [y - design.offset(chunk) for y in values] if design.formula.offsets else values
