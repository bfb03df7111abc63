"""New rows, each sent to the fit of its own group."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from olskit.data.opening import open_matrix, open_table
from olskit.design.design import Design
from olskit.design.learned.levels import find
from olskit.errors import OlskitError
from olskit.formula.terms import mentioned
from olskit.results.arrays import is_matrix
from olskit.results.many.grouping import BY, GroupedTable
from olskit.results.predict.new_data import open_new


def new_groups(design: Design, new: Any, names: tuple[str, ...], by: Any) -> GroupedTable:
    """`by` stands in for the columns `names` that made the fit's groups."""
    if by is None and names == (BY,):
        raise OlskitError("The groups were given as a vector, so pass the new rows' as by=.")
    if design.formula.from_arrays:
        table = open_matrix(new) if is_matrix(new) else open_table(new)
    else:
        table = open_new(design, new, [*mentioned(design.formula.text), *names])
    grouping = GroupedTable.of(table, list(names) if by is None else by, loads=True)
    if len(grouping.groups.names) != len(names):
        raise OlskitError(f"The groups have {len(names)} columns, so by= needs as many.")
    return grouping


def match(grouping: GroupedTable, known: Collection[tuple[Any, ...]]) -> Sequence[Any]:
    """For each new group, its key as the fit spells it: files do not always agree on a type."""
    columns = []
    for theirs, mine in zip(zip(*grouping.keys), zip(*known)):  # noqa: B905
        labels = list(dict.fromkeys(mine))
        places = find(as_array(labels), as_array(theirs)).tolist()
        columns.append(
            [own if at < 0 else labels[at] for at, own in zip(places, theirs, strict=True)]
        )
    return list(zip(*columns, strict=True))


def as_array(labels: Sequence[Any]) -> Any:
    return np.array(labels, object if isinstance(labels[0], str) else None)
