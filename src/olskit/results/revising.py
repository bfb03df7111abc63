"""A fit with another covariance, without solving again."""

from dataclasses import replace
from typing import Any

import numpy as np

from olskit.data.chunk import Request
from olskit.data.memory import MemorySource, MemoryTable
from olskit.data.source import Source
from olskit.design.building import read
from olskit.design.sample import Sample
from olskit.errors import OlskitError, listing, public_name
from olskit.inference.instrument_tests import instrument_tests
from olskit.inference.vcov import choose, covariance, kept_kind, wants_clusters
from olskit.results.context import Call, Context, changed_error, reproduces
from olskit.results.estimate import Estimate
from olskit.results.questions import sampling_covariance
from olskit.results.roles import attach


def with_vcov(
    estimate: Estimate, context: Context, vcov: Any, lags: Any, given: dict[str, Any]
) -> tuple[Estimate, Context]:
    sampling_covariance(estimate, "another covariance")
    table, new = attach(context.table, given)
    old, sample = estimate.roles, context.regression.sample
    if vcov is None and estimate.covariance:
        vcov = kept_kind(estimate.covariance.kind, lags, new.cluster or None)
    usual = old.cluster or estimate.design.formula.absorbed[:1]
    roles = replace(
        old,
        cluster=new.cluster or (usual if wants_clusters(vcov, lags) else ()),
        time=new.time or old.time,
        unit=new.unit or old.unit,
    )
    kind = choose(vcov, lags, roles, "HC1" if estimate.instruments else "HC3")
    if sample.timeline is not None and (roles.time, roles.unit) != (old.time, old.unit):
        raise OlskitError("This fit's lags or AR errors depend on `time` and `unit`. Fit again.")
    before, wanted = sample.selection.request, roles.request
    request = Request(
        tuple(dict.fromkeys(before.values + wanted.values)),
        tuple(dict.fromkeys(before.labels + wanted.labels)),
    )
    selection = replace(sample.selection, request=request, roles=roles)
    source, timeline = sample.source, sample.timeline
    if request != before or table is not context.table:
        source, timeline = read(table, selection, ordered=timeline is not None)
        source = source.numbered() if selection.filters else source
        _check_same_rows(sample.source, source)

    def moved(sample: Sample) -> Sample:
        blocks = replace(sample.blocks, selection=selection)
        return replace(sample, source=source, timeline=timeline, blocks=blocks)

    regression, *stages = (
        replace(r, sample=moved(r.sample)) for r in (context.regression, *context.stages)
    )
    count, matches = reproduces(regression)
    if count < regression.nobs and new.request.names:
        names = listing((f"`{public_name(name)}`" for name in new.request.names), last="or")
        raise OlskitError(
            f"{names} is missing in {regression.nobs - count:,.0f} of the rows that the fit used. "
            "Pass it when fitting, so that those rows are dropped from everything."
        )
    if count != regression.nobs or not matches:
        raise changed_error()
    options = {**context.call.options, **{k: v for k, v in given.items() if v is not None}}
    options |= {"vcov": kind, "lags": lags} | ({} if roles.cluster else {"cluster": None})
    call = replace(context.call, options=options)
    spread = covariance(regression, kind, lags)
    tests = instrument_tests(regression, stages, kind, spread.lags) if stages else None
    estimate = replace(estimate, roles=roles, covariance=spread, instruments=tests)
    return estimate, Context(call, table, regression, moved(context.plain), stages)


def unchanged_call(context: Context) -> Call:
    """The fit's call, once its data is seen to hold, when read afresh, what the fit read."""
    if context.call.data is None:
        raise OlskitError("An updated fit's rows came from several tables. Pass those to predict.")
    sample = context.plain
    if isinstance(context.table, MemoryTable):
        again, _ = read(context.table, sample.selection, ordered=sample.timeline is not None)
        _check_same_rows(sample.source, again)
    return context.call


def _check_same_rows(before: Source, now: Source) -> None:
    """A frame that is sorted in place, or has a column replaced, leaves the old arrays intact."""
    if isinstance(before, MemorySource) and isinstance(now, MemorySource):
        for name, old in before.whole.values.items():
            new = now.whole.values.get(name, old)
            if not isinstance(old, np.ndarray) or not isinstance(new, np.ndarray):
                continue
            moved = old.__array_interface__ != new.__array_interface__
            if moved and not np.array_equal(old, new, equal_nan=True):
                raise changed_error()
