"""Likelihood-ratio tests: of a nested fit, and of each term in turn."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter

import numpy as np

from olskit.design.block import Block
from olskit.design.building import select
from olskit.design.design import Design
from olskit.design.selection import Selection
from olskit.errors import OlskitError, listing
from olskit.formula.terms import Term
from olskit.inference.wald import Test, chi_squared_test, f_test
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Estimate, Feature, Fitted
from olskit.models.glm.details import details_of
from olskit.models.glm.fitting import CompleteSeparation, null_deviance, supremum
from olskit.models.glm.model import GLMFitted
from olskit.models.glm.newton import first_step
from olskit.models.glm.separation import SEPARATED
from olskit.models.glm.steps import holding, regress_on

# A smaller model is nested if the larger reproduces its η to this root mean square.
REPRODUCED = 1e-7


def ratio_holds(estimate: Estimate) -> bool:
    """Whether the fit's covariance takes the family's variance on trust, or nothing else can be."""
    if not estimate.supports(Feature.DEVIANCE) or estimate.covariance is None:
        return False
    details, kind = details_of(estimate, "a likelihood-ratio test"), estimate.covariance.kind
    independent = details.binary and kind.startswith("HC") and estimate.roles.weights is None
    return not details.firth and (kind == "classical" or independent)


def ratio_test(estimate: Estimate, fall: float, df: int) -> Test:
    """χ² of a fall in deviance, or F where the dispersion is estimated, as R's `anova`."""
    details, fall = details_of(estimate, "a likelihood-ratio test"), max(fall, 0.0)
    if not df:
        return Test(np.nan, np.nan, 0, note="there is nothing to test")
    if details.family.has_dispersion:
        test = f_test(fall / df / details.dispersion(estimate), df, estimate.df_resid)
    else:
        test = chi_squared_test(fall, df)
    return replace(test, note="likelihood ratio")


def nested_ratio_test(estimate: Estimate, fitted: Fitted | None, smaller: Estimate) -> Test:
    details, other = (details_of(e, "a likelihood-ratio test") for e in (estimate, smaller))
    if details.firth or other.firth or estimate.roles.sampling:
        cause = "sampling weights" if estimate.roles.sampling else "Firth's penalty"
        raise OlskitError(f"A likelihood-ratio test does not hold with {cause}. Use test().")
    df = int(estimate.parameters - smaller.parameters)
    if df < 1 or not _is_nested(estimate, fitted, smaller):
        raise OlskitError(
            "The other model is not nested in this one: call the test on the larger model, which "
            "must have all of the smaller one's terms and absorb the same effects."
        )
    if details.family == other.family:
        return ratio_test(estimate, other.deviance - details.deviance, df)
    return ratio_test(estimate, 2 * (details.loglik - other.loglik), df)  # each has its own θ


def check_comparable(estimate: Estimate, smaller: Estimate) -> None:
    if len(methods := dict.fromkeys(e.details.method for e in (estimate, smaller))) > 1:
        raise OlskitError(f"{listing(methods)} fits are not nested in one another.")
    first, second = (details_of(e, "a likelihood-ratio test") for e in (estimate, smaller))
    formulas = estimate.design.formula, smaller.design.formula
    same = estimate.nobs == smaller.nobs and len({(f.response, f.offsets) for f in formulas}) == 1
    if same and first.family == second.family and estimate.centred == smaller.centred:
        same = bool(np.isclose(first.null_deviance, second.null_deviance, 1e-8, 0))
    if not same:
        separated = SEPARATED in estimate.moments.dropped
        raise OlskitError(
            "The models differ in their response, rows or weights, so they are not nested. "
            + (
                "The larger dropped rows that it predicts perfectly: anova() tests with them."
                if separated
                else "Drop the rows that either one is missing, and fit both again."
            )
        )


