"""Variance inflation, and how much of it is owed to powers, products and dummies of one thing."""

from itertools import compress

import numpy as np
from scipy.linalg import solve_triangular

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.passes import Measurements
from olskit.diagnostics.collinearity import variance_inflation
from olskit.formula.arguments import references
from olskit.formula.terms import Term
from olskit.linalg.arrays import Indices, Matrix

# The usual threshold: an interval 3.2 times as wide as with unrelated columns.
HIGH_VIF = 10.0
# A partner carries at least this share of the largest standardised weight in the dependency.
PARTNER = 0.25
# A column's part in a power or product, beside the largest, below which it is rounding.
INVOLVED = 1e-4


class Inflation:
    """VIFs for each column of a term, GVIF^(1/df), with any other terms dropped."""

    def __init__(self, audited: AuditedFit) -> None:
        solution, aliased = audited.regression.solution, audited.estimate.is_aliased
        self.full = variance_inflation(audited.design, solution, audited.regression.moments)
        lengths = np.linalg.norm(solution.r_inverse, axis=1, keepdims=True)
        self.duals: Matrix = solution.r_inverse / np.where(lengths > 0, lengths, 1)
        own = {term: [at for at in all_ if not aliased[at]] for term, all_ in audited.terms.items()}
        self.own = {term: positions for term, positions in own.items() if positions}
        self._inverses: dict[frozenset[Term], tuple[Indices, Matrix]] = {}

    def without(self, term: Term, dropped: set[Term]) -> float:
        own, value = self.own[term], self.full[term]
        family = frozenset(dropped & self.own.keys() | {term})
        if len(family) == len(self.own):
            return 1.0
        if len(family) > 1:
            if family not in self._inverses:  # which the dummies of one factor all share
                at = np.sort([at for other in family for at in self.own[other]])
                triangle = np.linalg.qr(self.duals[at].T, mode="r")
                self._inverses[family] = at, solve_triangular(triangle, np.eye(len(at)))
            at, inverse = self._inverses[family]
            value /= (_volume(inverse[np.searchsorted(at, own)]) * _volume(self.duals[own])) ** 2
        return float(max(value, 1.0) ** (1 / len(own)))

    def partners(self, term: Term, excluded: set[Term]) -> list[Term]:
        """The terms that weigh most in its regression on the others."""
        others = [other for other in self.own if other != term and other not in excluded]
        gone = [at for other in self.own if other in excluded for at in self.own[other]]
        own = self.duals[self.own[term]]
        if gone:
            span = np.linalg.qr(self.duals[gone].T)[0]
            own = own - own @ span @ span.T
        cosines = np.abs(self.duals @ own.T).max(axis=1)
        sizes = [self.full[other] ** (1 / len(self.own[other])) for other in others]
        weights = np.array([cosines[self.own[other]].max() for other in others]) * np.sqrt(sizes)
        order = np.argsort(-(weights / weights.max()).round(8), kind="stable")
        return [others[at] for at in order if weights[at] >= PARTNER * weights.max()]


def _volume(rows: Matrix) -> float:
    return float(np.linalg.svd(rows, compute_uv=False).prod())


def structural_relatives(
    audited: AuditedFit, measured: Measurements | None
) -> dict[Term, set[Term]]:
    """For each term, the others that read the same column, or that were made from it beforehand."""
    reading: dict[object, set[Term]] = {}
    for term in audited.terms:
        for source in {pair for node in term for pair in references(node)}:
            reading.setdefault(source, set()).add(term)
    families = list(reading.values())
    related: dict[Term, set[Term]] = {term: set() for term in audited.terms}
    if measured is not None:
        families += _precomputed(audited, measured)
        related |= _dummies(audited, measured)
    for family in families:
        for term in family:
            related[term] |= family - {term}
    return related


def _precomputed(audited: AuditedFit, measured: Measurements) -> list[set[Term]]:
    """A square or product that the model spans already is a column such as `age_squared`."""
    products, solution, families = measured.products, audited.regression.solution, []
    spanned = products.residual.diagonal() <= products.floor
    lengths = np.linalg.norm(solution.r_inverse, axis=1)
    owner = {at: term for term, positions in audited.terms.items() for at in positions}
    for choice in measured.cleaner.candidates.choices:
        column = choice.columns[-1]
        if choice.kind not in ("spline", "intercept") and spanned[column]:
            t = np.abs(solution.r_inverse @ products.basis[:, column]) / np.where(
                lengths, lengths, 1
            )
            least = INVOLVED * t[list(owner)].max()
            terms = {term for at, term in owner.items() if t[at] > least}
            own = {term for variable in choice.variables for term in variable.terms}
            # A product is related to its factors, not they to each other.
            if choice.kind == "interaction":
                families += [(terms - own) | set(variable.terms) for variable in choice.variables]
            else:
                families.append(terms | own)
    return families


def _dummies(audited: AuditedFit, measured: Measurements) -> dict[Term, set[Term]]:
    """Two-valued columns that are never high together are levels of one factor."""
    dummies = [v for v in measured.screening.numbers if v.range.binary and v.column is not None]
    if len(dummies) < 2 or audited.diagnostics.mixes_rows:
        return {}
    gram, count = audited.regression.moments.gram.hi, len(dummies)
    lift = np.zeros((len(gram), count))
    lift[0] = [-variable.range.low for variable in dummies]
    lift[[variable.column for variable in dummies], range(count)] = 1  # type: ignore[index]
    overlap = lift.T @ gram @ lift
    sizes = np.sqrt(overlap.diagonal())
    apart = np.abs(overlap) < 1e-10 * np.outer(sizes, sizes)
    terms = [variable.terms[0] for variable in dummies]
    return {term: set(compress(terms, row)) for term, row in zip(terms, apart, strict=True)}
