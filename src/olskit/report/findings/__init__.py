"""The audit's verdicts and remedies, in words."""

from collections.abc import Callable
from typing import Any

from olskit.audit.auditing import Verdicts
from olskit.audit.checks.family import Dispersion
from olskit.audit.findings import Verdict
from olskit.report.findings import (
    collinearity,
    dependence,
    exogeneity,
    influence,
    linearity,
    omitted,
    response,
    variance,
)

TITLES = {
    "response": "Kind of response",
    "linearity": "Linearity",
    "omitted": "Left out",
    "exogeneity": "Exogeneity",
    "collinearity": "Collinearity",
    "homoscedasticity": "Constant variance",
    "independence": "Independent errors",
    "influence": "Influential rows",
    "normality": "Normal errors",
}
#: Why a check could not be run.
_UNEXAMINED = {
    "few_rows": "There are too few rows for the residuals to say anything.",
    "exact_fit": "The model fits every row exactly, so there are no residuals to examine. Was the "
    "response computed from these columns?",
    "not_assumed": "Normal errors are not expected of this response, or not needed by this fit.",
    "no_coefficient": "The model has no coefficient to judge by.",
    "too_wide": "With as many columns as rows, least squares leaves no residuals to examine. Judge "
    "this fit by score() on rows that it has not seen.",
    "unidentified": "There are no more rows than coefficients, so many sets of coefficients fit "
    "alike. The {rule} picks one, and identifies nothing.",
}
_WORDS: dict[str, Callable[[Any, Verdicts], str]] = {
    "linearity": linearity.message,
    "exogeneity": exogeneity.message,
    "response": response.message,
    "omitted": omitted.message,
    "collinearity": collinearity.message,
    "homoscedasticity": variance.homoscedasticity,
    "independence": dependence.independence,
    "influence": influence.message,
    "normality": variance.normality,
}


def message(verdict: Verdict, audit: Verdicts) -> str:
    shrunk = audit.facts.shrinkage is not None
    if type(verdict) is Verdict:
        text = _UNEXAMINED[verdict.case].format(rule="penalty" if shrunk else "minimum norm")
    elif isinstance(verdict, Dispersion):
        text = response.dispersion(verdict, audit)
    else:
        text = _WORDS[verdict.key](verdict, audit)
    stood_in = shrunk or bool(audit.facts.resistant and verdict.status == "matters")
    stood_in &= audit.has_residuals and verdict.status not in ("not_checked", "untestable")
    return text + " (Judged by least squares on the same columns.)" * stood_in
