"""The columns of reference levels, where a factor is coded with all its levels.

In `treated:C(period, ref=3) | unit + period`, only the data shows that the term's columns add up to
something that the model has already. One must then go, and the others become differences from it.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from olskit.design.evaluate import State
from olskit.design.layout import Layout, Run
from olskit.design.learned.levels import Levels
from olskit.formula.arguments import options
from olskit.formula.syntax import Node
from olskit.formula.terms import Term


@dataclass(frozen=True)
class Reference:
    """A column of `term` in which `factor` is at its reference level."""

    column: int
    term: Term
    factor: Node

    @property
    def chosen(self) -> bool:
        """Whether the formula names the level, which is otherwise just the first."""
        return self.factor.is_call("C") and options(self.factor)["ref"] is not None


def reference_columns(runs: Iterable[Run], state: State) -> list[Reference]:
    found = []
    for run in runs:
        for axis, factor in enumerate(run.variables):
            if factor in run.indicators and not run.coding[factor]:
                levels = state[factor.text]
                assert isinstance(levels, Levels)
                grid = np.reshape(run.columns, run.widths, order="F")
                columns = np.ravel(grid.take(levels.reference, axis)).tolist()
                found += [Reference(column, run.term, factor) for column in columns]
    return found


def references_last(layout: Layout, state: State, columns: list[int]) -> list[int]:
    """`columns` in the order in which to keep them, since the last of a dependency is aliased.

    A reference goes after the rest of its term. One that the formula names goes after the other
    terms too, but exogenous columns, endogenous ones and instruments do not mix.
    """
    found = reference_columns(layout.runs, state)
    parts = layout.exogenous, layout.endogenous, layout.instruments
    after = {r.column: layout.terms[r.term][-1] for r in found}
    after |= {r.column: part[-1] for r in found if r.chosen for part in parts if r.column in part}
    chosen = Counter(r.column for r in found if r.chosen)
    factors = Counter(r.column for r in found)
    return sorted(columns, key=lambda at: (after.get(at, at), chosen[at], factors[at]))
