"""A fit's link to its data, through which row-level values are computed on request."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from olskit.data.source import Table
from olskit.design.block import Block
from olskit.design.sample import Sample
from olskit.errors import OlskitError
from olskit.estimators.regression import Regression
from olskit.linalg.arrays import Vector

# Relative to the sum checked, this is far above its rounding and far below any edit that matters.
SAME_DATA = 1e-12


@dataclass(frozen=True)
class Call:
    """How the fit was asked for: `estimator(first, data, **options)`."""

    estimator: Callable[..., Any]
    first: Any  # the formula, or X
    data: Any  # the data, or y
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Context:
    call: Call
    table: Table
    #: The regression that was solved: its rows are whitened, demeaned or instrumented.
    regression: Regression
    #: The same rows before any whitening, whose residuals are in the response's own terms.
    plain: Sample
    stages: list[Regression] = field(default_factory=list)

    def verify(self) -> None:
        """Refuse data that no longer reproduces the fit's cross-products. One light pass."""
        count, matches = reproduces(self.regression)
        if not matches or count != self.regression.nobs:
            raise changed_error()


def changed_error() -> OlskitError:
    return OlskitError(
        "The data has changed since the fit, so values for its rows would be wrong. Fit again, or "
        "fit a copy of the data."
    )


def reproduces(regression: Regression) -> tuple[float, bool]:
    """The number of rows now, and whether a mixture of all columns has its old sum of squares."""
    gram = regression.moments.gram.hi
    if gram.size:
        norms = np.sqrt(gram.diagonal())
        probe = np.sqrt(np.arange(2, len(gram) + 2) / len(gram)) / np.where(norms > 0, norms, 1)
        expected, size = float(probe @ gram @ probe), float(np.abs(gram) @ probe @ probe)
    else:  # a wide fit keeps no cross-products, but its residuals depend on its data too
        probe, expected = regression.solution.residual.hi, regression.solution.rss
        response = np.eye(1, len(probe), len(probe) - 1)[0]
        size = 1e3 * regression.sample.reduce(partial(_squares, response))[1]
    try:
        count, found = regression.sample.reduce(partial(_squares, probe))
    except (OlskitError, IndexError) as error:
        raise changed_error() from error
    return count, bool(abs(found - expected) <= SAME_DATA * size)


def _squares(probe: Vector, block: Block) -> tuple[float, float]:
    mixed = block.times(probe)
    return block.count, float(
        np.dot(mixed, mixed if block.weight is None else mixed * block.weight)
    )
