"""From a fit to its findings.

One fault leaves traces that look like others: a curve makes residuals uneven, skewed and
correlated. So the findings are drawn in order, and a symptom that an earlier one explains is
`inconclusive` until that one is mended.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from olskit.audit.collinearity import collinearity
from olskit.audit.dependence import examine_dependence
from olskit.audit.evidence import Evidence, gather
from olskit.audit.exogeneity import exogeneity
from olskit.audit.findings import TITLES, Audit, Finding, Status
from olskit.audit.homoscedasticity import homoscedasticity
from olskit.audit.independence import independence
from olskit.audit.influence import influence
from olskit.audit.linearity import linearity
from olskit.audit.normality import normality
from olskit.audit.phrases import CURVE
from olskit.audit.study import LEVEL, Study, open_study
from olskit.linalg.threads import serial_blas
from olskit.results.fit import Fit

# With fewer residual degrees of freedom, the residuals' pattern is fixed by X alone.
FEWEST_DF = 2
# Kass and Raftery's (1995) mark of very strong evidence.
DECISIVE_BIC = 10
UNPENALISED = " (Judged by least squares on the same columns.)"


def audit(fit: Fit, focus: Any = None) -> Audit:
    """`focus` names the coefficients or terms to judge costs by. Without it, all slopes count."""
    with serial_blas(), np.errstate(all="ignore"):
        study = open_study(fit, focus)
        if study is None:
            return _assembled(fit, _too_wide(fit), ())
        return _assembled(fit, _findings(study), study.focus)


def _assembled(fit: Fit, findings: list[Finding], focus: tuple[str, ...]) -> Audit:
    by_key = {finding.key: finding for finding in findings}
    return Audit(fit, [by_key[key] for key in TITLES], focus)


def _findings(study: Study) -> list[Finding]:
    evidence = None
    if study.df < FEWEST_DF:
        found = _blank("inconclusive", "There are too few rows for the residuals to say anything.")
    elif not study.regression.solution.rss:
        found = _blank(
            "inconclusive",
            "The model fits every row exactly, so there are no residuals to examine. Was the "
            "response computed from these columns?",
        )
    elif not len(study.judged):
        found = _blank("not_checked", "The model has no coefficient to judge by.")
    else:
        evidence = gather(study)
        found = _from_residuals(study, evidence)
    found += [exogeneity(study), collinearity(study, evidence)]
    found = [replace(f, remedies=list(filter(study.can_apply, f.remedies))) for f in found]
    if study.penalised:
        return [
            f if f.status == "not_checked" else replace(f, message=f.message + UNPENALISED)
            for f in found
        ]
    return found


def _from_residuals(study: Study, evidence: Evidence) -> list[Finding]:
    dependence = examine_dependence(study, evidence)
    mean = linearity(study, evidence, dependence)
    bent = evidence.cleaner.bend is not None and mean.measures["p"] < LEVEL
    variance = homoscedasticity(study, evidence, dependence, bent)
    cause, logged = None, evidence.curves.logged
    several = evidence.deleted is not None and len(evidence.deleted.rows) > 1
    if bent and evidence.explains_outliers("bend"):
        cause = CURVE
    elif variance.measures["p"] < LEVEL and evidence.explains_outliers("variance"):
        cause = "the changing variance"
    elif (
        several and logged and logged.advantage > DECISIVE_BIC and evidence.explains_outliers("log")
    ):
        cause = "a response that is better taken in logarithms"
    return [
        mean,
        variance,
        independence(study, dependence, bent),
        influence(study, evidence, cause),
        normality(study, evidence, dependence, variance),
    ]


def _blank(status: Status, message: str) -> list[Finding]:
    return [Finding(key, status, message) for key in TITLES]


def _too_wide(fit: Fit) -> list[Finding]:
    found = _blank(
        "not_checked",
        "With as many columns as rows, least squares leaves no residuals to examine. Judge this "
        "fit by score() on rows that it has not seen.",
    )
    penalised = fit._estimate.penalty is not None
    message = (
        "There are no more rows than coefficients, so many sets of coefficients fit alike. The "
        f"{'penalty' if penalised else 'minimum norm'} picks one, and identifies nothing."
    )
    status: Status = "handled" if penalised else "matters"
    return [*found, exogeneity(None), Finding("collinearity", status, message)]
