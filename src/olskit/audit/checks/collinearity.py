"""Can the terms' effects be told apart? Judged by how much wider their intervals are.

Inflation that a term owes to its own powers, products or dummies changes no conclusion, and is
left out: each term is compared with the model from which its kin are dropped.
"""

import numpy as np
from scipy.linalg import solve_triangular

from olskit import api
from olskit.audit.evidence import Evidence
from olskit.audit.findings import Finding, Remedy, Status
from olskit.audit.kinship import kin
from olskit.audit.measures import largest
from olskit.audit.phrases import factor, named
from olskit.audit.rewriting import rewrite, substitute
from olskit.audit.study import LEVEL, Study
from olskit.errors import listing
from olskit.formula.functions import BASES
from olskit.formula.terms import Term, term_label
from olskit.inference.collinearity import variance_inflation
from olskit.inference.wald import f_test
from olskit.linalg.arrays import Indices, Matrix

# The usual threshold: an interval 3.2 times as wide as with unrelated columns.
HIGH_VIF = 10.0
# Past this, 99% of a column is in the others, and dropping it loses next to nothing.
DUPLICATE_VIF = 100.0
# A partner carries at least this share of the largest standardised weight in the dependency.
PARTNER = 0.25
NAMED_DEPENDENCIES = 3
MOST_DROPPED = 20


class _Inflation:
    """VIFs for each column of a term, GVIF^(1/df), with any other terms dropped."""

    def __init__(self, study: Study) -> None:
        solution, aliased = study.regression.solution, study.estimate.is_aliased
        self.full = variance_inflation(study.design, solution, study.regression.moments)
        lengths = np.linalg.norm(solution.loadings, axis=1, keepdims=True)
        self.duals: Matrix = solution.loadings / np.where(lengths > 0, lengths, 1)
        own = {term: [at for at in all_ if not aliased[at]] for term, all_ in study.terms.items()}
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


def collinearity(study: Study, evidence: Evidence | None) -> Finding:
    inflation, related, solution = (
        _Inflation(study),
        kin(study, evidence),
        study.regression.solution,
    )
    essential = {term: inflation.without(term, related[term]) for term in inflation.own}
    asked = set(study.judged.tolist())
    judged = [term for term, own in inflation.own.items() if asked.intersection(own)]
    measures = {"condition_number": study.estimate.condition_number}
    status: Status = "minor"
    message, remedies, subject = "There is no other term to be confused with.", [], None
    if judged:
        judged.sort(key=lambda term: -float(f"{essential[term]:.8g}"))
        worst, vif = judged[0], essential[judged[0]]
        measures |= {"max_vif": vif, "interval_widening": vif**0.5}
        measures |= {f"vif[{term_label(term)}]": value for term, value in inflation.full.items()}
        high = [term for term in judged if essential[term] >= HIGH_VIF]
        if high:
            subject = solution.names[inflation.own[worst][0]]
            status = "matters" if _beyond_chance(study, vif, len(essential)) else "inconclusive"
            message = _describe(inflation, essential, related, high)
            if status != "matters":
                message += " With so many columns for so few rows, chance alone could do that."
            remedies = _remedies(study, inflation, related, judged)
        elif len(essential) > 1:
            message = (
                f"The largest VIF{' that is not by construction' * any(related.values())} is "
                f"{factor(vif)}, for `{term_label(worst)}`, whose interval is {factor(vif**0.5)} "
                "times as wide as with unrelated columns."
            )
        built = [t for t in judged if t not in high and inflation.without(t, set()) >= HIGH_VIF]
        if built:
            top = built[largest(np.array([inflation.full[term] for term in built]))]
            message += (
                f" `{term_label(top)}` has a VIF of {factor(inflation.full[top])} only through its "
                "own powers, products or dummies, which is harmless."
            )
            remedies += _centring(study, built)
    if solution.aliased:
        exact, decisive, mend = _aliasing(study)
        message = exact if message.startswith("There is no") else f"{exact} {message}"
        if decisive:
            status, subject, remedies = "matters", decisive, mend + remedies
        elif status == "minor" and not study.focus:
            status = "handled"
        measures["aliased"] = len(solution.aliased)
    if study.penalised and status != "minor":
        status, remedies = "handled", [r for r in remedies if "estimator" not in r.options]
        message += " The penalty steadies the estimates, but it cannot tell these effects apart."
    return Finding("collinearity", status, message, measures, {}, remedies, subject)


def _beyond_chance(study: Study, vif: float, terms: int) -> bool:
    others = max(study.regression.solution.rank - 1 - study.has_constant, 1)
    return f_test((vif - 1) * (study.df + 1) / others, others, study.df + 1).p * terms < LEVEL


