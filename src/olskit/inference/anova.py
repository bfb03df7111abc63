"""Analysis of variance. Each term's sum of squares is that of y along some directions in Q."""

from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import qr

from olskit.design.design import Design
from olskit.design.layout import Run
from olskit.errors import OlskitError, listing
from olskit.formula.syntax import Node
from olskit.formula.terms import Term
from olskit.linalg.arrays import Matrix
from olskit.solve.solution import Solution

DEPENDENT = 1e-8


def term_directions(design: Design, solution: Solution, kind: int) -> dict[Term, Matrix]:
    """For each term, the orthonormal directions that it is tested along.

    Type 1 adds it to the terms before it, type 2 to all that do not contain it, and type 3 to all
    the others, with factors coded to sum to zero.
    """
    if isinstance(kind, bool) or kind not in (1, 2, 3):
        raise OlskitError(f"The type of an ANOVA is 1, 2 or 3, not {kind!r}.")
    terms = term_positions(design, solution)
    r_inverse, estimated = solution.r_inverse, solution.estimated
    if kind == 1:
        order = [at for places in terms.values() for at in places if estimated[at]]
        directions = qr(r_inverse[order[::-1]].T, mode="economic")[0].T[::-1]
        place = {at: row for row, at in enumerate(order)}
        return {t: directions[[place[at] for at in terms[t] if estimated[at]]] for t in terms}
    if kind == 3:
        return {term: _type_3(design, solution, term, terms[term]) for term in terms}
    products = [term for term in terms if len(term) > 1]
    result = {}
    for term, own in terms.items():
        above = [at for other in products if set(term) < set(other) for at in terms[other]]
        outer = only_in(solution, above, design)
        both = only_in(solution, above + own, design)
        rest = both - (both @ outer.T) @ outer
        result[term] = np.linalg.svd(rest, full_matrices=False)[2][: len(both) - len(outer)]
    return result


def term_positions(design: Design, solution: Solution) -> dict[Term, list[int]]:
    """Where each term's coefficients are. Instruments and the intercept are not terms."""
    place = {column: at for at, column in enumerate(solution.columns.tolist())}
    return {
        term: [place[column] for column in columns]
        for term, columns in design.layout.terms.items()
        if all(column in place for column in columns)
    }


def only_in(solution: Solution, positions: list[int], design: Design) -> Matrix:
    """The directions in the span of X that no column outside `positions` reaches."""
    rows = np.zeros((len(positions), len(solution.names)))
    rows[range(len(positions)), positions] = 1
    if solution.aliased and positions:
        assert design.shift is not None
        scale = np.where(solution.norms > 0, solution.norms, 1)
        null = qr(solution.null_space(design.shift) * scale[:, None], mode="economic")[0]
        left, singular, _ = np.linalg.svd(null[positions])
        rows = left[:, int((singular > DEPENDENT).sum()) :].T @ (rows * scale)
    if not len(rows):
        return np.zeros((0, solution.rank))
    return qr((rows @ solution.r_inverse).T, mode="economic")[0].T  # type: ignore[no-any-return]


def _type_3(design: Design, solution: Solution, term: Term, own: list[int]) -> Matrix:
    """Contrasts of the term's factors, averaged evenly over the factors that it is crossed with."""
    runs = design.layout.runs
    if not any(run.coding for run in runs):
        return only_in(solution, own, design)
    if solution.aliased:
        raise OlskitError(
            f"Type 3 sums of squares are not defined when columns are aliased, as here "
            f"({listing(solution.aliased, 3)}); an empty cell is the usual cause. Use type=2."
        )
    rows = []
    for run in (run for run in runs if run.term == term):
        choices = [(True,) if reduced else (True, False) for reduced in run.coding.values()]
        numeric = [variable for variable in run.variables if variable not in run.coding]
        for choice in product(*choices):
            varied = [factor for factor, chosen in zip(run.coding, choice, strict=True) if chosen]
            if numeric or varied:  # the grand mean belongs to no term
                rows.append(_contrast(design, numeric, varied)[:, solution.columns])
    if not rows:
        return np.zeros((0, solution.rank))
    return qr((np.vstack(rows) @ solution.r_inverse).T, mode="economic")[0].T  # type: ignore[no-any-return]


def _contrast(design: Design, numeric: list[Node], varied: list[Node]) -> Matrix:
    blocks = [
        (run, _run_contrast(design, run, [*numeric, *varied]))
        for run in design.layout.runs
        if set(run.variables) - set(run.coding) == set(numeric) and set(varied) <= set(run.coding)
    ]
    rows = np.zeros((len(blocks[0][1]), design.width))
    for run, block in blocks:
        rows[:, run.columns] = block
    return rows


def _run_contrast(design: Design, run: Run, varied: list[Node]) -> Matrix:
    maps: list[Any] = []
    for variable, width in zip(run.variables, run.widths, strict=True):
        values = np.eye(width)
        if variable in run.coding:
            levels = design.levels(variable)
            values = levels.contrasts(run.coding[variable])
            values = np.delete(values, list(levels.further_references), axis=0)  # all are one level
            values = np.diff(values, axis=0) if variable in varied else values.mean(axis=0)[None]
        maps.append(values)
    # Rows are put in the order of `varied`, which other runs may list differently.
    whole = reduce(np.kron, maps[::-1]).reshape(*map(len, maps[::-1]), len(run.columns))
    backwards = list(reversed(run.variables))
    axes = [backwards.index(variable) for variable in varied]
    return np.moveaxis(whole, axes, range(len(axes))).reshape(-1, len(run.columns))  # type: ignore[no-any-return]
