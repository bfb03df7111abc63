"""Larger models that the search for a bend proposes, and how each fares row by row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from olskit.audit.additions import CONSTANT, LOG_RESPONSE, RESET, Addition, Additions
from olskit.audit.rewriting import response_text, rewrite
from olskit.audit.rows import Rows, usable
from olskit.audit.search import SPANNED, added_test, forward, orthonormal, ranking
from olskit.audit.study import LEVEL, Study
from olskit.audit.variables import Variable
from olskit.formula.terms import Term
from olskit.inference.leverage import LEVERAGE_ONE
from olskit.inference.wald import Test
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import row_dots, times

# A further term must explain this share of the residual variance to join a remedy.
LEAST_SHARE = 0.015
ALTERNATIVES = 2


@dataclass(frozen=True)
class Curve:
    """More columns for the model. With F the additions, F·on_added − Q·on_basis is orthonormal."""

    additions: tuple[Addition, ...]
    on_added: Matrix
    on_basis: Matrix
    effects: Vector  # of those columns, on the residuals
    test: Test  # classical

    @property
    def rank(self) -> int:
        return len(self.effects)

    @property
    def variables(self) -> list[Variable]:
        return [variable for addition in self.additions for variable in addition.variables]

    @property
    def needs(self) -> set[int]:
        return set(np.flatnonzero(self.on_added.any(axis=1)).tolist())

    def columns(self, rows: Rows, added: Matrix) -> Matrix:
        used = np.flatnonzero(self.on_added.any(axis=1))
        return times(added[:, used], self.on_added[used]) - times(rows.q, self.on_basis)

    def residuals(self, rows: Rows, columns: Matrix, target: Vector) -> tuple[Vector, Vector]:
        """The larger model's residuals, and its 1 − h."""
        return target - columns @ self.effects, rows.free - row_dots(columns, columns)

    def trial(self, rows: Rows, added: Matrix) -> tuple[float, Matrix]:
        """PRESS, and the HC3 meat. A row that only the new columns fit earns them nothing."""
        columns = self.columns(rows, added)
        residuals, free = self.residuals(rows, columns, rows.e)
        errors = np.where(free > LEVERAGE_ONE, residuals / usable(free), rows.e / usable(rows.free))
        columns *= errors[:, None]
        return rows.total(errors * errors), rows.cross(columns, columns)


@dataclass(frozen=True)
class Logged:
    """The model for log y, with whatever terms that needs."""

    curve: Curve
    projection: Vector  # Qᵀ log y
    sigma: float
    advantage: float  # in BIC, with the Jacobian, over the best model for y itself
    simpler: bool  # it needs fewer terms than that model
    formula: str

    def standardised(self, rows: Rows, added: Matrix) -> Vector:
        target = added[:, LOG_RESPONSE] - rows.q @ self.projection
        residuals, free = self.curve.residuals(rows, self.curve.columns(rows, added), target)
        return residuals / np.sqrt(usable(free)) / self.sigma


@dataclass(frozen=True)
class Products:
    """Of the additions F, with the residual as their last column."""

    own: Matrix  # FᵀF
    basis: Matrix  # QᵀF
    mean_log: float  # of the response over its mean

    @property
    def floor(self) -> Vector:
        sizes = self.own.diagonal()
        return np.asarray((SPANNED * sizes + 1e-15 * sizes[CONSTANT]) * (sizes > 0))

    @property
    def residual(self) -> Matrix:
        return np.asarray(self.own - self.basis.T @ self.basis)

    def curve(
        self, chosen: Sequence[Addition], on_added: Matrix, df: float, target: int = -1
    ) -> Curve:
        along = self.own[target] - self.basis[:, target] @ self.basis
        effects = along @ on_added
        test = added_test(effects @ effects, len(effects), along[target], df)
        return Curve(tuple(chosen), on_added, self.basis @ on_added, effects, test)


@dataclass(frozen=True)
class Curves:
    reset: Curve
    path: list[Curve]  # each holds the one before
    alternatives: list[Curve]
    logged: Logged | None
    searched: int

    @property
    def all(self) -> list[Curve]:
        return [self.reset, *self.path, *self.alternatives]

    @property
    def suspected(self) -> Curve | None:
        """The largest model, if the classical test, which is quick to accuse, speaks for it."""
        return self.path[-1] if self.path and self.path[0].test.p * self.searched < LEVEL else None


def search_curves(study: Study, additions: Additions, products: Products) -> Curves:
    gram, floor, df = products.residual, products.floor, study.df
    # A spline in a variable with few values has knots that no row falls between.
    offered = [
        choice
        for choice in additions.choices
        if choice.kind != "spline"
        or orthonormal(gram, floor, choice.columns).shape[1] == len(choice.columns)
    ]
    choices = [(choice.variables, choice.columns) for choice in offered]

    def path(target: int) -> list[Curve]:
        steps = forward(gram, floor, choices, target, df, LEAST_SHARE)
        return [
            products.curve(
                [offered[step.choice] for step in steps[:count]],
                np.hstack([step.columns for step in steps[:count]]),
                df,
                target,
            )
            for count in range(1, len(steps) + 1)
        ]

    reset = products.curve((), orthonormal(gram, floor, RESET), df)
    curves = Curves(reset, path(-1), [], None, max(additions.searched, 1))
    if curves.suspected:
        order = ranking(gram, floor, dict(enumerate(c.columns for c in offered)), -1, df)
        for at in order[1 : 1 + ALTERNATIVES]:
            on_added = orthonormal(gram, floor, offered[at].columns)
            curves.alternatives.append(products.curve([offered[at]], on_added, df))
    if additions.response is None:
        return curves
    found = replace(curves, path=path(LOG_RESPONSE)).suspected
    curve = found or products.curve((), np.zeros((len(gram), 0)), df, LOG_RESPONSE)
    return replace(curves, logged=_logged(study, additions, products, curve, curves.suspected))


