"""Which columns are an event study's: those of each term with an `i()`."""

from dataclasses import dataclass

import numpy as np

from olskit.design.design import Design
from olskit.formula.functions import multiplier
from olskit.formula.syntax import Node
from olskit.formula.terms import Term
from olskit.linalg.arrays import Indices, Vector


@dataclass(frozen=True, eq=False)
class EventStudy:
    term: Term
    period: Node  # the first argument of `i()`
    treated: Node | None  # and the second
    columns: Indices  # of a block, as in `Solution.columns`
    #: One for each column. They repeat if the term is crossed with a factor, such as a cohort.
    periods: Vector
    references: Vector  # the periods that have no column


def event_studies(design: Design) -> list[EventStudy]:
    studies = []
    for term in design.layout.terms:
        factor = next((variable for variable in term if variable.is_call("i")), None)
        runs = [run for run in design.layout.runs if run.term == term and factor in run.coding]
        if factor is None or not runs:
            continue
        levels, at = design.levels(factor), []
        for run in runs:
            cells = np.unravel_index(np.arange(len(run.columns)), run.widths, order="F")
            at.append(levels.shown(run.coding[factor])[cells[run.variables.index(factor)]])
        shown, columns = np.concatenate(at), np.concatenate([run.columns for run in runs])
        labels = levels.names[shown], np.delete(levels.names, shown)
        studies.append(EventStudy(term, factor.args[0], multiplier(factor), columns, *labels))
    return studies
