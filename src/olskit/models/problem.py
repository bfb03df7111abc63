"""What a model is given to fit: a formula, a table, and the roles of the table's other columns."""

from dataclasses import dataclass, replace

from olskit import limits
from olskit.data.rereading import Reading
from olskit.data.source import Table
from olskit.design.building import arrange, check_columns, learn_sample, select
from olskit.design.constant_column import sparse_levels, with_constant_column
from olskit.design.leaving_out import LeftOut
from olskit.design.sample import Sample
from olskit.design.sampling_weights import with_mean_weight
from olskit.design.selection import ROW_ORDER_NAME, Roles
from olskit.errors import OlskitError
from olskit.formula.terms import Formula
from olskit.solve.absorbing.demeaning import Absorbed, absorb
from olskit.solve.absorbing.panel import Panel, find_panel


@dataclass(frozen=True)
class Problem:
    formula: Formula
    table: Table
    roles: Roles
    left_out: LeftOut
    solver: str
    columns: list[str]  # those that `.` may stand for
    matrix_names: tuple[str, ...] | None  # of the columns of a regressor that is a matrix

    def sample(
        self, *others: Formula, ordered: bool = False, shifted: bool = False
    ) -> tuple[Sample, Panel | None]:
        """The rows that the formula and any `others` can use, and the factors to absorb.

        `ordered` sorts them by time. `shifted` centres even sparse columns that are far from zero.
        """
        formula = self.formula
        selection = self.left_out.select(select((formula, *others), self.roles))
        if selection.lags and self.roles.freq is not None:
            raise OlskitError("freq repeats rows, but lags need one row for each period.")
        check_columns(self.table, selection)
        reading = Reading(self.table, selection.request, self.table.read(selection.request))
        source = self.left_out.source(reading)
        if self.roles.time == ROW_ORDER_NAME:
            source = source.in_fixed_order()
        source, timeline = arrange(source, selection, ordered=ordered)
        panel = None
        if formula.absorbed:
            panel, selection = find_panel(source, selection, formula)
        selection = with_mean_weight(source, selection)
        if panel is not None and panel.cells.weight is not None:  # as the rows' weights are scaled
            weight = panel.cells.weight / selection.roles.mean_weight
            panel = replace(panel, cells=replace(panel.cells, weight=weight))
        constant, far = sparse_levels(source) if self.matrix_names else (None, False)
        sample = learn_sample(
            formula, source, selection, timeline, self.matrix_names, shifted and far, (reading,)
        )
        return with_constant_column(sample, constant) if formula.from_arrays else sample, panel

    def demeaned(self) -> tuple[Sample, Absorbed | None]:
        """The sample with any absorbed effects taken out."""
        sample, panel = self.sample()
        if panel is None:
            return sample, None
        limits.check_columns(len(sample.names) - 1)
        return absorb(sample, panel)
