"""Larger models that the search for a curve proposes, and how each fares row by row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL
from olskit.audit.measurements.candidates import (
    CONSTANT,
    LOG_RESPONSE,
    RESET,
    Candidate,
    Candidates,
)
from olskit.audit.measurements.selection import FEWEST_DF, forward, ranking
from olskit.audit.measurements.variables import Variable
from olskit.diagnostics.added_columns import SPANNED, added_test, explained, orthonormal
from olskit.diagnostics.row_values import RowValues, usable
from olskit.inference.leverage import LEVERAGE_ONE
from olskit.inference.wald import Test
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import row_dots, times

# A further term must explain this share of the residual variance to join a remedy.
LEAST_SHARE = 0.015
MOST_PEARSON = 1.2  # times the expected sum of squares: chance seldom gives more
RUNNERS_UP = 3  # of curves, and as many of products


@dataclass(frozen=True)
class Curve:
    """More columns for the model. With F the candidates, F·on_added − Q·on_basis is orthonormal."""

    candidates: tuple[Candidate, ...]
    on_added: Matrix
    on_basis: Matrix
    effects: Vector  # of those columns, on the residuals
    test: Test  # classical
    #: Others that are beyond chance alone, in case those chosen do not hold up when fitted.
    runners_up: tuple[Candidate, ...] = ()

    @property
    def rank(self) -> int:
        return len(self.effects)

    @property
    def leads(self) -> tuple[Candidate, ...]:
        return self.candidates + self.runners_up

    @property
    def variables(self) -> list[Variable]:
        return [variable for candidate in self.candidates for variable in candidate.variables]

    @property
    def curved(self) -> tuple[str, ...]:
        return tuple(c.variables[0].node.label for c in self.candidates if len(c.variables) == 1)

    @property
    def crossed(self) -> tuple[str, ...]:
        pairs = (c.variables for c in self.candidates if len(c.variables) == 2)
        return tuple(f"{a.node.label}:{b.node.label}" for a, b in pairs)

    @property
    def needs(self) -> set[int]:
        return set(np.flatnonzero(self.on_added.any(axis=1)).tolist())

    def columns(self, rows: RowValues, added: Matrix) -> Matrix:
        used = np.flatnonzero(self.on_added.any(axis=1))
        return times(added[:, used], self.on_added[used]) - times(rows.q, self.on_basis)

    def residuals(self, rows: RowValues, columns: Matrix, target: Vector) -> tuple[Vector, Vector]:
        """The larger model's residuals, and its 1 − h."""
        return target - columns @ self.effects, rows.one_minus_h - row_dots(columns, columns)

    def trial(self, rows: RowValues, added: Matrix) -> tuple[float, Matrix]:
        """PRESS, and the HC3 meat. A row that only the new columns fit earns them nothing."""
        columns = self.columns(rows, added)
        residuals, one_minus_h = self.residuals(rows, columns, rows.e)
        errors = np.where(
            one_minus_h > LEVERAGE_ONE,
            residuals / usable(one_minus_h),
            rows.e / usable(rows.one_minus_h),
        )
        columns *= errors[:, None]
        return rows.total(errors * errors), rows.cross(columns, columns)


@dataclass(frozen=True)
class Logged:
    """The model for log y, with whatever terms that needs."""

    curve: Curve
    projection: Vector  # Qᵀ log y
    sigma: float
    advantage: float  # in BIC, with the Jacobian, over the best model for y itself
    bends: tuple[Candidate, ...] = ()  # where log y curves, before any regressor is logged

    def standardised(self, rows: RowValues, added: Matrix) -> Vector:
        target = added[:, LOG_RESPONSE] - rows.q @ self.projection
        residuals, one_minus_h = self.curve.residuals(rows, self.curve.columns(rows, added), target)
        return residuals / np.sqrt(usable(one_minus_h)) / self.sigma


@dataclass(frozen=True)
class Products:
    """Of the candidates F, with the residual as their last column."""

    own: Matrix  # FᵀF
    basis: Matrix  # QᵀF
    mean_log: float  # of the response over its mean
    surplus: float = 0.0  # of the residuals' sum of squares, which `own` leaves out

    def with_known_variance(self, expected: float) -> "Products":
        """A yes-or-no response's Pearson residuals have variance 1, as a score test assumes.

        One far row that the fit gets wrong can make their sum of squares millions of times that
        `expected`.
        """
        own, surplus = self.own.copy(), max(self.own[-1, -1] - MOST_PEARSON * expected, 0.0)
        own[-1, -1] -= surplus
        return replace(self, own=own, surplus=surplus)

    @property
    def floor(self) -> Vector:
        sizes = self.own.diagonal()
        return np.asarray((SPANNED * sizes + 1e-15 * sizes[CONSTANT]) * (sizes > 0))

    @property
    def residual(self) -> Matrix:
        return np.asarray(self.own - self.basis.T @ self.basis)

    def curve(
        self, chosen: Sequence[Candidate], on_added: Matrix, df: float, target: int = -1
    ) -> Curve:
        along = self.own[target] - self.basis[:, target] @ self.basis
        effects = along @ on_added
        test = added_test(effects @ effects, len(effects), along[target], df)
        return Curve(tuple(chosen), on_added, self.basis @ on_added, effects, test)


@dataclass(frozen=True)
class Curves:
    reset: Curve
    path: list[Curve]  # each holds the one before
    logged: Logged | None
    searched: int
    surplus: float = 0.0  # as in `Products`

    @property
    def all(self) -> list[Curve]:
        return [self.reset, *self.path]

    @property
    def suspected(self) -> Curve | None:
        """The largest model, if the classical test, which is quick to accuse, speaks for it."""
        return self.path[-1] if self.path and self.path[0].test.p * self.searched < LEVEL else None


