"""The minimum-norm solution, by singular value decomposition."""

from dataclasses import replace

import numpy as np

from olskit.design.sample import Sample
from olskit.linalg.extended import EPS, extend
from olskit.solve.solution import Solution
from olskit.solve.wide import WideRows


def shortest(sample: Sample, solution: Solution) -> Solution:
    """Of all coefficients that fit equally well, those with no part in the null space of X."""
    if not solution.aliased:
        return solution
    null = solution.null_space(sample.shift)
    both = np.column_stack([solution.coef, solution.base, solution.r_inverse])
    shares = np.linalg.pinv(null, rcond=0) @ both
    both, change = both - null @ shares, solution.null @ shares
    return replace(
        solution,
        coef=both[:, 0],
        base=both[:, 1],
        r_inverse=both[:, 2:],
        residual=solution.residual + change[:, 0],
        basis=solution.basis - change[:, 2:],
        minimum_norm=True,
    )


def solve_wide(sample: Sample, rows: WideRows, columns: list[int]) -> Solution:
    """For more columns than rows, where the rows are the smaller thing to hold."""
    root = np.sqrt(rows.weight)
    x = (rows.values[:, columns] + sample.shift[columns]) * root[:, None]
    y = (rows.values[:, -1] + sample.shift[-1]) * root
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    rank = int((singular > max(x.shape) * EPS * singular[0]).sum())
    left, r_inverse = left[:, :rank], right[:rank].T / singular[:rank]
    qty = left.T @ y
    vectors = np.zeros((len(sample.names), rank + 1))
    vectors[columns, :-1], vectors[columns, -1], vectors[-1, -1] = r_inverse, -r_inverse @ qty, 1
    vectors[0] += sample.shift @ vectors
    constant = left.T @ root / np.linalg.norm(root)
    return Solution(
        names=tuple(sample.names[at] for at in columns),
        columns=np.array(columns),
        residual=extend(vectors[:, -1].copy()),
        basis=extend(vectors[:, :-1].copy()),
        coef=r_inverse @ qty,
        r_inverse=r_inverse,
        qty=qty,
        base=np.zeros(len(columns)),
        constant=constant if constant @ constant > 1 - 1e-12 else None,
        norms=np.linalg.norm(x, axis=0),
        rss=0.0 if rank == len(y) else float(((y - left @ qty) ** 2).sum()),
        route="svd",
        inflation=float(singular[0] / singular[rank - 1]) ** 2,
        cancellation=1.0,
        aliased={},
        null=np.zeros((len(sample.names), 0)),
        minimum_norm=True,
    )
