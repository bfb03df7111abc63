"""From a solved regression to the estimate that a fit presents."""

from dataclasses import replace
from typing import Any

import numpy as np

from olskit.data.source import Table
from olskit.design.time.calendar import Calendar
from olskit.design.kinds import Kinds
from olskit.design.time.timeline import Timeline
from olskit.solve.absorbing.demeaning import fitted_effects
from olskit.solve.regression import Regression
from olskit.inference.covariance import Covariance
from olskit.models.estimate import Estimate


def assemble(
    method: str, regression: Regression, covariance: Covariance | None, table: Table, **extras: Any
) -> Estimate:
    """`extras` are further fields of the estimate, and take the place of the usual values."""
    sample, solution, absorbed = regression.sample, regression.solution, regression.absorbed
    fields: dict[str, Any] = {
        "moments": regression.moments,
        "covariance": covariance,
        "parameters": regression.parameters,
        "tss": solution.rss + solution.explained if absorbed is None else absorbed.tss,
        "data_notes": (*table.notes, *sample.notes),
        "pandas": table.is_pandas,
        "calendar": _kept_calendar(sample.timeline, "ar" in extras),
        "kinds": Kinds.of(sample.source.head()),
    }
    if absorbed is not None:
        fields["effects"] = fitted_effects(absorbed, solution.residual.hi)
    roles = sample.selection.roles
    return Estimate(method, sample.design, roles, solution, **fields | extras)


def _kept_calendar(timeline: Timeline | None, carried: bool) -> Calendar | None:
    """A lone series' irregular times are a column of its data. A panel's say where its gaps are."""
    if timeline is None:
        return None
    calendar = replace(timeline.calendar, carried=carried)
    return calendar.ending() if timeline.unit is None else calendar


def structural_tss(second: Regression, first: Regression) -> float:
    """The response's total sum of squares in 2SLS, whose second stage has a changed response."""
    gram, shift = first.moments.gram.hi, first.sample.shift[-1]
    centred = gram[-1, -1] - gram[0, -1] ** 2 / gram[0, 0]
    if second.solution.constant is not None:
        return float(np.maximum(centred, 0))
    return float(centred + gram[0, 0] * (shift + gram[0, -1] / gram[0, 0]) ** 2)
