"""A direct fit of y itself, which says how far an effect on the original scale may be off.

Such an effect holds the slope of the errors' spread. `Retransformation` shrinks that slope, to none
unless the rows clearly call for one, which biases it; and lets it bend, which makes it noisy. The
coefficients' covariance shows neither.

So the mean m is also taken one scoring step towards a GLM of y, with no penalty. That is a
regression of the working residual (y − m)/m′ on the model's columns and on the curves that m
follows beside them. It has a covariance of the fit's own kind, and assumes nothing of the spread.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.sample import Sample
from olskit.inference.covariance import Covariance
from olskit.inference.linearised import Linearised
from olskit.inference.prediction.retransformation import Retransformation
from olskit.inference.vcov.choice import covariance
from olskit.linalg.arrays import Matrix, Vector
from olskit.solve.least_squares import solve
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression
from olskit.solve.solution import Solution


@dataclass(frozen=True)
class DirectFit:
    basis: Matrix  # takes a block's columns, and then the retransformation's curves, to its own Q
    step: Vector  # over that Q
    covariance: Covariance

    def variances(self, gradients: Matrix, own: Vector) -> Vector:
        """The mean squared errors of estimates whose variances alone are `own`.

        The step's square estimates the squared bias, and is added. Where the step is short by
        chance, the direct fit's variance is the larger, and counts instead.
        """
        q = gradients @ self.basis
        bias = self.covariance.reference(q)[0]
        direct = np.nan_to_num(self.covariance.variances(q)) / bias**2
        return np.maximum(own + (q @ self.step) ** 2, direct)  # type: ignore[no-any-return]


def direct_fit(
    rows: Sample, solution: Solution, back: Retransformation, own: Covariance
) -> DirectFit:
    """`rows` are as new rows would be. `solution` and `own` are the fit's."""
    last, count = len(rows.names) - 1, back.curve_count
    sample = rows.then(
        partial(_working, rows.design, Projector.of(solution), back, rows.selection.roles.sampling),
        names=(*rows.names[:-1], *["a curve of the mean"] * count, rows.names[-1]),
        shift=np.append(rows.shift[:-1], np.zeros(count + 1)),
        rounding=np.append(rows.rounding[:-1], np.full(count + 1, np.finfo(float).eps)),
    )
    regressors = solution.columns[solution.columns > 0].tolist()
    found, moments = solve(sample, [0, *regressors, *range(last, last + count)])
    model = Linearised.of(Regression(sample, found, moments, None))
    basis = np.insert(found.basis.hi[:-1], last, 0, axis=0)
    return DirectFit(basis, found.qty, covariance(model, own.name, own.lags))


def _working(
    design: Design, projector: Projector, back: Retransformation, sampling: bool, block: Block
) -> Block:
    """With the curves as further columns, and the working residual as the response."""
    response = block.of(design.response(block.chunk))
    fit = response - projector.residuals(block)
    working = back.working_residual(block, fit, response)
    further = np.column_stack([back.curves(block, fit), working])

    def widened(columns: Matrix, last: Matrix) -> Matrix:
        return np.vstack([columns.T[:-1], last.T]).T

    places = block.width - 1 + np.arange(further.shape[1])
    return replace(
        block,
        cells=widened(block.dense, further),
        low=None if block.low is None else widened(block.low, np.zeros(further.shape)),
        at=None if block.at is None else np.append(block.at[:-1], places),
        # The mean is that over all precisions, so they do not weight its rows.
        precision=block.precision if sampling else None,
    )
