"""Which fold each row is in, and the cross-validation of a sparse design."""

from collections.abc import Callable
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.design.learned.groups import learn_groups
from olskit.design.sample import Sample
from olskit.errors import OlskitError
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.hashing import deal
from olskit.linalg.threads import parallel_map
from olskit.models.penalised.sparse_rows import Centred, SparseRows

FOLDS = 10
# A search may end once the penalty is this many times weaker than the best so far. Weak penalties
# take most of the time.
PAST_THE_BEST = 2

#: The slopes at an alpha, given a problem, its rows' total weight, and slopes to start from.
Solver = Callable[[Centred, float, Vector, float], Vector]


def assignment(sample: Sample, folds: int, seed: int) -> tuple[Callable[[Block], Indices], int]:
    """The fold of each row of a block, and the number of folds. A column of folds comes first."""
    name = sample.selection.roles.folds
    if name is None:
        return partial(_shuffled, folds, seed), folds
    groups = learn_groups(sample.source, [name])
    return lambda block: block.of(groups.codes(block.chunk)), groups.count


def _shuffled(count: int, seed: int, block: Block) -> Indices:
    return deal(block.positions(), count, seed)


def fold_codes(sample: Sample, folds: int, seed: int) -> Indices:
    """The fold of every row, numbered from 0 without gaps."""
    assign = assignment(sample, folds, seed)[0]
    codes = np.concatenate(sample.reduce(lambda block: [assign(block)]))
    found, codes = np.unique(codes, return_inverse=True)
    check_folds(len(found))
    return codes


def check_folds(count: int) -> None:
    if count < 2:
        raise OlskitError(
            "Cross-validation needs rows in at least 2 folds. Give alpha as a number."
        )


def cross_validate(
    rows: SparseRows, codes: Indices, alphas: Vector, solver: Solver, reach: float
) -> tuple[Vector, Matrix]:
    """The mean squared error of prediction at each alpha, over all rows and in each fold.

    Each solution starts the search for the next. Alphas below the best over `reach` are left out.
    """
    weights = np.bincount(codes, rows.weight)

    class Fold:
        def __init__(self, code: int):
            self.held_out: Mask = codes == code
            self.problem = rows.weighted(np.where(self.held_out, 0, rows.weight))
            self.total, self.slopes = weights.sum() - weights[code], np.zeros(len(rows.used))

        def error(self, alpha: float) -> float:
            self.slopes = solver(self.problem, self.total, self.slopes, alpha)
            errors = self.problem.residuals(self.slopes)[self.held_out]
            return float(rows.weight[self.held_out] @ errors**2)

    def whole_path(code: int) -> list[float]:
        return list(map(Fold(code).error, alphas))

    if reach < np.inf:  # then all folds are held at once, and go down the path together
        folds, found = parallel_map(Fold, range(len(weights))), []
        for alpha in alphas:
            found.append(parallel_map(partial(Fold.error, alpha=alpha), folds))
            if alpha * reach < alphas[np.sum(found, axis=1).argmin()]:
                break
        errors = np.array(found)
    else:
        errors = np.array(parallel_map(whole_path, range(len(weights)))).T
    return errors.sum(axis=1) / weights.sum(), errors / weights
