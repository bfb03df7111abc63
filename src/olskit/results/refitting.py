"""The call that made a fit, made again with changes."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from olskit.data.memory.tables import MATRIX, MemoryTable
from olskit.errors import VECTOR_NAMES, OlskitError, public_name
from olskit.inference.vcov.choice import kept_kind, wants_clusters
from olskit.results.context import Call, Context
from olskit.models.estimate import Estimate
from olskit.design.leaving_out import LeftOut, incomplete_rows, left_out_by_user
from olskit.results.predict.new_data import RESPONSE, columns_of


def refit(
    estimate: Estimate,
    context: Context,
    formula: str | None,
    estimator: Any,
    changes: Mapping[str, Any],
) -> Any:
    """The changed call, made without the rows that the fit lacked, on data that is the same."""
    before, call = context.call, changed_call(estimate, context, formula, estimator, changes)
    context.verify()
    same_terms = call.first is before.first
    lacking = incomplete_rows(
        context.plain, estimate.moments.dropped, (RESPONSE, MATRIX) if same_terms else ()
    )
    left_out = replace(
        lacking,
        at=lacking.at + LeftOut.of(call.options.get("drop_rows")).at,
        dot=estimate.design.formula.dot if same_terms and "names" not in changes else (),
    )
    fit = call.estimator(call.first, call.data, **{**call.options, "drop_rows": left_out})
    if call.data is before.data and "names" not in changes:  # other tables hold the rows verified
        _check_same_data(context, fit._context, changes)
    made = replace(fit._context.call, options=call.options)
    return replace(fit, _context=replace(fit._context, call=made))


def changed_call(
    estimate: Estimate,
    context: Context,
    formula: str | None,
    estimator: Any,
    changes: Mapping[str, Any],
) -> Call:
    """The fit's call with changes. Options that a new estimator does not take are left behind."""
    call = context.call
    if call.data is None:
        raise OlskitError("An updated fit cannot be fitted again. Fit all the rows at once.")
    options, first, data = dict(call.options), call.first, call.data
    if estimator is not None and estimator is not call.estimator:
        accepted = inspect.signature(estimator).parameters
        options = {key: value for key, value in options.items() if key in accepted}
    if "vcov" not in changes and estimate.covariance and estimator in (None, call.estimator):
        kind = kept_kind(estimate.covariance.kind, changes.get("lags"), changes.get("cluster"))
        changes = {**changes, "vcov": kind} if kind else changes
    if {"vcov", "cluster", "lags"} & set(changes):
        clustered = wants_clusters(changes.get("vcov"), changes.get("lags"))
        stale = {"vcov", "lags"} if clustered else {"vcov", "lags", "cluster"}
        options = {key: value for key, value in options.items() if key not in stale}
    if not isinstance(first, str) and (formula is not None or changes.get("variance")):
        first, data = formula or estimate.formula, _named(estimate, context)
        options.pop("names", None)
        options.pop("intercept", None)
    elif formula is not None:
        first = formula
    if options.get("drop_rows") is not None:  # the user's list may have been edited since
        options["drop_rows"] = left_out_by_user(context.plain.selection)
    return Call(estimator or call.estimator, first, data, options | dict(changes))


def _check_same_data(before: Context, after: Context, changes: Collection[str]) -> None:
    """The call has opened its data again, and a path or a query may now give other rows."""
    (earlier,), (later,) = before.plain.readings, after.plain.readings
    replaced = [name for name in VECTOR_NAMES if public_name(name).split()[0] in changes]
    by_position = before.by_position or after.by_position
    earlier.compare(later.source, by_position=by_position, but=replaced)
    old, new = earlier.request, later.request
    shared = {*old.values} & {*new.values} | {*old.labels} & {*new.labels}
    if shared <= VECTOR_NAMES and isinstance(before.call.first, str):
        earlier.compare(earlier.read_from(after.table, VECTOR_NAMES), by_position=by_position)


def _named(estimate: Estimate, context: Context) -> MemoryTable:
    """The X and y of an `(X, y)` call as one table, so that a formula can name their columns."""
    table, names = context.table, estimate.design.matrix_names
    if not isinstance(table, MemoryTable):
        raise OlskitError("To change the terms of a distributed (X, y) fit, fit it by a formula.")
    columns = table if names is None else columns_of(table.fetch(MATRIX), names)
    response, y = estimate.response, table.extras[RESPONSE]
    return replace(
        table,
        names=[*columns.names, response],
        fetch=lambda name: y if name == response else columns.fetch(name),
        extras={},
    )
