"""A fit with another covariance, without solving again."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from olskit.data.chunk import Chunk
from olskit.data.memory.tables import MemorySource
from olskit.data.rereading import Reading
from olskit.data.source import Table
from olskit.design.building import arrange, check_columns
from olskit.design.leaving_out import incomplete_rows
from olskit.design.sample import Sample
from olskit.design.selection import ROW_ORDER_NAME, Selection
from olskit.errors import VECTOR_NAMES, OlskitError, listing, public_name
from olskit.inference.covariance import AUTO
from olskit.inference.vcov.choice import (
    choose,
    covariance,
    kept_kind,
    usual_clusters,
    wants_clusters,
)
from olskit.models.estimate import Feature
from olskit.results.result import DataLink, Result
from olskit.results.roles import attach


def with_vcov(result: Result, vcov: Any, lags: Any, given: dict[str, Any]) -> Result:
    estimate, link = result.estimate, result.linked()
    estimate.require(Feature.TESTS, "another covariance")
    table, new = attach(link.table, given)
    old, sample = estimate.roles, link.regression.sample
    if vcov is None and estimate.covariance:
        vcov = kept_kind(estimate.covariance, lags, new.cluster or None)
    roles = replace(old, time=new.time or old.time, unit=new.unit or old.unit)
    default = link.spec.model.default_vcov or AUTO
    usual = usual_clusters(roles, estimate.design.formula.absorbed, vcov, lags, default)
    implied = usual and link.spec.options.cluster is None
    kept = old.cluster if wants_clusters(vcov, lags) and not implied else ()
    roles = replace(roles, cluster=new.cluster or kept or usual)
    kind = choose(vcov, lags, roles, default)
    if sample.timeline is not None and (roles.time, roles.unit) != (old.time, old.unit):
        raise OlskitError("This fit's lags or AR errors depend on `time` and `unit`. Fit again.")
    link.verify()
    given = {role: value for role, value in given.items() if value is not None}
    before = sample.selection.request
    request = before | roles.request
    selection = replace(sample.selection, request=request, roles=roles)
    source, timeline, readings = sample.source, sample.timeline, link.plain.readings
    reread = request != before or table is not link.table
    if reread:
        replaced = VECTOR_NAMES.intersection(new.request.names)
        reading = read_more(link, table, selection, replaced)
        gaps = incomplete_rows(link.plain, estimate.moments.dropped, set(before.names) - replaced)
        selection = replace(selection, filters=tuple(dict.fromkeys(gaps.at + selection.filters)))
        source, readings = reading.source, (reading,)
        if link.by_position or roles.time == ROW_ORDER_NAME:
            source = source.numbered().in_fixed_order()
        source, timeline = arrange(source, selection, ordered=timeline is not None)

    def moved(sample: Sample) -> Sample:
        blocks = replace(sample.blocks, selection=selection)
        return replace(sample, source=source, timeline=timeline, blocks=blocks, readings=readings)

    regression = replace(link.regression, sample=moved(sample))
    stages = tuple(replace(stage, sample=moved(stage.sample)) for stage in link.fitted.stages)
    fitted = replace(link.fitted, regression=regression, plain=moved(link.plain), stages=stages)
    if reread:
        count = source.reduce(partial(_count, selection)) or 0
        if count < regression.nobs:
            names = listing((f"`{public_name(name)}`" for name in new.request.names), last="or")
            raise OlskitError(
                f"{names} is missing in {regression.nobs - count:,.0f} of the rows that the fit "
                "used. Pass it when fitting, so that those rows are dropped from everything."
            )
    changes: dict[str, Any] = {**given, "vcov": kind, "lags": lags}
    changes |= {} if roles.cluster else {"cluster": None}
    spec = replace(link.spec, options=replace(link.spec.options, **changes))
    revised = covariance(regression, kind, lags)
    details = estimate.details.under(fitted, revised)
    estimate = replace(estimate, roles=roles, covariance=revised, details=details)
    return Result(estimate, DataLink(spec, table, fitted))


def read_more(
    link: DataLink, table: Table, selection: Selection, replaced: Collection[str]
) -> Reading:
    """The fit's columns and some more. The vectors that are `replaced` may differ."""
    check_columns(table, selection)
    source, (earlier,) = table.read(selection.request), link.plain.readings
    held = earlier.source if link.regression.absorbed else None
    by_position = link.by_position or isinstance(held, MemorySource)
    earlier.compare(source, by_position=by_position, but=replaced)
    if isinstance(held, MemorySource) and isinstance(source, MemorySource):
        # Absorbed effects go by the codes that were read first, and equal labels may have others.
        labels = {name: codes for name, codes in held.whole.labels.items() if name not in replaced}
        source = replace(source, whole=replace(source.whole, labels=source.whole.labels | labels))
    return Reading(table, selection.request, source)


def _count(selection: Selection, chunk: Chunk) -> float:
    rows = selection.rows(chunk)
    if rows.freq is not None:
        return float(rows.freq.sum())
    return chunk.size if rows.kept is None else len(rows.kept)
