"""What a generalised linear model assumes besides: its link, and its family's variance."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import LEVEL, WRONG_SE, Status, Verdict, each, farthest
from olskit.audit.measurements.dependence import Dependence
from olskit.audit.measurements.excerpt import Regressed, group_sums
from olskit.audit.measurements.passes import Measurements
from olskit.audit.remedies.change import other_errors
from olskit.audit.remedies.families import other_family
from olskit.models.glm.families import Binomial, Poisson

# Calibration is judged in this many bands of the fit, with at least this many rows in each.
BANDS, BAND_ROWS = 10, 20
# A band is far off if its chance is wrong by this much, or its mean by this factor.
WRONG_CHANCE, WRONG_MEAN = 0.05, 1.2


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration(Verdict):
    link: str
    chances: bool  # the predictions are probabilities


@dataclass(frozen=True, eq=False, kw_only=True)
class Dispersion(Verdict):
    worst: str


def calibration(
    audited: AuditedFit, measured: Measurements, dependence: Dependence, curved: bool
) -> Calibration:
    """Do predictions come true on average, low and high? Two score tests ask: of the square and
    cube of η (Pregibon, 1980), and of a level for each band of it (Tsiatis, 1980)."""
    family, excerpt = audited.facts.family, measured.screening.excerpt
    assert family is not None
    linear, chances = excerpt.fitted, isinstance(family, Binomial)
    count = int(np.clip(len(excerpt) // BAND_ROWS, 2, BANDS))
    # Absorbed effects were fitted to these rows' errors, and so cannot sort them fairly.
    ranked = excerpt.numbers[:, -2] if audited.estimate.effects else linear
    z = ((ranked - ranked.mean()) / (ranked.std() or 1)).round(9)
    bands = np.searchsorted(np.unique(np.quantile(z, np.arange(1, count) / count)), z)
    regressed = Regressed.of(excerpt, audited.directions, bool(audited.estimate.effects))
    tried = {"link": np.column_stack([z**2, z**3]), "calibration": np.eye(bands.max() + 1)[bands]}
    found = {name: added for name in tried if (added := regressed.with_columns(tried[name]))}
    p = min(1.0, 2 * min((added.p(dependence.of_means) for added in found.values()), default=1))
    mean, slope = family.link.mean(linear), family.link.slope(linear)
    errors = excerpt.e * audited.estimate.measures.sigma / excerpt.root * slope
    prior = excerpt.weight * family.variance(mean) / slope**2
    sums = group_sums(np.column_stack([np.ones(len(z)), mean, mean + errors]), bands, prior)
    predicted, observed = (sums[:, 1:] / sums[:, :1])[sums[:, 0] > 0].T
    off = np.abs(observed - predicted) / WRONG_CHANCE
    off = off if chances else np.abs(np.log(observed / predicted)) / np.log(WRONG_MEAN)
    worst = int(np.nanargmax(np.append(off.round(9), 0)))
    status: Status = "ok" if not p < LEVEL else "minor" if off[worst] < 1 else "matters"
    case = "curve" if status == "matters" and curved else "clear" if status == "ok" else "off"
    links = [link for link in family.links if link != family.link_name and status == "matters"]
    return Calibration(
        "response",
        "inconclusive" if case == "curve" else status,
        case,
        {"p": p, "predicted": float(predicted[worst]), "observed": float(observed[worst])},
        {name: added.test for name, added in found.items()},
        [other_family("link", family.name, link=link) for link in links],
        link=family.link_name,
        chances=chances,
    )


def dispersion(audited: AuditedFit, measured: Measurements) -> Dispersion:
    """Pearson's, with the standard error that the residuals' own fourth moment gives it."""
    facts, nobs, family = audited.facts, audited.regression.nobs, audited.facts.family
    assert family is not None
    pearson, moments = audited.estimate.measures.sigma**2, measured.screening.moments / nobs
    ratios = np.sqrt(measured.sums.hc2 * pearson / audited.regression.dispersion)
    worst = farthest(ratios)
    noise = np.sqrt(max(moments[3] / moments[1] ** 2 - 1, 1e-12) / nobs)
    p = float(2 * special.ndtr(-abs(np.log(pearson)) / noise))
    measures = {"dispersion": pearson, "se_ratio": float(ratios[worst]), "p": p}
    status: Status
    if facts.binary or family.has_dispersion or audited.roles.sampling:
        status, case, measures["p"] = "ok", "free", 1.0
    elif not p < LEVEL:
        status, case = "ok", "clear"
    elif abs(np.log(pearson)) < 2 * np.log(WRONG_SE):
        status, case = "minor", "small"
    else:
        status = "matters" if facts.vcov == "classical" else "handled"
        case = "over" if pearson > 1 else "under"
    remedies = [other_errors(facts, "robust_errors", "auto")] if status == "matters" else []
    if case == "over" and isinstance(family, Poisson) and not facts.fractional:
        remedies.append(other_family("negative_binomial", "negative_binomial"))
    measures |= each("se_ratio", audited.names, ratios)
    return Dispersion(
        "homoscedasticity", status, case, measures, {}, remedies, worst=audited.names[worst]
    )
