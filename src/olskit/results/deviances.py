"""Tests from deviances: of a nested fit, and of each term in turn."""

from typing import Any

import numpy as np

from olskit.formula.terms import term_label
from olskit.inference.wald import Test
from olskit.models.estimate import Estimate, Feature
from olskit.models.glm.ratio_tests import (
    check_comparable,
    nested_ratio_test,
    ratio_holds,
    ratio_test,
    term_deviances,
)
from olskit.results import hypotheses
from olskit.results.result import Result
from olskit.results.tables import frame


def nested_test(result: Result, smaller: Estimate) -> Test:
    """By the likelihood ratio where it holds, and otherwise by Wald under the covariance."""
    if ratio_holds(result.estimate):
        return lr_test(result, smaller)
    if any(e.supports(Feature.DEVIANCE) for e in (result.estimate, smaller)):
        check_comparable(result.estimate, smaller)
    return hypotheses.nested_test(result.estimate, result.link, smaller)


def lr_test(result: Result, smaller: Estimate) -> Test:
    result.estimate.require(Feature.DEVIANCE, "a likelihood-ratio test")
    check_comparable(result.estimate, smaller)
    fitted = None if result.link is None else result.verified().fitted
    return nested_ratio_test(result.estimate, fitted, smaller)


def anova(result: Result, kind: int) -> Any:
    """By likelihood ratios where they hold, and otherwise by Wald tests under the covariance."""
    estimate, by_ratio = result.estimate, ratio_holds(result.estimate)
    falls = term_deviances(estimate, result.verified().fitted, kind)
    if by_ratio:
        tests = [ratio_test(estimate, *fall) for fall in falls.values()]
        statistics, p = [test.statistic for test in tests], [test.p for test in tests]
    else:
        wald = hypotheses.anova(estimate, kind)
        statistics, p = list(wald["f"])[:-1], list(wald["p"])[:-1]
    columns = {
        "term": [*map(term_label, falls), "Residuals"],
        "df": [*(df for _, df in falls.values()), int(estimate.df_resid)],
        "deviance": [
            *(fall for fall, _ in falls.values()),
            estimate.details.extras(estimate)["deviance"],
        ],
        "statistic": [*statistics, np.nan],
        "p": [*p, np.nan],
        "test": ["likelihood ratio" if by_ratio else "Wald F"] * len(falls) + [""],
    }
    return frame(columns, estimate.pandas)