def search_curves(audited: AuditedFit, candidates: Candidates, products: Products) -> Curves:
    df = audited.df
    if audited.facts.binary and audited.roles.weights is None:
        products = products.with_known_variance(df / audited.diagnostics.sigma**2)
    gram, floor = products.residual, products.floor
    # A spline in a variable with few values has knots that no row falls between.
    offered = [
        choice
        for choice in candidates.choices
        if choice.kind != "spline"
        or orthonormal(gram, floor, choice.columns).shape[1] == len(choice.columns)
    ]
    choices = [(choice.variables, choice.columns) for choice in offered]

    def path(target: int) -> list[Curve]:
        steps = forward(gram, floor, choices, target, df, LEAST_SHARE)
        found = [
            products.curve(
                [offered[step.choice] for step in steps[:count]],
                np.hstack([step.columns for step in steps[:count]]),
                df,
                target,
            )
            for count in range(1, len(steps) + 1)
        ]
        if found and found[0].test.p * candidates.searched < LEVEL:
            found[-1] = replace(found[-1], runners_up=runners_up(found[-1], target))
        return found

    def runners_up(chosen: Curve, target: int) -> tuple[Candidate, ...]:
        taken, others = {each.variables for each in chosen.candidates}, list[Candidate]()
        for at in ranking(gram, floor, dict(enumerate(c.columns for c in offered)), target, df):
            each = offered[at]
            alone = products.curve([each], orthonormal(gram, floor, each.columns), df, target)
            if alone.test.p * candidates.searched >= LEVEL:
                break
            alike = sum(len(other.variables) == len(each.variables) for other in others)
            telling = alone.effects @ alone.effects >= LEAST_SHARE * gram[target, target]
            others += [each] * bool(each.variables not in taken and alike < RUNNERS_UP and telling)
            taken.add(each.variables)
        # A curve may differ between two groups whose straight lines do not.
        curved = next((c.variables[0] for c in chosen.candidates if len(c.variables) == 1), None)
        for each in offered:
            paired = len(each.variables) == 2 and curved in each.variables
            if paired and each not in (*chosen.candidates, *others):
                others += [each] * (_has_two_values(each, curved) and len(others) < 3 * RUNNERS_UP)
        return tuple(others)

    reset = products.curve((), orthonormal(gram, floor, RESET), df)
    curves = Curves(reset, path(-1), None, max(candidates.searched, 1), products.surplus)
    if candidates.response is None:
        return curves
    found = replace(curves, path=path(LOG_RESPONSE)).suspected
    curve = found or products.curve((), np.zeros((len(gram), 0)), df, LOG_RESPONSE)
    rivals = [(curve, gram[LOG_RESPONSE, LOG_RESPONSE] - curve.effects @ curve.effects)]
    logs = [choice for choice in offered if choice.kind == "log"]
    if logs and df - len(logs) >= FEWEST_DF:
        rivals.append(_power_law(audited, products, logs))
    logged = (_logged(audited, candidates, products, *each, curves.suspected) for each in rivals)
    best = max(logged, key=lambda each: round(each.advantage, 6))
    return replace(curves, logged=replace(best, bends=curve.leads))


def _power_law(
    audited: AuditedFit, products: Products, logs: list[Candidate]
) -> tuple[Curve, float]:
    """Logarithms on both sides, and the sum of squares left when they replace their variables.

    Dropping a column gives back the part of Q along its row of R⁻¹.
    """
    columns, gram, floor = [c.columns[-1] for c in logs], products.residual, products.floor
    duals = audited.regression.solution.r_inverse[[c.variables[0].positions[0] for c in logs]]
    freed = np.linalg.qr(duals.T)[0].T @ products.basis
    without = gram + freed.T @ freed
    left = without[LOG_RESPONSE, LOG_RESPONSE] - explained(without, floor, columns, LOG_RESPONSE)[0]
    return products.curve(logs, orthonormal(gram, floor, columns), audited.df, LOG_RESPONSE), left


def _has_two_values(product: Candidate, but: Variable | None) -> bool:
    (partner,) = (variable for variable in product.variables if variable is not but)
    return partner.levels == 2 if partner.levels else partner.range.binary


def _logged(
    audited: AuditedFit,
    candidates: Candidates,
    products: Products,
    curve: Curve,
    left: float,
    rival: Curve | None,
) -> Logged:
    """Box and Cox (1964): log y competes with y once it is scaled by the geometric mean."""
    assert candidates.response is not None
    gram, count = products.residual, audited.regression.nobs
    rss = max(left, 1e-15 * products.own[LOG_RESPONSE, LOG_RESPONSE])
    plain = max(
        gram[-1, -1] - (rival.effects @ rival.effects if rival else 0), 1e-15 * gram[-1, -1]
    )
    geometric = (candidates.response.origin + candidates.response.mean) * math.exp(
        products.mean_log
    )
    logs = sum(candidate.kind == "log" for candidate in curve.candidates)  # which replace a column
    extra = max(curve.rank - logs, 0) - (rival.rank if rival else 0)
    advantage = count * math.log(plain / rss * (audited.estimate.measures.sigma / geometric) ** 2)
    return Logged(
        curve,
        products.basis[:, LOG_RESPONSE],
        math.sqrt(rss / (audited.df - curve.rank)),
        advantage - extra * math.log(count),
    )
