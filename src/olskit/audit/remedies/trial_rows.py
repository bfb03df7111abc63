"""The rows that remedies are tried on: the fit's own, or a bounded sample of them in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit.audit.remedies.change import Change, changed_spec_of
from olskit.data.chunk import Chunk
from olskit.data.memory.coding import join
from olskit.data.memory.tables import MATRIX, MemoryTable
from olskit.design.learned.groups import Groups
from olskit.design.leaving_out import AtPositions
from olskit.design.selection import Selection
from olskit.errors import OlskitError
from olskit.formula.terms import RESPONSE
from olskit.linalg.arrays import Indices
from olskit.linalg.hashing import uniform
from olskit.results.arrays import columns_of
from olskit.results.fitting import columns_named, fit
from olskit.results.result import Result
from olskit.results.spec import Spec

# Enough to show a gain of 1% in the error, and few enough for a hundred fits a second.
TRIAL_ROWS = 10_000
# A wide model needs this many rows for each coefficient, or its held-out error is the sample's.
ROWS_PER_COEFFICIENT = 20
# A series is drawn in runs of this many rows, which keep their lags and their correlation.
RUN = 250
# Absorbed groups are drawn whole, if that leaves this many. Larger ones can spare rows.
FEWEST_GROUPS = 30


@dataclass(frozen=True)
class _Draw:
    """Keeps a row by a hash of its position or its group, whatever the chunks or the backend."""

    share: float
    run: int
    groups: Groups | None
    selection: Selection | None  # if the rows that it drops are of no use, even as lags

    def __call__(self, chunk: Chunk) -> list[Chunk]:
        keys = self.groups.codes(chunk) if self.groups else chunk.row_positions() // self.run
        rows = np.flatnonzero(uniform(keys) < self.share)
        drawn = chunk.take(rows)
        used = self.selection.rows(drawn).kept if self.selection and len(rows) else None
        return [drawn if used is None else drawn.take(used)]


def is_few(result: Result) -> bool:
    return result.estimate.nobs <= 2 * _wanted_rows(result)


def _wanted_rows(result: Result) -> int:
    return max(TRIAL_ROWS, ROWS_PER_COEFFICIENT * len(result.estimate.solution.names))


def on_trial_rows(result: Result, changes: Iterable[Change]) -> Result:
    """The fit's call, on few enough rows, with the columns that the changes need at hand."""
    estimate, link = result.estimate, result.linked()
    rows = link.plain.source.reduce(_size) if estimate.roles.freq else estimate.nobs
    share = _wanted_rows(result) / (rows or 1)
    share = 1 if share >= 1 / 2 else share  # too few are saved to be worth a sample's noise
    tied = link.spec.given().get("sigma") is not None  # a covariance of all the rows
    if tied or (share == 1 and isinstance(link.table, MemoryTable)):
        return result
    selection, timed = link.plain.selection, estimate.roles.time is not None
    specs = (changed_spec_of(result, change) for change in changes if link.spec.formula)
    more = [n for spec in specs for n in columns_named(spec) if n not in selection.request.values]
    more = [n for n in more if link.table.has(n) and n not in selection.request.labels]
    request = replace(selection.request, values=(*selection.request.values, *dict.fromkeys(more)))
    groups = link.regression.absorbed.factors[0] if link.regression.absorbed else None
    whole = groups if groups and groups.count * share >= FEWEST_GROUPS else None
    draw = _Draw(share, RUN if timed else 1, whole, None if timed else selection)
    parts = link.table.read(request).numbered().reduce(draw) or []
    if not sum(part.size for part in parts):
        return result
    columns = {name: join([part.labels[name] for part in parts]) for name in request.labels}
    columns |= {name: join([part.values[name] for part in parts]) for name in request.values}
    positions = np.concatenate([part.row_positions() for part in parts])
    try:
        return fit(_same_call(result, columns, positions))
    except OlskitError:  # the sample lacks something that the call names, such as a level
        return result


def _size(chunk: Chunk) -> int:
    return chunk.size


def _same_call(result: Result, columns: dict[str, Any], positions: Indices) -> Spec:
    """With X, y and any other vectors as named columns."""
    design, link = result.estimate.design, result.linked()
    spec, selection = link.spec, link.plain.selection
    if MATRIX in columns and design.matrix_names:
        matrix = columns_of(columns.pop(MATRIX), design.matrix_names)
        columns |= {name: matrix.fetch(name) for name in matrix.names}
    if RESPONSE in columns:
        columns[design.response_name] = columns.pop(RESPONSE)
    given = {key: f"<{key}>" if f"<{key}>" in columns else v for key, v in spec.given().items()}
    if "cluster" in given:
        given["cluster"] = [":".join(names) for names in selection.roles.cluster]
    given.pop("drop_rows", None)
    table = MemoryTable(list(columns), columns.__getitem__)
    at = tuple(
        (reason, AtPositions(np.flatnonzero(np.isin(positions, rule.positions))))
        for reason, rule in selection.filters
        if isinstance(rule, AtPositions) and np.isin(positions, rule.positions).any()
    )
    same = Spec.of(type(spec.model), spec.formula or design.formula_text, table, given)
    dot = design.formula.dot if spec.formula else ()
    return replace(same, left_out=replace(spec.left_out, at=at, dot=dot))
