"""The parts of a fit in words, as summaries, tables and plots all put them."""

from olskit.errors import public_name
from olskit.models.estimate import Estimate
from olskit.api.fit import Fit

LONGEST_FORMULA = 400  # what follows it names the terms anyway
CRITERIA = {
    "loo": "leave-one-out error",
    "gcv": "generalised cross-validation",
    "cv": "cross-validation",
}


def short_formula(fit: Estimate | Fit) -> str:
    formula = " ".join(fit.formula.split())
    return formula if len(formula) <= LONGEST_FORMULA else formula[:LONGEST_FORMULA] + " …"


def weights_name(estimate: Estimate) -> str | None:
    return "as given" if estimate.roles.weights == "<weights>" else estimate.roles.weights


def cluster_names(fit: Fit) -> list[str]:
    clusters = fit._estimate.roles.cluster if (fit.vcov or "").startswith("CR") else ()
    return [":".join(public_name(name) for name in names) for names in clusters]
