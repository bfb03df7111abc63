"""Ordinary and weighted least squares on a sample: the result that inference starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from olskit.data.memory.tables import MemorySource
from olskit.design.references import references_last
from olskit.design.sample import Moments, Sample
from olskit.errors import OlskitError, counted
from olskit.solve.absorbing.demeaning import Absorbed
from olskit.solve.least_squares import find_constant, solve
from olskit.solve.minimum_norm import shortest, solve_wide
from olskit.solve.solution import Solution
from olskit.solve.wide import wide_rows


@dataclass(frozen=True)
class Regression:
    """A solution, with the sample (whitened or demeaned, if need be) that it solves."""

    sample: Sample
    solution: Solution
    moments: Moments
    absorbed: Absorbed | None = None

    @property
    def nobs(self) -> float:
        return self.moments.nobs

    @property
    def parameters(self) -> float:
        return self.solution.rank + (self.absorbed.df if self.absorbed else 0)

    @property
    def df_resid(self) -> float:
        return self.nobs - self.parameters

    def on(self, sample: Sample, columns: list[int], response: int = -1) -> "Regression":
        """Another regression on the same rows."""
        return Regression(sample, *solve(sample, columns, response), self.absorbed)


def regressors(sample: Sample) -> list[int]:
    """The columns of a block that have coefficients. A constant column of X becomes column 0."""
    design = sample.design
    formula, layout = design.formula, design.layout
    columns = [*layout.exogenous, *layout.endogenous]
    if design.constant_column is not None:
        columns.remove(design.constant_column)
    elif not formula.intercept or formula.absorbed:
        return columns
    return [0, *columns]


def regress(
    sample: Sample,
    solver: str = "auto",
    absorbed: Absorbed | None = None,
    moments: Callable[[int], Moments] | None = None,
    slack: float = 1.0,
) -> Regression:
    columns = regressors(sample)
    if not columns and absorbed is None:
        raise OlskitError("The formula has no terms and no intercept, so there is nothing to fit.")
    source, own = sample.source, moments is None
    if own and solver == "svd" and (rows := wide_rows(sample)) is not None:
        solution = name_intercept(sample, solve_wide(sample, rows, columns))
        return Regression(sample, solution, rows.moments, absorbed)
    if own and isinstance(source, MemorySource) and sample.selection.roles.freq is None:
        _check_identified(len(columns), source.whole.size or np.inf)
    if solver != "svd":
        _check_identified(len(columns), (moments or sample.moments)(0).nobs)
    route = solver if own else "auto"
    solution, taken = solve_from_references(sample, columns, -1, route, moments, slack)
    if absorbed is None:
        solution = find_constant(sample, solution, taken)
    if solver == "svd":
        solution = shortest(sample, solution)
    return Regression(sample, name_intercept(sample, solution), taken, absorbed)


def solve_from_references(
    sample: Sample,
    columns: list[int],
    response: int = -1,
    solver: str = "auto",
    moments: Callable[[int], Moments] | None = None,
    slack: float = 1.0,
) -> tuple[Solution, Moments]:
    """As `solve`, but of dependent columns, that of a reference level is the one left out."""
    solution, taken = solve(sample, columns, response, solver, moments, slack)
    if not solution.aliased or solver == "svd":
        return solution, taken
    order = references_last(sample.design.layout, sample.design.state, columns)
    if order == columns:
        return solution, taken
    solution, taken = solve(sample, order, response, solver, moments, slack)
    place = {column: at for at, column in enumerate(order)}
    return solution.in_order(np.array([place[column] for column in columns])), taken


def name_intercept(sample: Sample, solution: Solution) -> Solution:
    """A constant column of X lends the intercept its name. New rows get it whatever they hold."""
    column = sample.design.constant_column
    if column is None:
        return solution
    value = sample.design.constant_value
    if not sample.design.formula.intercept:
        # The caller asked for no intercept, so new rows follow the column. The fit's own rows
        # are left as they were.
        residual = solution.residual.copy()
        residual.hi[column] = -solution.coef[0] / value
        residual.hi[0] -= residual.hi[column] * sample.design.constant_left
        solution = replace(solution, residual=residual)
    return solution.with_intercept_at(column - 1, sample.names[column], value)


def _check_identified(coefficients: int, rows: float) -> None:
    if coefficients > rows:
        raise OlskitError(
            f"The model has {coefficients:,} coefficients but only {counted(rows, 'row')}, so it "
            'is not identified. Use fewer terms, ridge() or lasso(), or solver="svd" for the '
            "minimum-norm solution."
        )
