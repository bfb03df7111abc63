"""An event study's joint test that nothing happened before the event."""

import re
from typing import Any

import numpy as np

from olskit.data.time.dates import read_dates
from olskit.design.events import EventStudy, event_studies
from olskit.errors import OlskitError
from olskit.inference.anova import only_in
from olskit.inference.wald import Test, subspace_test
from olskit.linalg.arrays import Indices, Vector
from olskit.models.estimate import Estimate
from olskit.results.coefficients import joint_df

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def pretrend_test(estimate: Estimate, before: Any = None) -> Test:
    """The Wald test that all of `i()`'s coefficients for periods before `before` are zero.

    By default that is 0 if the periods count from the event, and else the last reference period.
    """
    covariance, solution = estimate.sampling_covariance("a test"), estimate.solution
    studies = event_studies(estimate.design)
    if not studies:
        raise OlskitError("This needs an event study, such as `y ~ i(since, treated, ref=-1)`.")
    columns = np.concatenate([_columns_before(study, before) for study in studies])
    positions = np.flatnonzero(np.isin(solution.columns, columns))
    directions = only_in(solution, positions.tolist(), estimate.design)
    if not len(directions):
        raise OlskitError(
            "No period before the event has an estimate to test. Name the reference with ref= in "
            "i(), or the first treated period with before=."
        )
    df = joint_df(estimate, positions)
    return subspace_test(covariance, directions, directions @ solution.qty, df)


def _as_times(labels: Vector) -> Vector:
    """Beside a label such as "never", numbers are held as text. That label is at no time."""
    if labels.dtype.kind != "O":
        return labels
    return np.array([float(v) if _NUMBER.fullmatch(str(v)) else np.nan for v in labels])


def _columns_before(study: EventStudy, before: Any) -> Indices:
    periods, references = _as_times(study.periods), _as_times(study.references)
    references, dated = references[~np.isnan(references)], periods.dtype.kind == "M"
    if np.isnan(periods).all():
        raise OlskitError(
            f"`{study.period.label}` must hold numbers or dates, to say what is before."
        )
    if before is None:
        relative = not dated and min(np.nanmin(periods), references.min(initial=0)) < 0
        if not relative and not len(references):
            raise OlskitError("Name the first treated period with before=.")
        end = 0 if relative else references.max()
    else:
        end = np.asarray(read_dates([str(before)]))[0] if dated else np.asarray(before)
        if np.ndim(end) or end.dtype.kind not in "iufM" or np.isnan(end):
            raise OlskitError(f"before= takes a period of `{study.period.label}`, not {before!r}.")
    return study.columns[periods < end]
