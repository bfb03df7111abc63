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
from olskit.audit.measurements.designs import lagged_responses
from olskit.audit.measurements.serial import PERSISTENT, Serial
from olskit.audit.remedies.change import Change, by_gls, other_errors
from olskit.audit.remedies.mean import difference, lag_response

# Errors with less autocorrelation than this, once a curve is fitted, owe the rest to the curve.
SLIGHT = 0.15
# With this much, the last error predicts a tenth of the next one's variance.
STRONG = 1 / 3


@dataclass(frozen=True, eq=False, kw_only=True)
class OverTime(Verdict):
    dynamic: bool  # the lagged response is a regressor
    overlapping: bool  # a regressor is part of earlier rows' errors, as when horizons overlap


def over_time(
    audited: AuditedFit, serial: Serial, clusters: Clusters | None, curved: bool
) -> OverTime:
    own, facts, worst = serial.own, audited.facts, farthest(serial.hac_ratio)
    ratio, subject = float(serial.hac_ratio[worst]), audited.names[worst]
    gain = float(np.median(serial.gls_ratio)) if _can_fit_ar(audited, serial) else 1.0
    wrong = abs(np.log(ratio)) >= np.log(WRONG_SE)
    measures = {"autocorrelation": own.rho, "se_ratio": ratio, "hac_ratio": ratio, "p": serial.p}
    measures |= {"hac_lags": serial.hac_lags, "dickey_fuller": own.dickey_fuller}
    measures |= {"gls_se_ratio": gain} | each("hac_ratio", audited.names, serial.hac_ratio)
    by_unit = (audited.roles.unit,) in audited.roles.cluster
    present, material = serial.p < LEVEL, wrong or gain <= WORTHWHILE_SE
    material |= abs(own.rho) >= STRONG and not audited.focus
    slight = min(own.rho / 2, SLIGHT + 2 / np.sqrt(serial.pairs))
    status: Status
    if present and curved and serial.clean.rho < slight:
        status, case = "inconclusive", "curve"
    elif present and _is_spurious(serial, clusters, curved):
        status, case = "matters", "unit_root"
    elif present and _has_too_few_lags(audited, serial):
        status, case = "matters", "few_lags"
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
        status, case = "ok" if audited.df >= TELLING_DF else "inconclusive", "clear"
    if (dynamic := bool(lagged_responses(audited))) and present and status == "handled":
        status = "matters"
    leads = status == "matters" and (own.unit_root or not curved)
    remedies = [difference(audited)] if case == "unit_root" else []
    if (present and case != "curve") or case == "maybe_noise":
        remedies += _remedies(audited, serial, clusters, gain)
    return OverTime(
        "independence",
        status,
        case,
        measures,
        serial.tests,
        remedies,
        subject,
        stage="layout" if leads else "fit",
        dynamic=dynamic,
        overlapping=present and not dynamic and serial.feedback_p < LEVEL,
    )


def _is_spurious(serial: Serial, clusters: Clusters | None, curved: bool) -> bool:
    """A regression is spurious if its errors and a regressor both wander, in few series.

    Errors that only differ between units look as lasting. So do those of overlapping horizons,
    but their regressor is a shock.
    """
    shared = max(clusters.within, 0) if clusters and serial.series > 1 else 0
    wanders = serial.own.unit_root and (serial.clean.unit_root or not curved)
    wanders &= serial.own.rho - shared > PERSISTENT * (1 - shared)
    return wanders and serial.regressor_rho > PERSISTENT and serial.series < MANY_UNITS


def _has_too_few_lags(audited: AuditedFit, serial: Serial) -> bool:
    """Whether the lags that the caller named fall well short of what the errors ask for."""
    vcov = audited.estimate.covariance
    return (
        vcov is not None
        and vcov.lags is not None
        and vcov.lags < serial.hac_lags / 2
        and bool((serial.hac_ratio > WRONG_SE**2 * audited.reported).any())
    )


def _can_fit_ar(audited: AuditedFit, serial: Serial) -> bool:
    """GLS mixes each row with the last, so it is biased if a regressor is in the last error."""
    facts = audited.facts
    barred = facts.weights_rows or facts.resistant or audited.roles.sampling
    return len(facts.error_lags) > 0 or (
        audited.ordinary and not barred and not serial.feedback_p < LEVEL
    )


def _remedies(
    audited: AuditedFit, serial: Serial, clusters: Clusters | None, gain: float
) -> list[Change]:
    remedies, facts, order = [], audited.facts, len(audited.facts.error_lags)
    vcov, dynamic = audited.estimate.covariance, bool(lagged_responses(audited))
    allowed = facts.vcov in ("HAC", "DK") and not _has_too_few_lags(audited, serial)
    if not allowed and not audited.roles.cluster and not (vcov and vcov.automatic):
        by_unit = clusters is not None and audited.roles.unit
        errors = other_errors(facts, "hac_errors", "auto")
        remedies.append(cluster_remedy(facts, clusters) if clusters and by_unit else errors)
    if _can_fit_ar(audited, serial):
        mend = by_gls(facts, "ar_errors", ar=order + 1 + (abs(serial.own.second_t) > 2.5))
        # HAC mends any form of correlation; this helps more only if that form is short and strong.
        strong = gain <= WORTHWHILE_SE or abs(serial.own.rho) >= 0.5
        first = strong and not order and serial.series < MANY_UNITS
        remedies.insert(0 if first else len(remedies), mend)
    # Beside effects for units a lagged response is biased, and so it is without them.
    lagged = dynamic or (serial.series == 1 and not serial.feedback_p < LEVEL)
    if lagged and not facts.whitened and not facts.family:
        remedies.insert(0 if dynamic else len(remedies), lag_response(audited))
    return remedies
