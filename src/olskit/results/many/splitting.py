"""One call as many: a key and a changed `Spec` for each group and response."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit.data.memory.columns import is_instance
from olskit.data.memory.tables import MemoryTable
from olskit.data.opening import open_table
from olskit.data.rereading import changed_error
from olskit.design.building import check_columns, select
from olskit.errors import OlskitError
from olskit.formula.arguments import references
from olskit.linalg.threads import serial_blas
from olskit.results.fitting import columns_named, fit, open_problem
from olskit.results.many.batch import Batch, fit_batch
from olskit.results.many.grouping import BY, GroupedTable, by_names
from olskit.results.many.responses import listed_responses, response_specs, with_response
from olskit.results.result import Result
from olskit.results.spec import Spec


@dataclass(frozen=True)
class Split:
    """The fits in order of group, and then of `specs`."""

    grouping: GroupedTable | None
    specs: list[Spec]
    key_names: tuple[str, ...]
    keys: list[Any]
    batch: Batch | None
    pandas: bool
    ungrouped: int  # the rows whose group is missing

    def spec(self, at: int) -> Spec:
        group, at = divmod(at, len(self.specs))
        spec = self.specs[at]
        return spec if self.grouping is None else self.grouping.spec(spec, group)

    def fit(self, at: int) -> Result:
        result = fit(self.spec(at))
        if self.batch and self.batch.solved[at] and not self.batch.agrees(at, result.estimate):
            raise changed_error("some of its rows now give other estimates")
        return result


def split(spec: Spec, by: Any, models: dict[str, dict[Any, Any]]) -> Split:
    """`models` may name one more part of the key, with the model for each of its values."""
    names, each = by_names(by), response_specs(spec)
    key_names = (*("group" if name == BY else name for name in names), *["response"] * bool(each))
    variants = {(key,): one for key, one in each.items()} or {(): spec}
    nodes = () if spec.formula is None else listed_responses(spec.formula)
    if spec.formula is None:
        table = replace(next(iter(variants.values())).data, names=None).open(False)[1]
        if names and not isinstance(table, MemoryTable):
            raise OlskitError("by= takes X and y in memory. For other data, write a formula.")
    else:
        table = open_table(spec.data, [*columns_named(spec), *(n for n in names if n != BY)])
        variants = {key: replace(one, data=table) for key, one in variants.items()}
    # Neither the groups nor the other responses are among the regressors that `.` stands for.
    taken = {*names, *(name for node in nodes for name, _ in references(node))}
    if not taken.isdisjoint(table.names):
        left_out = replace(spec.left_out, dot=tuple(n for n in table.names if n not in taken))
        variants = {key: replace(one, left_out=left_out) for key, one in variants.items()}
    for name, choices in models.items():
        key_names += (name,)
        variants = {
            (*key, value): replace(one, model=model)
            for key, one in variants.items()
            for value, model in choices.items()
        }
    if len(set(key_names)) < len(key_names):
        raise OlskitError(f"The keys have a `{key_names[-1]}` of their own. Rename that column.")
    specs = list(variants.values())
    problem = open_problem(specs[0])
    for formula in (
        with_response(problem.formula, node) for node in nodes or [problem.formula.response]
    ):
        check_columns(problem.table, select((formula,), problem.roles))
    grouping = GroupedTable.of(table, by) if names else None
    if grouping is not None and not grouping.keys:
        raise OlskitError(f"No row has a value of `{key_names[0]}`, so there are no groups.")
    ungrouped = int(grouping.counts[0]) if grouping else 0
    if grouping is not None and problem.left_out.at:
        grouping = grouping.without(problem.left_out.at[0][1].positions)
    keys = [group + key for group in (grouping.keys if grouping else [()]) for key in variants]
    responses = (
        _matrix(spec.data.y, table) if each and not nodes else nodes or [problem.formula.response]
    )
    batch = None
    if responses is not None and not set(nodes) & set(problem.formula.variables):
        # A fault in some rows belongs to their group, whose own fit will name it.
        with serial_blas(), suppress(OlskitError), np.errstate(all="ignore"):
            batch = fit_batch(specs[0], problem, grouping, responses)
    keys = keys if key_names[1:] else [key for (key,) in keys]
    return Split(grouping, specs, key_names, keys, batch, table.is_pandas, ungrouped)


def _matrix(y: Any, table: Any) -> Any:
    """`y` as an array, if it is plain numbers in the order of the table's rows."""
    index = getattr(table, "index", None)
    if is_instance(y, "pandas", "DataFrame") and not y.index.equals(index):
        return None
    if not isinstance(table, MemoryTable) or isinstance(y, np.ma.MaskedArray):
        return None
    matrix = np.asarray(y)
    return matrix if matrix.dtype.kind in "biuf" else None
