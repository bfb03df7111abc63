"""What a fit loses without each variable, and all the terms that it is in."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from olskit.errors import OlskitError, OlskitWarning, warn
from olskit.formula.amending import spelt
from olskit.formula.arguments import references
from olskit.formula.terms import Term
from olskit.inference.anova import only_in, term_positions
from olskit.inference.wald import Test, shortfall
from olskit.models.estimate import Estimate, Feature
from olskit.models.glm.ratio_tests import deviance_lost
from olskit.results.arrays import named_formula
from olskit.results.hypotheses import term_test
from olskit.results.refitting import refit
from olskit.results.result import Result


def importance(result: Result) -> dict[str, Any]:
    """`variable`, `df`, `r2_lost`, and the Wald test `f` and `p`, from the greatest loss down."""
    estimate, solution = result.estimate, result.estimate.solution
    if solution.minimum_norm:
        raise OlskitError('importance() needs columns taken in order. Fit with solver="auto".')
    positions = term_positions(estimate.design, solution)
    terms: dict[str, list[Term]] = {}
    for term in positions:
        for name in dict.fromkeys(name for node in term for name, _ in references(node)):
            terms.setdefault(name, []).append(term)
    if not terms:
        raise OlskitError("The model has no variables to leave out.")
    places = [[at for term in own for at in positions[term]] for own in terms.values()]
    tests, explained = zip(*(_test(estimate, own) for own in places), strict=True)
    for name, test in zip(terms, tests, strict=True):
        for note in shortfall(f"The F test of `{name}`", test):
            warn(note)
    lost = _r2_lost(result, list(terms.values()), np.array(explained))
    columns = {
        "variable": list(terms),
        "df": [int(test.df) for test in tests],
        "r2_lost": lost.tolist(),
        "f": [test.statistic for test in tests],
        "p": [test.p for test in tests],
    }
    order = np.lexsort((columns["p"], -lost))
    return {key: [values[at] for at in order] for key, values in columns.items()}


def _test(estimate: Estimate, own: list[int]) -> tuple[Test, float]:
    """That some coefficients are zero, and the sum of squares that only their columns explain."""
    if estimate.covariance is None or not estimate.supports(Feature.TESTS):
        return Test(np.nan, np.nan, len(own)), np.nan
    test, values = term_test(estimate, only_in(estimate.solution, own, estimate.design), own)
    return replace(test, df=len(values)), float(values @ values)


def _r2_lost(result: Result, dropped: list[list[Term]], explained: Any) -> Any:
    """Least squares knows it already. Other models are fitted again, on the same rows."""
    estimate, unknown = result.estimate, np.full(len(dropped), np.nan)
    if estimate.supports(Feature.SUMS_OF_SQUARES):
        return explained / (estimate.measures.tss or np.nan)
    if estimate.design.formula.instruments:  # their R² can rise when a variable is left out
        return unknown
    if result.link is None:
        warn(f"r2_lost needs the rows of a {estimate.details.method} fit, so it is left blank.")
        return unknown
    if estimate.supports(Feature.DEVIANCE):
        return deviance_lost(estimate, result.verified().fitted, dropped)
    without = np.array([_misfit_without(result, terms) for terms in dropped])
    everything = [term for terms in dropped for term in terms]
    total = (
        estimate.measures.tss if estimate.details.shrinks else _misfit_without(result, everything)
    )
    return (without - _misfit(estimate)) / (total or np.nan)


def _misfit(estimate: Estimate) -> float:
    """What the model minimises, or else its RSS, or else the square of its robust scale."""
    measures = estimate.measures
    squares = measures.sigma**2 if np.isnan(measures.rss) else measures.rss
    return float(estimate.details.extras(estimate).get("objective", squares))


def _misfit_without(result: Result, terms: list[Term]) -> float:
    estimate, formula = result.estimate, named_formula(result.estimate.design)
    kept = tuple(term for term in formula.terms if term not in terms)
    if not kept and estimate.details.shrinks:  # nothing is left to penalise
        return estimate.measures.tss
    smaller = replace(formula, terms=kept, intercept=estimate.centred or not kept)
    with warnings.catch_warnings(action="ignore", category=OlskitWarning):
        return _misfit(refit(result, spelt(smaller), None, {}).estimate)
