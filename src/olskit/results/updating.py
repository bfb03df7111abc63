"""A fit with more rows, under the design that it already has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from olskit.data.chain import Chain, appended
from olskit.data.chunk import Chunk, Request
from olskit.data.rereading import Reading
from olskit.data.source import Source, Table, merge
from olskit.data.text.units import check_units
from olskit.design.building import read, rounding, select
from olskit.design.kinds import conform, conformed
from olskit.design.leaving_out import still_left_out
from olskit.design.sample import Blocks, Moments, Sample
from olskit.design.sampling_weights import with_mean_weight
from olskit.design.selection import Selection
from olskit.errors import OlskitError
from olskit.inference.vcov.choice import covariance
from olskit.linalg.extended import extend
from olskit.models.estimate import Estimate, Feature, Fitted
from olskit.models.ols import least_squares
from olskit.results.fitting import assemble
from olskit.results.predict.new_data import open_new
from olskit.results.result import DataLink, Result
from olskit.results.roles import attach
from olskit.solve.regression import regress


def update(result: Result, new: Any, y: Any, given: dict[str, Any]) -> Result:
    """Classical errors follow from the cross-products. The others need every residual again."""
    estimate, link = result.estimate, result.link
    design, roles, vcov = estimate.design, estimate.roles, estimate.covariance
    selection = select((design.formula,), roles, True, design.factors)
    if not estimate.supports(Feature.UPDATE) or estimate.effects or selection.lags:
        raise OlskitError("update() is for OLS and WLS without absorbed effects or lags.")
    assert vcov is not None and design.shift is not None
    if not estimate.moments.gram.hi.size:
        raise OlskitError("A fit with more columns than rows cannot be updated. Fit again.")
    if vcov.kind in ("HAC", "DK") or (vcov.kind != "classical" and link is None):
        raise OlskitError(
            f"{vcov.kind} errors cannot be updated "
            + ("at all" if vcov.kind in ("HAC", "DK") else "without the earlier rows")
            + '. Fit with vcov="classical", which needs only the cross-products.'
        )
    fresh, table = _new_sample(estimate, selection, new, y, given)
    if link is not None:  # dependencies are judged by the coarser of the two roundings
        fresh = replace(fresh, rounding=np.maximum(fresh.rounding, link.plain.rounding))
    solver = "svd" if estimate.solution.minimum_norm else "auto"

    def assembled(fitted: Fitted) -> Estimate:
        updated = assemble(fitted, covariance(fitted.regression, vcov.name), table)
        return replace(updated, pandas=estimate.pandas, kinds=estimate.kinds)

    if vcov.kind == "classical":
        usable, dropped = fresh.source.reduce(partial(_usable, selection)) or (0, {})
        if not usable:
            moments = replace(estimate.moments, dropped=merge(estimate.moments.dropped, dropped))
            return Result(replace(estimate, moments=moments))
        _check_constant(fresh)
        joined = regress(fresh, solver, moments=_joined(estimate.moments, fresh))
        return Result(assembled(least_squares(joined)))
    assert link is not None
    link.verify()
    earlier = link.plain
    readings = appended(earlier.readings, *fresh.readings)
    selection = replace(selection, filters=still_left_out(earlier.selection, selection))
    source = Chain.of(readings, link.by_position)
    selection = with_mean_weight(source, selection)
    both = replace(fresh, source=source, blocks=Blocks(design, selection), readings=readings)
    _check_constant(both)
    fitted, spec = least_squares(regress(both, solver)), replace(link.spec, data=None)
    return Result(assembled(fitted), DataLink(spec, _Unlabelled(table.names), fitted))


def _new_sample(
    estimate: Estimate, selection: Selection, new: Any, y: Any, given: dict[str, Any]
) -> tuple[Sample, Table]:
    design, names = estimate.design, selection.request.names
    assert design.shift is not None
    table, vectors = attach(open_new(design, new, names, y), given)
    for role in given:
        had, has = getattr(estimate.roles, role), getattr(vectors, role)
        if has and has != had:
            how = "in another form" if had else "not given"
            raise OlskitError(
                f"In the fit, {role}= was {how}. Give it to the fit and to update() alike."
            )
        if not has and f"<{role}>" in names:
            raise OlskitError(f"The fit was given {role} as a vector, so pass {role}= to update().")
    source, _ = read(table, selection)
    check_units(estimate.data_notes, table.notes)
    known = design.layout.names, design.shift, rounding(design, source.head())
    change = partial(conform, estimate.kinds, None)
    reading = Reading(table, selection.request, source, conform=change)
    source = conformed(source, change)
    return Sample(source, Blocks(design, selection), *known, readings=(reading,)), table


def _check_constant(sample: Sample) -> None:
    at, left = sample.design.constant_column, sample.design.constant_left
    if at is None:
        return
    gram = sample.moments().gram.hi
    if not np.allclose(
        [gram[0, at], gram[at, at]], gram[0, 0] * left ** np.array([1, 2]), 1e-12, 0
    ):
        raise OlskitError(
            f"`{sample.names[at]}` was constant, and so was taken as the intercept, but it varies "
            "in the new rows. Fit all the rows at once."
        )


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
class _Unlabelled(Table):
    """The table of an updated fit, whose rows came from several."""

    names: Sequence[str]

    def read(self, request: Request) -> Source:
        raise OlskitError("An updated fit cannot read further columns. Fit all the rows at once.")
