"""Values for each row of the fit's own data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.design.block import Block
from olskit.design.sample import Blocks
from olskit.diagnostics.influence import MEASURES, Influence
from olskit.errors import counted, warn
from olskit.linalg.arrays import Indices, Matrix, Vector
from olskit.models.estimate import Estimate, Feature
from olskit.results.result import DataLink
from olskit.results.tables import frame
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression


def residuals(link: DataLink) -> Vector:
    if link.fitted.linear is not None:
        details, design, linear = link.fitted.details, link.plain.design, link.fitted.linear
        y = partial(details.observed, design, link.plain.selection.roles.trials)
        return link.plain.collect(lambda rows: rows.of(y(rows.chunk)) - details.mean(linear(rows)))[
            1
        ]
    projector = Projector.of(link.regression.solution)
    return link.plain.collect(projector.residuals, projector.exact)[1]


def fitted(link: DataLink) -> Vector:
    projector, design = Projector.of(link.regression.solution), link.plain.design
    mean, linear = link.fitted.details.mean, link.fitted.linear
    if linear is not None:
        return mean(link.plain.collect(linear)[1])

    def compute(block: Block) -> Vector:
        return mean(block.of(design.response(block.chunk)) - projector.residuals(block))

    return link.plain.collect(compute, projector.exact)[1]


def positions(link: DataLink) -> Indices:
    return link.plain.collect(lambda block: np.zeros((block.size, 0)))[0]


def leverage(link: DataLink) -> Vector:
    influence = Influence.of(link.regression, "Leverage")
    return link.regression.sample.collect(influence.leverage, influence.projector.exact)[1]


def press(link: DataLink) -> float:
    influence = Influence.of(link.regression, "PRESS")
    total = link.regression.sample.reduce(influence.press, influence.projector.exact)
    if np.isnan(total):
        warn("PRESS is undefined: a row of leverage 1 cannot be predicted from the others.")
    return total


def influence(estimate: Estimate, link: DataLink) -> Any:
    regression, names = link.regression, estimate.solution.names
    check_size(regression, len(names) + len(MEASURES), "The influence table")
    influence = Influence.of(regression)
    at, values = regression.sample.collect(influence.measures, influence.projector.exact)
    if estimate.supports(Feature.DEVIANCE):
        from olskit.models.glm.residuals import standardised

        values[:, 1], values[:, 2] = standardised(estimate, link.fitted, values[:, 0])
    if lost := int(np.isnan(values[:, : len(MEASURES)]).any(axis=1).sum()):
        warn(
            f"Influence is undefined for {counted(lost, 'row')}: it needs a leverage below 1, and "
            "some residual variation among the other rows."
        )
    labels = [*MEASURES, *(f"dfbetas[{name}]" for name in names)]
    columns = dict(zip(labels, values.T, strict=True))
    index = link.table.row_labels(at)
    return frame(columns if estimate.pandas else columns | {"row": at}, estimate.pandas, index)


def design_matrix(estimate: Estimate, link: DataLink) -> Matrix:
    design, solution = estimate.design, estimate.solution
    check_size(link.regression, len(solution.names), "The design matrix")
    unshifted = replace(design, shift=None)
    sample = replace(link.plain, blocks=Blocks(unshifted, link.plain.selection))
    columns = solution.columns.copy()
    if design.constant_column is not None:
        columns[columns == 0] = design.constant_column
    return sample.collect(lambda block: block.densified().dense[:, columns])[1]


def check_size(regression: Regression, width: int, what: str) -> None:
    rows = regression.nobs if regression.sample.selection.roles.freq is None else 0
    limits.check_dense(rows, width, what, "Work from a sample of the rows.")
