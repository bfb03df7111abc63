"""Which terms are collinear by construction: powers, products and dummies of one thing."""

from itertools import compress

import numpy as np

from olskit.audit.evidence import Evidence
from olskit.audit.study import Study
from olskit.formula.functions import references
from olskit.formula.terms import Term

# A column's part in a power or product, beside the largest, below which it is rounding.
INVOLVED = 1e-4


def kin(study: Study, evidence: Evidence | None) -> dict[Term, set[Term]]:
    """For each term, the others that read the same column, or that were made from it beforehand."""
    reading: dict[object, set[Term]] = {}
    for term in study.terms:
        for source in {pair for node in term for pair in references(node)}:
            reading.setdefault(source, set()).add(term)
    families = list(reading.values())
    related: dict[Term, set[Term]] = {term: set() for term in study.terms}
    if evidence is not None:
        families += _precomputed(study, evidence)
        related |= _dummies(study, evidence)
    for family in families:
        for term in family:
            related[term] |= family - {term}
    return related


def _precomputed(study: Study, evidence: Evidence) -> list[set[Term]]:
    """A square or product that the model spans already is a column such as `age_squared`."""
    products, solution, families = evidence.products, study.regression.solution, []
    spanned = products.residual.diagonal() <= products.floor
    lengths = np.linalg.norm(solution.loadings, axis=1)
    owner = {at: term for term, positions in study.terms.items() for at in positions}
    for choice in evidence.cleaner.additions.choices:
        column = choice.columns[-1]
        if choice.kind not in ("spline", "intercept") and spanned[column]:
            t = np.abs(solution.loadings @ products.basis[:, column]) / np.where(
                lengths, lengths, 1
            )
            least = INVOLVED * t[list(owner)].max()
            terms = {term for at, term in owner.items() if t[at] > least}
            own = {term for variable in choice.variables for term in variable.terms}
            # A product is kin to its factors, not they to each other.
            if choice.kind == "interaction":
                families += [(terms - own) | set(variable.terms) for variable in choice.variables]
            else:
                families.append(terms | own)
    return families


def _dummies(study: Study, evidence: Evidence) -> dict[Term, set[Term]]:
    """Two-valued columns that are never high together are levels of one factor."""
    dummies = [v for v in evidence.survey.numbers if v.range.binary and v.column is not None]
    if len(dummies) < 2 or evidence.lens.original is not None:
        return {}
    gram, count = study.regression.moments.gram.hi, len(dummies)
    lift = np.zeros((len(gram), count))
    lift[0] = [-variable.range.low for variable in dummies]
    lift[[variable.column for variable in dummies], range(count)] = 1  # type: ignore[index]
    overlap = lift.T @ gram @ lift
    sizes = np.sqrt(overlap.diagonal())
    apart = np.abs(overlap) < 1e-10 * np.outer(sizes, sizes)
    terms = [variable.terms[0] for variable in dummies]
    return {term: set(compress(terms, row)) for term, row in zip(terms, apart, strict=True)}
