"""The verdict on correlation over time, and its remedies."""

from dataclasses import dataclass

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.checks.within_groups import MANY_UNITS, cluster_remedy
from olskit.audit.findings import (
    LEVEL,
    SUGGESTIVE,
    TELLING_DF,
    WORTHWHILE_SE,
    WRONG_SE,
    Status,
    Verdict,
    each,
    farthest,
)
from olskit.audit.measurements.clusters import Clusters
from olskit.audit.measurements.serial import Serial
from olskit.audit.remedies.change import Change, by_gls, other_errors
from olskit.audit.remedies.mean import difference, lag_response
from olskit.formula.arguments import references

# Errors with less autocorrelation than this, once a curve is fitted, owe the rest to the curve.
SLIGHT = 0.15


@dataclass(frozen=True, eq=False, kw_only=True)
class OverTime(Verdict):
    dynamic: bool  # the lagged response is a regressor


def over_time(
    audited: AuditedFit, serial: Serial, clusters: Clusters | None, curved: bool
) -> OverTime:
    own, facts, worst = serial.own, audited.facts, farthest(serial.hac_ratio)
    ratio, subject = float(serial.hac_ratio[worst]), audited.names[worst]
    gain = float(np.median(serial.gls_ratio)) if _can_fit_ar(audited) else 1.0
    wrong = abs(np.log(ratio)) >= np.log(WRONG_SE)
    measures = {"autocorrelation": own.rho, "se_ratio": ratio, "hac_ratio": ratio, "p": serial.p}
    measures |= {"hac_lags": serial.hac_lags, "dickey_fuller": own.dickey_fuller}
    measures |= {"gls_se_ratio": gain} | each("hac_ratio", audited.names, serial.hac_ratio)
    by_unit = (audited.roles.unit,) in audited.roles.cluster
    present, material = serial.p < LEVEL, wrong or gain <= WORTHWHILE_SE
    slight = min(own.rho / 2, SLIGHT + 2 / np.sqrt(serial.pairs))
    status: Status
    if present and curved and serial.clean.rho < slight:
        status, case = "inconclusive", "curve"
    elif present and own.unit_root and (serial.clean.unit_root or not curved):
        status, case = "matters", "unit_root"
    elif present and (facts.vcov in ("HAC", "DK") or by_unit):
        status, case = "handled" if material or abs(own.rho) > SLIGHT else "minor", "allowed_for"
    elif present and material:
        status, case = "matters", "wrong_errors" if wrong else "imprecise"
    elif len(facts.error_lags):
        status, case = "handled", "modelled"
    elif material and serial.p < SUGGESTIVE:
        status, case = "inconclusive", "maybe_noise"
    elif present:
        status, case = "minor", "small"
    else:
        status, case = "minor" if audited.df >= TELLING_DF else "inconclusive", "clear"
    if (dynamic := _dynamic(audited)) and present and status == "handled":
        status = "matters"
    remedies = [difference(audited)] if case == "unit_root" else []
    if (present and case != "curve") or case == "maybe_noise":
        remedies += _remedies(audited, serial, clusters, gain)
    return OverTime(
        "independence", status, case, measures, serial.tests, remedies, subject, dynamic=dynamic
    )


def _dynamic(audited: AuditedFit) -> bool:
    response = {name for name, _ in references(audited.design.formula.response)}
    read = (pair for term in audited.terms for node in term for pair in references(node))
    return any(lag > 0 and name in response for name, lag in read)


def _can_fit_ar(audited: AuditedFit) -> bool:
    facts = audited.facts
    weighted = facts.weights_rows or audited.roles.sampling
    return len(facts.error_lags) > 0 or (audited.ordinary and not weighted)


def _remedies(
    audited: AuditedFit, serial: Serial, clusters: Clusters | None, gain: float
) -> list[Change]:
    remedies, facts, order = [], audited.facts, len(audited.facts.error_lags)
    if facts.vcov not in ("HAC", "DK") and not audited.roles.cluster:
        remedies.append(other_errors(facts, "hac_errors", "HAC"))
    if _can_fit_ar(audited):
        mend = by_gls(facts, "ar_errors", ar=order + 1 + (abs(serial.own.second_t) > 2.5))
        # HAC mends any form of correlation; this helps more only if that form is short and strong.
        strong = gain <= WORTHWHILE_SE or abs(serial.own.rho) >= 0.5
        remedies.insert(0 if strong and not order else len(remedies), mend)
    if clusters and clusters.count >= MANY_UNITS and not audited.roles.cluster:
        remedies.insert(0, cluster_remedy(facts, clusters))
    if not facts.whitened:
        remedies.insert(0 if _dynamic(audited) else len(remedies), lag_response(audited))
    return remedies
