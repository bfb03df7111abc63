"""The lasso's leverage: that of a ridge regression on the columns that it kept.

So long as no slope changes sign, the fit is that regression's, less a constant. Its leverage gives
the approximate leave-one-out residual e/(1 − h) of Rahnama Rad and Maleki (2020).
"""

import numpy as np

from olskit.design.sample import Sample
from olskit.linalg.arrays import Mask, Matrix
from olskit.linalg.extended import EPS
from olskit.models.penalised.standardised import Standardised
from olskit.solve.wide import wide_rows


def active_basis(sample: Sample, kept: Mask, l2: float, standardize: bool) -> tuple[Matrix, float]:
    """B such that a row z has leverage w·‖z·B‖², and the sum of those leverages.

    `kept` marks columns of a block, and `l2` is α·(1 − ρ).
    """
    rows = wide_rows(sample)
    columns = Standardised.of(sample, rows or sample.moments(), standardize)
    active = np.flatnonzero(kept[columns.columns[:-1]])
    if rows is None:
        gram = columns.gram(sample.moments().gram.hi)[np.ix_(active, active)]
        squares, directions = np.linalg.eigh(gram)
    else:
        _, singular, right = np.linalg.svd(columns.rows(rows)[:, active], full_matrices=False)
        squares, directions = singular**2, right.T
    spanned = squares > len(squares) * EPS * squares.max(initial=0)
    squares, penalty = squares[spanned], l2 * columns.total_weight
    spread = np.zeros((len(columns.columns) - 1, len(squares)))
    spread[active] = directions[:, spanned] / np.sqrt(squares + penalty)
    df = columns.intercept + (squares / (squares + penalty)).sum()
    return columns.spans(spread)[0].hi, float(df)
