"""The verdict on correlation over time, and its remedies."""

import numpy as np

from olskit import api
from olskit.audit.clusters import Clusters
from olskit.audit.findings import Finding, Remedy, Status
from olskit.audit.measures import each, farthest
from olskit.audit.phrases import WRONG_ERRORS, chance, compared, percent
from olskit.audit.rewriting import response_text, rewrite
from olskit.audit.serial import Serial
from olskit.audit.study import LEVEL, SUGGESTIVE, TELLING_DF, WORTHWHILE_SE, WRONG_SE, Study
from olskit.audit.within_groups import MANY_UNITS, cluster_remedy, hac_remedy
from olskit.estimators.ar_errors import near_unit_root
from olskit.formula.functions import BASES, references
from olskit.formula.terms import Term, term_label, term_text

# Errors with less autocorrelation than this, once a curve is fitted, owe the rest to the curve.
SLIGHT = 0.15


def over_time(study: Study, serial: Serial, clusters: Clusters | None, bent: bool) -> Finding:
    own, errors, worst = serial.own, study.estimate.ar, farthest(serial.hac_ratio)
    ratio, subject = float(serial.hac_ratio[worst]), study.names[worst]
    gain = float(np.median(serial.gls_ratio)) if _can_fit_ar(study) else 1.0
    wrong = abs(np.log(ratio)) >= np.log(WRONG_SE)
    measures = {"autocorrelation": own.rho, "se_ratio": ratio, "hac_ratio": ratio, "p": serial.p}
    measures |= {"hac_lags": serial.hac_lags, "dickey_fuller": own.dickey_fuller}
    measures |= {"gls_se_ratio": gain} | each("hac_ratio", study.names, serial.hac_ratio)
    kind = "whitened residuals" if study.estimate.method == "GLS" else "residuals"
    found = f"The {kind} have an autocorrelation of {own.rho:.2f} at lag 1 ({chance(serial.p)})."
    cost = f" The HAC standard error of `{subject}` is {compared(ratio)} one that ignores lags."
    cost += f" AR errors would cut standard errors by about {percent(1 - gain)}." * (gain < 0.9)
    by_unit = (study.roles.unit,) in study.roles.cluster
    present, material = serial.p < LEVEL, wrong or gain <= WORTHWHILE_SE
    remedies = _time_remedies(study, serial, clusters, gain) if present else []
    status: Status
    if present and bent and serial.clean.rho < min(own.rho / 2, SLIGHT + 2 / np.sqrt(serial.pairs)):
        status, remedies = "inconclusive", []
        message = f"{found} But little is left once the curve is fitted: mend linearity first."
    elif present and own.unit_root and (serial.clean.unit_root or not bent):
        status, remedies = "matters", [_differences(study), *remedies]
        message = (
            f"{found} They cannot be told from a random walk (Dickey-Fuller t = "
            f"{own.dickey_fuller:.2f}): with such a unit root the regression may be spurious. "
            "Unrelated trending series give a high R² and large t values, and no standard error, "
            "HAC included, mends that."
        )
    elif present and (study.vcov in ("HAC", "DK") or by_unit):
        status = "handled" if material or abs(own.rho) > SLIGHT else "minor"
        message = f"{found}{cost} This fit's {study.vcov} standard errors allow for it."
    elif present and material:
        status = "matters"
        errors_are = "Classical standard errors would be wrong" if study.penalised else WRONG_ERRORS
        damage = errors_are if wrong else "Precision is lost"
        message = f"{found}{cost} {damage}. The estimates are not biased by it"
        message += ", unless through the lagged response." if _dynamic(study) else "."
    elif errors is not None:
        status = "handled"
        message = f"The AR({len(errors.coef)}) errors leave little correlation. {found}"
        if near_unit_root(errors, study.regression.nobs):
            message += " They are close to a unit root, so the fit is nearly one of differences."
    elif material and serial.p < SUGGESTIVE:
        status, message = "inconclusive", f"{found}{cost} That could be noise."
        remedies = _time_remedies(study, serial, clusters, gain)
    elif present:
        status, message = "minor", f"{found} It costs the coefficients little.{cost}"
    else:
        status = "minor" if study.df >= TELLING_DF else "inconclusive"
        message = f"No correlation over time stands out from noise. {found}"
    if present and status == "handled" and _dynamic(study):
        status = "matters"
        message += " But with the lagged response as a regressor, it biases the estimates too."
    return Finding("independence", status, message, measures, serial.tests, remedies, subject)


def _dynamic(study: Study) -> bool:
    response = {name for name, _ in references(study.design.formula.response)}
    read = (pair for term in study.terms for node in term for pair in references(node))
    return any(lag and name in response for name, lag in read)


def _can_fit_ar(study: Study) -> bool:
    return study.estimate.ar is not None or (study.ordinary and study.estimate.variance is None)


def _time_remedies(
    study: Study, serial: Serial, clusters: Clusters | None, gain: float
) -> list[Remedy]:
    remedies, errors = [], study.estimate.ar
    if study.vcov not in ("HAC", "DK") and not study.roles.cluster:
        remedies.append(hac_remedy(study))
    if _can_fit_ar(study):
        order = (len(errors.coef) if errors else 0) + 1 + (abs(serial.own.second_t) > 2.5)
        description = f"Model the errors as AR({order}), which keeps the coefficients' meaning."
        description += " This drops the penalty." * study.penalised
        mend = study.refit(description, estimator=api.gls, ar=int(order))
        # HAC mends any form of correlation; this helps more only if that form is short and strong.
        strong = gain <= WORTHWHILE_SE or abs(serial.own.rho) >= 0.5
        remedies.insert(0 if strong and errors is None else len(remedies), mend)
    if clusters and clusters.count >= MANY_UNITS and not study.roles.cluster:
        remedies.insert(0, cluster_remedy(study, clusters))
    if errors is None and study.estimate.method != "GLS":
        response = response_text(study)
        lag = next(k for k in range(1, 100) if _lag(response, k) not in map(term_text, study.terms))
        description = (
            "Add the lagged response. This changes the question: slopes become short-run effects."
        )
        mend = study.refit(description, rewrite(study, {}, [_lag(response, lag)]))
        remedies.insert(0 if _dynamic(study) else len(remedies), mend)
    return remedies


def _lag(text: str, periods: int) -> str:
    return f"lag({text})" if periods == 1 else f"lag({text}, {periods})"


def _differences(study: Study) -> Remedy:
    """A linear trend becomes the intercept. Factors and bases stay as they are."""

    def differenced(term: Term) -> str:
        if any(node in study.design.factors or node.is_call(*BASES) for node in term):
            return term_text(term)
        return f"diff({' * '.join(node.text for node in term)})"

    trend = [term for term in study.terms if term_label(term) == study.roles.time]
    formula = rewrite(
        study, dict.fromkeys(trend), response=f"diff({response_text(study)})", others=differenced
    )
    return study.refit("Relate changes to changes. A real relation survives this.", formula)
