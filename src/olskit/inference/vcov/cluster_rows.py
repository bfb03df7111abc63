"""Each cluster's rows, cut down to no more than there are columns, with the same cross-product."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from olskit.linalg.arrays import Indices, Matrix

BATCH_CELLS = 1 << 17  # of a stack of clusters: it and its products stay in cache


@dataclass(frozen=True)
class ClusterRows:
    """Rows with their clusters' codes. A long cluster is replaced by the R of its QR."""

    clusters: int | None  # None if the rows hold codes, and so must stay as they are
    parts: list[tuple[Indices, Matrix]]

    @classmethod
    def of_grams(cls, clusters: int, grams: dict[int, Matrix]) -> "ClusterRows":
        """Square roots of cross-products. Only those are used later, so no digits are lost."""
        gram = np.array(list(grams.values()))
        norms = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))[:, None]
        scale = 1 / np.where(norms > 0, norms, 1)
        values, vectors = np.linalg.eigh(gram * scale * scale.mT)
        rows, width = np.sqrt(np.maximum(values, 0))[:, :, None] * vectors.mT * norms, len(gram[0])
        return cls(clusters, [(np.repeat(list(grams), width), rows.reshape(-1, width))])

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
        """As `uncut`, with no more rows than columns."""
        for codes, stack in self.uncut():
            _, length, width = stack.shape
            yield codes, stack if length <= width else np.asarray(np.linalg.qr(stack, "r"))

    def uncut(self) -> Iterator[tuple[Indices, Matrix]]:
        """Clusters of one length together: their codes, and an array of cluster × row × column."""
        codes = np.concatenate([codes for codes, _ in self.parts])
        width = self.parts[0][1].shape[1]
        rows = np.concatenate([part for _, part in self.parts], out=np.empty((len(codes), width)))
        lengths = np.bincount(codes)
        starts, narrow = np.cumsum(lengths) - lengths, np.min_scalar_type(len(lengths))
        # A stable sort of one or two bytes goes by radix.
        order = np.argsort(codes.astype(narrow), kind="stable" if narrow.itemsize < 4 else None)
        ranked = np.argsort(lengths, kind="stable")
        for begin, end in pairwise(np.flatnonzero(np.diff(lengths[ranked], prepend=0, append=-1))):
            length = lengths[ranked[begin]]
            step = max(max(BATCH_CELLS, width**2 // 4) // (length * width), 1)
            for at in range(begin, end, step):
                chosen = ranked[at : min(at + step, end)]
                yield chosen, rows.take(order[starts[chosen, None] + np.arange(length)], axis=0)
