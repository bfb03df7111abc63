"""A fit with another covariance, or with more rows, without starting again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from olskit.data.chunk import Chunk, Request
from olskit.data.source import Source, Table, merge
from olskit.design.building import read, rounding, select
from olskit.design.sample import Blocks, Moments, Sample
from olskit.design.selection import Selection
from olskit.errors import OlskitError, listing, public_name
from olskit.estimators.regression import regress
from olskit.inference.instrument_tests import instrument_tests
from olskit.inference.vcov import choose, covariance
from olskit.linalg.extended import extend
from olskit.results.assembly import assemble
from olskit.results.context import Context, changed_error, reproduces
from olskit.results.estimate import Estimate
from olskit.results.new_data import open_new
from olskit.results.questions import sampling_covariance
from olskit.results.roles import attach

S = TypeVar("S")


def with_vcov(
    estimate: Estimate, context: Context, vcov: Any, lags: Any, given: dict[str, Any]
) -> tuple[Estimate, Context]:
    sampling_covariance(estimate, "another covariance")
    table, new = attach(context.table, given)
    old, sample = estimate.roles, context.regression.sample
    clustered = vcov is None or str(vcov).lower().startswith(("cr", "clu"))
    roles = replace(
        old,
        cluster=new.cluster or (old.cluster if clustered and lags is None else ()),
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


def update(
    estimate: Estimate, context: Context | None, new: Any, y: Any, given: dict[str, Any]
) -> tuple[Estimate, Context | None]:
    """Classical errors follow from the cross-products. The others need every residual again."""
    design, roles, spread = estimate.design, estimate.roles, estimate.covariance
    selection = select((design.formula,), roles, True, design.factors)
    if estimate.method not in ("OLS", "WLS") or estimate.effects or selection.lags:
        raise OlskitError("update() is for OLS and WLS without absorbed effects or lags.")
    assert spread is not None and design.shift is not None
    if not estimate.moments.gram.hi.size:
        raise OlskitError("A fit with more columns than rows cannot be updated. Fit again.")
    if spread.kind in ("HAC", "DK") or (spread.kind != "classical" and context is None):
        raise OlskitError(
            f"{spread.kind} errors cannot be updated "
            + ("at all" if spread.kind in ("HAC", "DK") else "without the earlier rows")
            + '. Fit with vcov="classical", which needs only the cross-products.'
        )
    table = open_new(design, new, selection.request.names, y)
    for name in selection.request.names:
        role = public_name(name)
        if role in given and given[role] is not None:
            table = table.vector(name, given[role]) if name != role else table
        elif name != role and name in ("<weights>", "<freq>", "<cluster>", "<cluster 2>"):
            raise OlskitError(f"The fit was given {role} as a vector, so pass {role}= to update().")
    source, _ = read(table, selection)
    blocks = Blocks(design, selection)
    fresh = Sample(
        source, blocks, design.layout.names, design.shift, rounding(design, source.head())
    )
    if spread.kind == "classical":
        usable, dropped = source.reduce(partial(_usable, selection)) or (0, {})
        if not usable:
            moments = replace(estimate.moments, dropped=merge(estimate.moments.dropped, dropped))
            return replace(estimate, moments=moments), None
        regression = regress(fresh, moments=_joined(estimate.moments, fresh))
        return assemble(
            estimate.method, regression, covariance(regression, "classical"), table
        ), None
    assert context is not None
    context.verify()
    earlier = context.regression.sample
    if earlier.selection.filters:
        raise OlskitError("A fit that was told to leave rows out cannot be updated. Fit again.")
    count = int(estimate.nobs) + sum(estimate.moments.dropped.values())
    both = replace(fresh, source=_Chained(earlier.source, source, count))
    regression = regress(both)
    updated = assemble(estimate.method, regression, covariance(regression, spread.kind), table)
    call = replace(context.call, data=None)
    return replace(updated, pandas=False), Context(call, _Unlabelled(table.names), regression, both)


def _usable(selection: Selection, chunk: Chunk) -> tuple[int, dict[str, int]]:
    rows = selection.rows(chunk)
    return chunk.size if rows.kept is None else len(rows.kept), rows.dropped


def _joined(earlier: Moments, fresh: Sample) -> Callable[[int], Moments]:
    def moments(slices: int) -> Moments:
        # Once extended precision has been needed, it is kept, since old rows cannot be read again.
        # If it is first needed now, the old rows' rounding met its bound, and still does.
        slices = max(slices, earlier.slices)
        later = fresh.moments(slices)
        return Moments(
            extend(earlier.gram) + later.gram,
            slices,
            earlier.nobs + later.nobs,
            earlier.log_precision + later.log_precision,
            merge(earlier.dropped, later.dropped),
        )

    return moments


@dataclass(frozen=True)
class _Chained(Source):
    first: Source
    second: Source
    first_rows: int

    @property
    def distributed(self) -> bool:  # type: ignore[override]
        return self.first.distributed or self.second.distributed

    def head(self) -> Chunk:
        return self.first.head()

    def reduce(self, summarise: Callable[[Chunk], S | None]) -> S | None:
        offset = self.first_rows

        def later(chunk: Chunk) -> S | None:
            start, place_start = chunk.start + offset, chunk.place_start + offset
            return summarise(replace(chunk, start=start, place_start=place_start))

        return merge(self.first.reduce(summarise), self.second.reduce(later))  # type: ignore[no-any-return]


@dataclass(frozen=True)
class _Unlabelled(Table):
    """The table of an updated fit, whose rows came from several."""

    names: Sequence[str]

    def read(self, request: Request) -> Source:
        raise OlskitError("An updated fit cannot read further columns. Fit all the rows at once.")
