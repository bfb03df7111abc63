"""The timeline of a covariance that sums the rows by period, and so needs them in no order."""

from olskit.design.sample import Sample
from olskit.design.selection import ROW_ORDER_NAME
from olskit.design.time.timeline import Timeline, survey


def with_timeline(sample: Sample) -> tuple[Sample, Timeline]:
    """The sample is put in order only if that order is its time."""
    roles = sample.selection.roles
    if roles.time == ROW_ORDER_NAME:
        sample = sample.ordered()
    return sample, sample.timeline or survey(sample.source, roles)


def period_words(fitted: Sample, timeline: Timeline) -> str:
    """The end of a covariance's label: the period, unless the fit states it already."""
    stated = fitted.timeline is not None or timeline.time == ROW_ORDER_NAME
    return "" if stated else f"; {timeline.describe()}"
