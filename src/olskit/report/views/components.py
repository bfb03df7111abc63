"""A term's share of the fit, and the variable to plot it along: partial residuals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olskit.audit.measurements.variables import level_codes
from olskit.design.design import Design
from olskit.design.evaluate import evaluate
from olskit.design.learned.levels import label_text
from olskit.diagnostics.row_values import RowValues
from olskit.errors import OlskitError, unknown_name
from olskit.formula.functions import MENDS, SHIFTS, column_name
from olskit.formula.syntax import Node
from olskit.formula.terms import Term, term_label
from olskit.inference.anova import term_positions
from olskit.linalg.arrays import Vector
from olskit.report.views.cloud import Scatter
from olskit.report.views.input import PlotInput
from olskit.report.views.points import Points
from olskit.report.views.scatters import Axis


@dataclass(frozen=True)
class Component:
    """Terms that are drawn as one curve, such as `age` and `I(age^2)`."""

    axis: Axis
    names: tuple[str, ...]  # all that it answers to: its terms, coefficients and variable
    columns: tuple[int, ...]  # of a block
    interaction: bool = False

    @property
    def name(self) -> str:
        return str(self.axis.name)


def components(plotted: PlotInput) -> list[Component]:
    design, solution = plotted.estimate.design, plotted.estimate.solution
    families: dict[Node | Term, list[Term]] = {}
    for term, positions in term_positions(design, solution).items():
        if solution.estimated[positions].any():
            families.setdefault(_sole_column(design, term) or term, []).append(term)
    return [_component(plotted, key, terms) for key, terms in families.items()]


def find_component(plotted: PlotInput, name: str) -> Component:
    found = components(plotted)
    for component in sorted(found, key=lambda component: component.name != name):
        if name in component.names:
            return component
    plotted.check_estimated(name)
    raise unknown_name("term", name, [component.name for component in found])


def _sole_column(design: Design, term: Term) -> Node | None:
    """The one column of the data that a numeric term is a function of, in the same row."""
    if any(variable in design.factors for variable in term):
        return None
    nodes = [node for variable in term for node in variable.walk()]
    columns = {column_name(node): node for node in nodes if column_name(node) is not None}
    if len(columns) != 1 or any(node.is_call(*SHIFTS, *MENDS) for node in nodes):
        return None
    return next(iter(columns.values()))


def _component(plotted: PlotInput, key: Node | Term, terms: list[Term]) -> Component:
    design, term = plotted.estimate.design, terms[0]
    columns = tuple(column for each in terms for column in design.layout.terms[each])
    label, interaction = term_label(term), False
    if len(term) == 1 and term[0] in design.factors:
        levels = tuple(map(label_text, design.levels(term[0]).names))
        axis = Axis(label, partial(_level, term[0]), levels)
    elif len(columns) == 1:
        assert design.shift is not None
        unit = np.eye(1, design.width, columns[0])[0]
        axis = Axis(label, partial(_combination, unit, float(design.shift[columns[0]])))
        axis = replace(axis, dated=len(term) == 1 and _holds_dates(plotted, term[0]))
    elif isinstance(key, Node) or len(term) == 1:
        variable = key if isinstance(key, Node) else term[0].args[0]
        axis = Axis(
            variable.label, partial(_variable, variable), dated=_holds_dates(plotted, variable)
        )
    else:
        axis, interaction = Axis(label, partial(_combination, _slopes(plotted, columns), 0.0)), True
    names = [str(axis.name), *map(term_label, terms), *(design.layout.names[c] for c in columns)]
    names += [key.label] if isinstance(key, Node) else []
    return Component(axis, tuple(names), columns, interaction)


def _holds_dates(plotted: PlotInput, node: Node) -> bool:
    kinds = plotted.estimate.kinds
    return kinds is not None and kinds.held.get(str(column_name(node))) == "dates"


def _level(variable: Node, rows: RowValues) -> Vector:
    return level_codes(rows.diagnostics.design, variable, rows.raw).astype(np.float64)


def _variable(variable: Node, rows: RowValues) -> Vector:
    with np.errstate(all="ignore"):
        return rows.raw.of(evaluate(variable, rows.raw.chunk, rows.diagnostics.design.state))


def _combination(vector: Vector, shift: float, rows: RowValues) -> Vector:
    return rows.raw.times(vector) + shift


def _slopes(plotted: PlotInput, columns: tuple[int, ...]) -> Vector:
    """The coefficients of these columns of a block, and zero for the others."""
    residual = plotted.estimate.solution.residual.hi
    slopes = np.zeros(len(residual))
    slopes[list(columns)] = -residual[list(columns)]
    return slopes


def is_endogenous(plotted: PlotInput, component: Component) -> bool:
    return any(c in plotted.estimate.design.layout.endogenous for c in component.columns)


def partial_residuals(plotted: PlotInput, chosen: list[Component]) -> list[Scatter]:
    """The residual plus the component about its mean, as R's `residuals(type = "partial")`."""
    for component in chosen:
        if is_endogenous(plotted, component):
            raise OlskitError(
                f"`{component.name}` is endogenous, so its partial residuals would slope even if "
                'the model were right. Use plot("added_variable").'
            )
    slopes = [_slopes(plotted, component.columns) for component in chosen]
    sums = plotted.reduce(lambda rows: rows.raw.sums(rows.count))
    return [
        Scatter(
            partial(_partial, component.axis.values, own, float(own @ sums / sums[0])),
            len(component.axis.levels),
        )
        for component, own in zip(chosen, slopes, strict=True)
    ]


def _partial(
    across: Callable[[RowValues], Vector], slopes: Vector, mean: float, rows: RowValues
) -> Points:
    share = rows.raw.times(slopes) - mean
    salience, weight = np.abs(rows.whitened), rows.solved.weight
    return Points.of(rows, across(rows), share + rows.residual, salience, share, weight)
