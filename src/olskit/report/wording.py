"""The parts of a fit in words, as summaries, tables and plots all put them."""

from olskit.errors import VECTOR_NAMES, public_name
from olskit.inference.wald import Test
from olskit.models.estimate import Estimate, Phrase
from olskit.report.numbers import number, p_value

LONGEST_FORMULA = 400  # what follows it names the terms anyway


def short_formula(estimate: Estimate) -> str:
    formula = " ".join(estimate.design.formula_text.split())
    return formula if len(formula) <= LONGEST_FORMULA else formula[:LONGEST_FORMULA] + " …"


def weights_name(estimate: Estimate) -> str | None:
    roles = estimate.roles
    name = "as given" if roles.weights in VECTOR_NAMES else roles.weights
    return f"{name} (sampling)" if roles.sampling else name


def cluster_names(estimate: Estimate) -> list[str]:
    vcov = estimate.covariance
    clusters = estimate.roles.cluster if vcov and vcov.kind.startswith("CR") else ()
    return [":".join(public_name(name) for name in names) for names in clusters]


def phrase_text(phrase: Phrase) -> str:
    """A model's phrase, with its numbers and p-values in the usual style."""

    def text(part: str | float | Test) -> str:
        if isinstance(part, Test):
            return "p < 0.0001" if part.p < 1e-4 else f"p = {p_value(part.p)}"
        return part if isinstance(part, str) else number(part)

    return "".join(map(text, phrase))


def why_no_value(estimate: Estimate, name: str) -> str:
    """What a table shows for a coefficient that is NaN."""
    return "not finite" if name in estimate.details.without_estimate else "aliased"