def _describe(
    inflation: _Inflation,
    essential: dict[Term, float],
    related: dict[Term, set[Term]],
    high: list[Term],
) -> str:
    sentences: list[str] = []
    told: set[Term] = set()
    for term in high:
        if term not in told and len(sentences) < NAMED_DEPENDENCIES:
            partners, vif = inflation.partners(term, related[term]), essential[term]
            told |= {term, *partners, *related[term]}
            kind = "VIF" if len(inflation.own[term]) == 1 else "generalised VIF for each column"
            sentences.append(
                f"`{term_label(term)}` is nearly determined by {named(map(term_label, partners))}: "
                f"its {kind} is {factor(vif)}, so its interval is {factor(vif**0.5)} times as wide "
                "as with unrelated columns."
            )
    if rest := [term_label(term) for term in high if term not in told]:
        sentences.append(f"The VIF is also above {HIGH_VIF:g} for {named(rest)}.")
    sentences.append(
        "Such coefficients are unstable one by one, though unbiased, and their standard errors "
        "say so. Predictions for rows like these are not harmed."
    )
    return " ".join(sentences)


def _remedies(
    study: Study,
    inflation: _Inflation,
    related: dict[Term, set[Term]],
    judged: list[Term],
) -> list[Remedy]:
    """Of each dependency the later term is dropped, but never one in focus or instrumented."""
    kept = {*(judged if study.focus else ()), *study.design.formula.endogenous}
    order, dropped, duplicates = list(inflation.own), list[Term](), True
    suspects = [term for term in judged if inflation.without(term, related[term]) >= HIGH_VIF]
    for term in suspects:
        while term not in dropped and len(dropped) < MOST_DROPPED:
            gone = related[term].union(dropped)
            if (vif := inflation.without(term, gone)) < HIGH_VIF:
                break
            options = [t for t in (term, *inflation.partners(term, gone)) if t not in kept]
            if not options:
                break
            duplicates &= vif >= DUPLICATE_VIF
            dropped.append(max(options[:2], key=order.index))
    remedies = []
    if dropped:
        description = (
            f"Drop {named(map(term_label, dropped))}. What is left then carries the joint effect, "
            "so do this only if they measure the same thing."
        )
        remedies.append(study.refit(description, rewrite(study, dict.fromkeys(dropped))))
    if study.ordinary and study.estimate.variance is None:
        description = (
            "Use ridge regression. It stabilises the estimates by shrinking them, and does not "
            "identify the separate effects."
        )
        first = not duplicates or len(dropped) == MOST_DROPPED
        remedies.insert(
            0 if first else len(remedies), study.refit(description, estimator=api.ridge)
        )
    return remedies


def _centring(study: Study, built: list[Term]) -> list[Remedy]:
    """Only where that leaves the fit as it is: x beside I(x^2), or beside its interactions."""
    terms = {frozenset(term) for term in study.terms}
    nodes = {node for term in study.terms for node in term}
    texts = {}
    for name, *rest in built:
        if rest or name.kind != "name" or name in study.design.factors or not study.has_constant:
            continue
        forms = {node for node in nodes if name in node.walk() and not node.is_call(*BASES)}
        squares = all(n == name or "".join(n.text.split()) in _squares(name.text) for n in forms)
        using = [set(term) for term in terms if forms & term]
        lower = [term - forms for term in using] + [term - forms | {name} for term in using]
        if squares and all(not term or frozenset(term) in terms for term in lower):
            texts[name] = f"center({name.text})"
    if not texts or study.design.formula.instruments:
        return []
    formula = rewrite(study, {}, others=lambda term: ":".join(substitute(n, texts) for n in term))
    description = (
        f"Centre {named(name.label for name in texts)}. The fit is the same, and each main effect "
        "becomes the slope at the mean."
    )
    return [study.refit(description, formula)]


def _squares(text: str) -> tuple[str, ...]:
    text = "".join(text.split())
    return f"I({text}^2)", f"I({text}**2)", f"I({text}*{text})"


def _aliasing(study: Study) -> tuple[str, str | None, list[Remedy]]:
    """A whole term that is lost matters. A spare dummy or an empty cell is routine."""
    solution, aliased = study.regression.solution, study.estimate.is_aliased
    lost = [term for term, own in study.terms.items() if own and aliased[own].all()]
    sentence = (
        f"Exactly dependent: {listing(solution.aliased.values(), 3)}. No data can separate such "
        f"effects, so {named(solution.aliased)} got no estimate, and the other columns involved "
        "carry the joint effect."
    )
    involved = not study.focus or study.estimate.arbitrary[study.judged].any()
    if not lost or not involved:
        return sentence, None, []
    description = f"Drop {named(map(term_label, lost))}. The fit stays as it is."
    remedy = study.refit(description, rewrite(study, dict.fromkeys(lost)))
    return sentence, solution.names[study.terms[lost[0]][0]], [remedy]
