"""A remedy in words, and as Python."""

from typing import Any

from olskit.audit.remedies.change import Change
from olskit.report.findings.phrases import named, new_terms, percent


def description(change: Change) -> str:
    about, gain, drops = named(change.about), percent(change.gain), change.drops_penalty
    text = {
        "add_terms": f"Allow for {new_terms(change.about, change.interactions)}: the leave-one-out "
        f"squared error falls by about {gain}.",
        "log_response": "Model the logarithm of the response, which fits better by BIC. The "
        "coefficients then measure relative changes.",
        "lag_response": "Add the lagged response. This changes the question: slopes become "
        "short-run effects.",
        "difference": "Relate changes to changes. A real relation survives this.",
        "centre": f"Centre {about}. The fit is the same, and each main effect becomes the slope at "
        "the mean.",
        "drop_collinear": f"Drop {about}. What is left then carries the joint effect, so do this "
        "only if they measure the same thing.",
        "drop_aliased": f"Drop {about}. The fit stays as it is.",
        "drop_rows": f"Fit without {'them' if change.about[1:] else 'it'}, for comparison "
        "(positions count from 0). Report both fits unless the data is known to be wrong.",
        "ridge": "Use ridge regression. It stabilises the estimates by shrinking them, and does "
        "not identify the separate effects.",
        "weight": "Weight the rows by a model of their variance (feasible WLS): prediction "
        "intervals follow the spread"
        + (f", and standard errors fall by about {gain}." if change.gain > 0.05 else ".")
        + f" This takes {about} for precisions: if they define the population, pass them as "
        "sampling_weights= instead." * bool(change.about),
        "ar_errors": f"Model the errors as AR({change.options.get('ar')}), which keeps the "
        "coefficients' meaning.",
        "robust_errors": "Use standard errors that hold whatever the variances.",
        "hac_errors": "Use standard errors that allow for it (HAC).",
        "cluster_errors": f"Cluster the standard errors by {about}.",
        "few_clusters": "Use CR2, which corrects the errors and their degrees of freedom.",
    }[change.kind]
    if drops and change.estimator == "ols":
        return f"{text} They are for least squares, so this drops the penalty."
    return text + " This drops the penalty." * drops


def code(change: Change) -> str:
    options = dict(change.options)
    first = change.formula if change.refits else options.pop("vcov")
    words = [] if first is None else [_literal(first)]
    words += [f"estimator=ok.{change.estimator}"] if change.estimator else []
    words += [f"{name}={_literal(value)}" for name, value in options.items()]
    return f"fit.{'refit' if change.refits else 'with_vcov'}({', '.join(words)})"


def _literal(value: Any) -> str:
    text = repr(value)  # which spells out quotes and control characters
    if isinstance(value, str) and '"' not in value and "'" not in value:
        return f'"{text[1:-1]}"'
    return text
