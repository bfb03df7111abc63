"""The call that made a fit, made again with changes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from olskit.design.leaving_out import incomplete_rows, left_out_by_user
from olskit.errors import VECTOR_NAMES, OlskitError, public_name
from olskit.formula.amending import amend
from olskit.inference.vcov.choice import kept_kind, wants_clusters
from olskit.models.model import Model
from olskit.results.arrays import ARRAY_COLUMNS, named_formula, named_table
from olskit.results.fitting import begin
from olskit.results.result import DataLink, Result
from olskit.results.spec import Spec, keywords


def refit(
    result: Result, formula: str | None, model: type[Model] | None, changes: Mapping[str, Any]
) -> Result:
    """The changed call, on the fit's rows."""
    spec, link = changed_spec(result, formula, model, changes), result.verified()
    same_data = (spec.formula is None) == (link.spec.formula is None) and "names" not in changes
    same_terms = spec.formula is link.spec.formula
    dropped = result.estimate.moments.dropped
    lacking = incomplete_rows(link.plain, dropped, ARRAY_COLUMNS if same_terms else ())
    dot = result.estimate.design.formula.dot if same_terms and same_data else ()
    again = begin(replace(spec, left_out=replace(lacking, dot=dot)))
    if same_data:  # or else its rows are those just verified
        _check_same_data(link, again.linked(), changes)
    return again


def changed_spec(
    result: Result, formula: str | None, model: type[Model] | None, changes: Mapping[str, Any]
) -> Spec:
    """Options that a new model does not take are left behind."""
    estimate, link = result.estimate, result.linked()
    spec, model = link.spec, model or type(link.spec.model)
    if spec.data is None:
        raise OlskitError("An updated fit cannot be fitted again. Fit all the rows at once.")
    options = {key: value for key, value in spec.given().items() if key in keywords(model)}
    if "vcov" not in changes and estimate.covariance and model is type(spec.model):
        kind = kept_kind(estimate.covariance, changes.get("lags"), changes.get("cluster"))
        changes = {**changes, "vcov": kind} if kind else changes
    if {"vcov", "cluster", "lags"} & set(changes):
        clustered = wants_clusters(changes.get("vcov"), changes.get("lags"))
        stale = {"vcov", "lags"} if clustered else {"vcov", "lags", "cluster"}
        options = {key: value for key, value in options.items() if key not in stale}
    if "drop_rows" in options:  # the user's list may have been edited since
        options["drop_rows"] = left_out_by_user(link.plain.selection)
    if isinstance(formula, str):
        formula = amend(named_formula(estimate.design), formula)
    if spec.formula is not None:
        first = spec.formula if formula is None else formula
        return Spec.of(model, first, spec.data, {**options, **changes})
    if formula is None and not (changes.get("variance") or changes.get("where")):
        arrays = spec.data
        layout = {"intercept": arrays.intercept, "names": arrays.names}
        return Spec.of(model, arrays.x, arrays.y, {**options, **layout, **changes})
    table = named_table(estimate.design, link.table)
    return Spec.of(model, formula or estimate.design.formula_text, table, {**options, **changes})


def _check_same_data(before: DataLink, after: DataLink, changes: Collection[str]) -> None:
    """The call has opened its data again, and a path or a query may now give other rows."""
    (earlier,), (later,) = before.plain.readings, after.plain.readings
    replaced = [name for name in VECTOR_NAMES if public_name(name).split()[0] in changes]
    by_position = before.by_position or after.by_position
    earlier.compare(later.source, by_position=by_position, but=replaced)
    old, new = earlier.request, later.request
    shared = {*old.values} & {*new.values} | {*old.labels} & {*new.labels}
    if shared <= VECTOR_NAMES and before.spec.formula is not None:
        earlier.compare(earlier.read_from(after.table, VECTOR_NAMES), by_position=by_position)
