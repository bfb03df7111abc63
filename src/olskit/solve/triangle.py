"""Tall-skinny QR: Householder's factor of each block, as a summary that merges."""

from dataclasses import dataclass

import numpy as np

from olskit.design.block import Block
from olskit.linalg.arrays import Matrix


@dataclass(frozen=True)
class Triangle:
    """R in Z = QR. Stacking two and factoring again merges them."""

    r: Matrix

    @classmethod
    def of(cls, block: Block) -> "Triangle":
        total = None
        for piece in block.pieces():
            rows, weight = piece.densified().dense, piece.weight
            rows = rows if weight is None else rows * np.sqrt(weight)[:, None]
            mine = cls(np.asarray(np.linalg.qr(rows, mode="r")))
            total = mine if total is None else total + mine
        assert total is not None
        return total

    def __add__(self, other: "Triangle") -> "Triangle":
        return Triangle(np.asarray(np.linalg.qr(np.vstack([self.r, other.r]), mode="r")))
