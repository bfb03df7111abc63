"""Each cluster's rows, cut down to no more than there are columns, with the same cross-product."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from olskit.linalg.arrays import Indices, Matrix
from olskit.linalg.products import LINE, RUN, runs, take_rows

BATCH_CELLS = 1 << 17  # of a stack of clusters: it and its products stay in cache
LEAST_PIECE = 56  # rows: a product of fewer takes about as long


@dataclass(frozen=True)
class ClusterRows:
    """Rows with their clusters' codes. A long cluster is replaced by the R of its QR."""

    clusters: int | None  # None if the rows hold codes, and so must stay as they are
    parts: list[tuple[Indices, Matrix]]

    def __add__(self, other: "ClusterRows") -> "ClusterRows":
        return ClusterRows(self.clusters, self.parts + other.parts).cut_down(self.clusters)

    def cut_down(self, present: int | None) -> "ClusterRows":
        """With long clusters replaced, if among so many that would at least halve the rows."""
        width, count = self.parts[0][1].shape[1], sum(len(codes) for codes, _ in self.parts)
        if present is None or count < 2 * width * present:
            return self
        flat = [(np.repeat(c, s.shape[1]), s.reshape(-1, width)) for c, s in self.stacks()]
        return ClusterRows(self.clusters, flat)

    def stacks(self) -> Iterator[tuple[Indices, Matrix]]:
        """Clusters of one length together: their codes, and an array of cluster × row × column."""
        codes = np.concatenate([codes for codes, _ in self.parts])
        width = self.parts[0][1].shape[1]
        rows = np.concatenate([part for _, part in self.parts], out=np.empty((len(codes), width)))
        lengths = np.bincount(codes)
        starts, order = np.cumsum(lengths) - lengths, _order(codes, len(lengths))
        ranked = np.argsort(lengths, kind="stable")
        for begin, end in pairwise(np.flatnonzero(np.diff(lengths[ranked], prepend=0, append=-1))):
            length = lengths[ranked[begin]]
            step = max(max(BATCH_CELLS, width**2 // 4) // (length * width), 1)
            for at in range(begin, end, step):
                chosen = ranked[at : min(at + step, end)]
                stack = rows.take(order[starts[chosen, None] + np.arange(length)], axis=0)
                stays = length <= width or self.clusters is None
                yield chosen, stack if stays else np.asarray(np.linalg.qr(stack, "r"))


@dataclass(frozen=True)
class ClusterGrams:
    """Long clusters' cross-products, which are quicker to take and to merge than their QR."""

    lengths: Indices
    grams: Matrix  # cluster × column × column

    @classmethod
    def of(cls, clusters: int, codes: Indices, rows: Matrix) -> "ClusterGrams":
        """Each cluster is padded with zeros to whole pieces, so that one call multiplies all."""
        lengths, width = np.bincount(codes, minlength=clusters), rows.shape[1]
        present = np.flatnonzero(lengths)
        step = max(min(len(codes) // (4 * len(present)), RUN), width, LEAST_PIECE) // LINE * LINE
        counts = -(-lengths[present] // step)
        used = np.tile([True, False], len(present)).repeat(
            np.column_stack([lengths[present], counts * step - lengths[present]]).ravel()
        )
        source = np.zeros(len(used), np.intp)
        source[used] = _order(codes, clusters)
        padded = take_rows(rows, source)
        padded[np.flatnonzero(~used)] = 0
        # NumPy would hand a square product to BLAS's slow symmetric routine.
        pieces, firsts = runs(padded, step), np.cumsum(counts) - counts
        grams = np.zeros((clusters, width, width))
        grams[present, 1:] = np.add.reduceat(pieces[:, 1:] @ pieces.mT, firsts)
        grams[present, 0, 0] = np.add.reduceat(np.vecdot(pieces[:, 0], pieces[:, 0]), firsts)
        grams[:, 0, 1:] = grams[:, 1:, 0]
        return cls(lengths, grams)

    def __add__(self, other: "ClusterGrams") -> "ClusterGrams":
        return ClusterGrams(self.lengths + other.lengths, self.grams + other.grams)

    def stacks(self) -> Iterator[tuple[Indices, Matrix]]:
        """Square roots. Only their cross-products are used later, so no digits are lost."""
        present, width = np.flatnonzero(self.lengths), self.grams.shape[1]
        step = max(BATCH_CELLS // width**2, 1)
        for at in range(0, len(present), step):
            gram = self.grams[chosen := present[at : at + step]]
            norms = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))[:, None]
            scale = 1 / np.where(norms > 0, norms, 1)
            values, vectors = np.linalg.eigh(gram * scale * scale.mT)
            yield chosen, np.sqrt(np.maximum(values, 0))[:, :, None] * vectors.mT * norms


def _order(codes: Indices, clusters: int) -> Indices:
    """A stable sort of one or two bytes goes by radix."""
    narrow = codes.astype(np.min_scalar_type(clusters))
    return np.argsort(narrow, kind="stable" if narrow.itemsize < 4 else None)