def _is_nested(estimate: Estimate, fitted: Fitted | None, smaller: Estimate) -> bool:
    """By the columns' names, or else by whether the larger model can reproduce the smaller's η."""
    design = smaller.design
    absorbed = [{frozenset(f) for f in e.design.formula.absorbed} for e in (estimate, smaller)]
    if not absorbed[1] <= absorbed[0]:
        return False
    names = set(estimate.solution.names) | ({"Intercept"} if estimate.centred else set())
    if not design.formula.from_arrays and set(smaller.solution.names) <= names:
        return True
    if not isinstance(fitted, GLMFitted):
        return False
    sample = fitted.plain
    needed = select((design.formula,), smaller.roles).request.names
    if design.formula.from_arrays or not set(needed) <= set(sample.selection.request.names):
        return False
    vector = np.append(smaller.solution.residual.hi[:-1], 0)
    linear = partial(_linear, design, sample.selection, vector)
    left = regress_on(fitted.whole, sample.then(partial(holding, linear))).solution.rss
    rows: int = sample.reduce(attrgetter("size"))  # not `nobs`, which counts their repeats
    return left <= REPRODUCED**2 * rows


def _linear(design: Design, selection: Selection, vector: Vector, block: Block) -> Vector:
    return design.block(block.chunk, selection)[0].times(vector)


def term_deviances(estimate: Estimate, fitted: Fitted, kind: int) -> dict[Term, tuple[float, int]]:
    """Each term's fall in deviance and degrees of freedom, by fitting with it and without.

    Rows that it predicts perfectly count in its favour. A negative binomial keeps its θ.
    """
    details = details_of(estimate, "an analysis of deviance")
    if details.firth:
        raise OlskitError("Firth's penalty rules out an analysis of deviance. Use test().")
    if isinstance(kind, bool) or kind not in (1, 2, 3):
        raise OlskitError(f"The type of an ANOVA is 1, 2 or 3, not {kind!r}.")
    layout, (terms, fit) = estimate.design.layout, _fitter(estimate, fitted)
    products = [run for run in layout.runs if run.coding and len(run.term) > 1]
    if kind == 3 and products:
        raise OlskitError(
            "A GLM has no type 3 tests where factors interact. Use type=2, or test()."
        )
    result = {}
    for turn, term in enumerate(terms):
        others = [t for t in terms if t != term and (kind == 3 or not set(term) < set(t))]
        base = frozenset(list(terms)[:turn] if kind == 1 else others)
        (before, fewer), (after, more) = fit(base), fit(base | {term})
        result[term] = max(before - after, 0.0), more - fewer
    return result


def deviance_lost(estimate: Estimate, fitted: Fitted, dropped: list[list[Term]]) -> Vector:
    """The share of the null deviance that is no longer explained without each list of terms."""
    details, (terms, fit) = details_of(estimate, "a deviance"), _fitter(estimate, fitted)
    falls = [fit(frozenset(terms) - set(own))[0] - fit(frozenset(terms))[0] for own in dropped]
    return np.maximum(falls, 0) / (details.null_deviance or np.nan)


def _fitter(
    estimate: Estimate, fitted: Fitted
) -> tuple[list[Term], Callable[[frozenset[Term]], tuple[float, int]]]:
    """The terms, and the deviance and rank of a fit to any of them."""
    details = details_of(estimate, "a deviance")
    assert isinstance(fitted, GLMFitted)
    whole = replace(fitted.whole, response=fitted.working.response)
    layout = estimate.design.layout
    terms = {t: list(at) for t, at in layout.terms.items() if set(at) <= set(whole.columns)}
    constant = [0] * (estimate.centred and not estimate.effects)

    @cache
    def fit(among: frozenset[Term]) -> tuple[float, int]:
        columns = constant + [at for term in terms if term in among for at in terms[term]]
        if not among and not estimate.effects and details.family == fitted.whole.response.family:
            return null_deviance(whole, bool(constant)), len(constant)
        likelihood = replace(whole, columns=columns)
        rank = first_step(likelihood).solution.rank
        try:
            return supremum(likelihood).maximum.deviance, rank
        except CompleteSeparation:
            return 0.0, rank

    return list(terms), fit