def _logged(
    study: Study, additions: Additions, products: Products, curve: Curve, rival: Curve | None
) -> Logged:
    """Box and Cox (1964): log y competes with y once it is scaled by the geometric mean."""
    assert additions.response is not None
    gram, count = products.residual, study.regression.nobs
    total = gram[LOG_RESPONSE, LOG_RESPONSE]
    rss = max(
        total - curve.effects @ curve.effects, 1e-15 * products.own[LOG_RESPONSE, LOG_RESPONSE]
    )
    plain = max(
        gram[-1, -1] - (rival.effects @ rival.effects if rival else 0), 1e-15 * gram[-1, -1]
    )
    geometric = (additions.response.origin + additions.response.mean) * math.exp(products.mean_log)
    dropped = _replaceable(study, products, curve, LOG_RESPONSE, rss)
    extra = curve.rank - len(dropped) - (rival.rank if rival else 0)
    advantage = count * math.log(plain / rss * (study.estimate.sigma / geometric) ** 2)
    return Logged(
        curve,
        products.basis[:, LOG_RESPONSE],
        math.sqrt(rss / (study.df - curve.rank)),
        advantage - extra * math.log(count),
        extra < 0,
        _formula(study, curve, dropped, f"log({response_text(study)})"),
    )


def curve_formula(study: Study, products: Products, curve: Curve) -> str:
    rss = products.own[-1, -1] - curve.effects @ curve.effects
    return _formula(study, curve, _replaceable(study, products, curve, -1, rss), None)


def _replaceable(
    study: Study, products: Products, curve: Curve, target: int, rss: float
) -> set[Variable]:
    """The variables whose logarithm can take their place, by BIC, rather than stand beside them."""
    solution, found = study.regression.solution, set()
    effects = solution.effects / study.estimate.sigma if target == -1 else products.basis[:, target]
    multiplied = {v for a in curve.additions if a.kind == "interaction" for v in a.variables}
    for addition in curve.additions:
        if addition.kind == "log" and not (variable := addition.variables[0]).crossed:
            loading = solution.loadings[variable.positions[0]]
            loading = loading / np.linalg.norm(loading)
            moved = loading @ curve.on_basis
            loss = (loading @ effects - moved @ curve.effects) ** 2 / (1 + moved @ moved)
            slight = rss * max(math.log(study.df) / study.df, 2 * LEAST_SHARE)
            if variable not in multiplied and loss < slight:
                found.add(variable)
    return found


def _formula(study: Study, curve: Curve, dropped: set[Variable], response: str | None) -> str:
    replaced: dict[Term, str | None] = {}
    added, spelling = [], {}
    for addition in curve.additions:
        if addition.kind in ("interaction", "intercept"):
            continue
        (variable,) = addition.variables
        text, degree = variable.node.text, 2 + (addition.kind == "cubic")
        polynomial = all(t[0] == variable.node or t[0].is_call("poly") for t in variable.terms)
        if addition.kind == "log" and variable not in dropped:
            added.append(f"log({text})")
        elif addition.kind in ("quadratic", "cubic") and (variable.crossed or not polynomial):
            first = 2 if len(variable.positions) == 1 else degree
            added += [f"I(center({text})^{power})" for power in range(first, degree + 1)]
        else:
            new = f"log({text})" if addition.kind == "log" else f"poly({text}, {degree})"
            spelling[variable] = _spline(addition) if addition.kind == "spline" else new
            replaced |= dict.fromkeys(variable.terms) | {variable.terms[0]: spelling[variable]}
    for addition in curve.additions:
        if addition.kind == "interaction":
            pair = addition.variables
            by_level = any(variable.levels for variable in pair)
            added.append(
                ":".join(_crossable(v, spelling) if by_level else v.node.text for v in pair)
            )
    return rewrite(study, replaced, added, response=response, intercept=not study.has_constant)


def _crossable(variable: Variable, spelling: dict[Variable, str]) -> str:
    """A factor must be crossed with a main effect as that is spelt, or a column is aliased."""
    main = variable.node if variable.column is not None else variable.terms[0][0]
    return spelling.get(variable, main.text)


def _spline(addition: Addition) -> str:
    (variable,) = addition.variables
    span = variable.range
    if len(variable.positions) > 2:  # it must be more supple than the basis that it replaces
        return f"ns({variable.node.text}, df={len(variable.positions) + len(addition.knots)})"
    digits = 2 - math.floor(math.log10(span.sd))
    knots = (round(span.origin + span.mean + span.sd * knot, digits) for knot in addition.knots)
    return f"ns({variable.node.text}, knots=[{', '.join(f'{knot + 0:.15g}' for knot in knots)}])"
