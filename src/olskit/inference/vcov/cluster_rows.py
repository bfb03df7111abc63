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

    clusters: int
    parts: list[tuple[Indices, Matrix]]

    def __add__(self, other: "ClusterRows") -> "ClusterRows":
        return ClusterRows(self.clusters, self.parts + other.parts).cut_down(self.clusters)

    def cut_down(self, present: int) -> "ClusterRows":
        """With long clusters replaced, if among so many that would at least halve the rows."""
        width, count = self.parts[0][1].shape[1], sum(len(codes) for codes, _ in self.parts)
        if count < 2 * width * present:
            return self
        flat = [(np.repeat(c, s.shape[1]), s.reshape(-1, width)) for c, s in self.stacks()]
        return ClusterRows(self.clusters, flat)

    def stacks(self) -> Iterator[tuple[Indices, Matrix]]:
        """Clusters of one length together: their codes, and an array of cluster × row × column."""
        codes = np.concatenate([codes for codes, _ in self.parts])
        width, done = self.parts[0][1].shape[1], 0
        rows = np.empty((len(codes), width))
        for _, part in self.parts:
            rows[done : done + len(part)] = part
            done += len(part)
        lengths = np.bincount(codes)
        starts, order = np.cumsum(lengths) - lengths, np.argsort(codes)
        ranked = np.argsort(lengths, kind="stable")
        for begin, end in pairwise(np.flatnonzero(np.diff(lengths[ranked], prepend=0, append=-1))):
            length = lengths[ranked[begin]]
            step = max(max(BATCH_CELLS, width**2 // 4) // (length * width), 1)
            for at in range(begin, end, step):
                chosen = ranked[at : min(at + step, end)]
                stack = rows.take(order[starts[chosen, None] + np.arange(length)], axis=0)
                yield chosen, stack if length <= width else np.asarray(np.linalg.qr(stack, "r"))
