"""The call that made a fit, made again with changes."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from olskit.data.memory import MATRIX, MemoryTable
from olskit.errors import OlskitError
from olskit.inference.vcov import kept_kind, wants_clusters
from olskit.results.context import Context
from olskit.results.estimate import Estimate
from olskit.results.new_data import RESPONSE, columns_of


def refit(
    estimate: Estimate,
    context: Context,
    formula: str | None,
    estimator: Any,
    changes: Mapping[str, Any],
) -> Any:
    """Options that a new estimator does not take are left behind."""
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
    return (estimator or call.estimator)(first, data, **options | dict(changes))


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
