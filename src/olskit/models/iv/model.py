"""Two-stage least squares as a model, and what a fit says of its instruments."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit.errors import OlskitError, check_choice
from olskit.inference.covariance import Covariance
from olskit.inference.linearised import Linearised
from olskit.inference.wald import shortfall
from olskit.models.estimate import Details, Estimate, Feature, Fitted, Phrase, listed
from olskit.models.gaussian import Gaussian
from olskit.models.iv.instrument_tests import InstrumentTests, Strength, instrument_tests
from olskit.models.iv.two_stage import two_stage
from olskit.models.model import Model
from olskit.models.problem import Problem
from olskit.models.records import declare
from olskit.options import ERROR_OPTIONS, ROW_OPTIONS, SOLVERS
from olskit.solve.absorbing.effects import fitted_effects
from olskit.solve.regression import Regression

WEAK_INSTRUMENTS = 10.0  # Staiger and Stock's (1997) rule of thumb


@dataclass(frozen=True)
class IV(Model):
    name = "iv"
    takes = (*ROW_OPTIONS, *ERROR_OPTIONS, "solver")
    absorbs = instrumented = True

    def fit(self, problem: Problem) -> Fitted:
        check_choice("solver", problem.solver, SOLVERS[:3])
        sample, absorbed = problem.demeaned()
        second, stages = two_stage(sample, problem.solver, absorbed)
        tss = _structural_tss(second, stages[0]) if absorbed is None else absorbed.tss
        effects, details = fitted_effects(second), IVDetails("2SLS", tss)
        # The cross-products that are kept are the data's own, not the second stage's.
        return Fitted(
            details, Linearised.of(second), second.sample, effects, stages, stages[0].moments
        )


def _structural_tss(second: Regression, first: Regression) -> float:
    """The response's total sum of squares. The second stage has a changed response."""
    gram, shift = first.moments.gram.hi, first.sample.shift[-1]
    centred = gram[-1, -1] - gram[0, -1] ** 2 / gram[0, 0]
    if second.solution.constant is not None:
        return float(np.maximum(centred, 0))
    return float(centred + gram[0, 0] * (shift + gram[0, -1] / gram[0, 0]) ** 2)


@dataclass(frozen=True, eq=False)
class IVDetails(Gaussian):
    supports = frozenset({Feature.TESTS, Feature.LEVERAGE, Feature.ADDITIVE_ERRORS, Feature.AUDIT})

    tests: InstrumentTests | None = None  # until the covariance is known

    def under(self, fitted: Fitted, covariance: Covariance) -> Details:
        tests = instrument_tests(fitted.regression, fitted.stages, covariance.name, covariance.lags)
        return replace(self, tests=tests)

    def extras(self, estimate: Estimate) -> dict[str, Any]:
        tests = tests_of(estimate)
        result: dict[str, Any] = {
            "first_stage": {
                name: {
                    "f_stat": s.f.statistic,
                    "effective_f": s.effective_f,
                    "partial_r2": s.partial_r2,
                }
                | ({"conditional_f": s.conditional_f} if len(tests.strength) > 1 else {})
                for name, s in tests.strength.items()
            }
        }
        for key in ("wu_hausman", "overidentification"):
            test = getattr(tests, key)
            result[key] = test and {"statistic": test.statistic, "p": test.p, "df": test.df}
        return result

    def lines(self, estimate: Estimate) -> list[Phrase]:
        tests = tests_of(estimate)
        lines: list[Phrase] = [
            (f"First stage of {name}: F = ", s.f.statistic, ", effective F = ", s.effective_f)
            + (() if np.isnan(s.conditional_f) else (", conditional F = ", s.conditional_f))
            for name, s in tests.strength.items()
        ]
        last: Phrase = ("Wu-Hausman ", tests.wu_hausman)
        if tests.overidentification is not None:
            classical = estimate.sampling_covariance("a test").kind == "classical"
            last += ("; Sargan " if classical else "; Hansen's J ", tests.overidentification)
        return [*lines, last]

    def cells(self, estimate: Estimate) -> dict[str, Phrase]:
        strengths = tests_of(estimate).strength.values()
        return {"First-stage F": listed([strength.f.statistic for strength in strengths])}

    def remarks(self, estimate: Estimate) -> list[str]:
        tests, notes = tests_of(estimate), super().remarks(estimate)
        for name, strength in tests.strength.items():
            notes += _weakness(name, strength, alone=len(tests.strength) == 1)
            notes += shortfall(f"The first-stage F test of `{name}`", strength.f)
        notes += shortfall("The Wu-Hausman test", tests.wu_hausman)
        return notes + shortfall("The over-identification test", tests.overidentification)


def _weakness(name: str, strength: Strength, alone: bool) -> list[str]:
    if np.isnan(strength.effective_f):
        return [f"The strength of the instruments for `{name}` cannot be measured."]
    if strength.effective_f < WEAK_INSTRUMENTS:
        return [
            f"The instruments for `{name}` are weak (effective F = {strength.effective_f:.3g}), so "
            "its estimate is biased and its interval unreliable." + " See anderson_rubin()." * alone
        ]
    if strength.conditional_f < WEAK_INSTRUMENTS:
        return [
            f"The instruments are jointly weak: they barely move `{name}` apart from the other "
            f"endogenous columns (conditional F = {strength.conditional_f:.3g}), so its estimate "
            "is biased and its interval unreliable. Add an instrument that moves it alone."
        ]
    return []


def tests_of(estimate: Estimate) -> InstrumentTests:
    if not isinstance(estimate.details, IVDetails) or estimate.details.tests is None:
        raise OlskitError("This fit has no instruments. See ok.iv().")
    return estimate.details.tests


declare(IVDetails, "iv", "method tss tests")
