"""A remedy in words, with what happened when it was tried; and as Python."""

import math
from collections.abc import Sequence
from typing import Any

from olskit.audit.findings import Move
from olskit.audit.remedies.change import Change, Effect, Outcome
from olskit.audit.remedies.trial import NARROWER, TELLING_SHIFT, predicts_worse
from olskit.errors import listing
from olskit.report.findings import mends, phrases
from olskit.report.findings.phrases import named, percent

# A held-out error that moves by less than this share is as it was.
SAME_ERROR = 0.005
MOST_SWAPS = 6


def description(change: Change) -> str:
    sentences = ["This changes the question."] * change.changes_question + [_advice(change)]
    if change.swaps and change.kind not in ("add_terms", "log_response"):
        sentences.append(f"{_swaps(change)}.{_glossary(change)}")
    if change.drops_penalty:
        reason = "They are for least squares, so this" if change.estimator == "ols" else "This"
        sentences.append(f"{reason} drops the penalty.")
    if change.outcome and (results := _results(change, change.outcome)):
        rows = f" on {change.outcome.rows:,.0f} of the rows" * bool(change.outcome.sampled)
        sentences.append(f"When tried{rows}, {listing(results)}.")
    return " ".join(sentences)


def _advice(change: Change) -> str:
    about = named(change.about)
    return {
        "add_terms": f"{_swaps(change)}.{_glossary(change)}",
        "log_response": f"{_swaps(change)}. Slopes then measure changes in per cent."
        + _glossary(change),
        "lag_response": "Add the response's earlier value, so that slopes are short-run effects.",
        "difference": "Relate changes to changes. A real relation survives this.",
        "centre": f"Centre {about}. The fit is the same, and each plain term becomes the slope at "
        "the mean.",
        "drop_collinear": f"Drop {about}. What is left then carries the joint effect, so do this "
        "only if they measure the same thing.",
        "drop_aliased": f"Drop {about}. The fit stays as it is.",
        "drop_rows": f"Fit without {'those rows' if change.about[1:] else 'that row'}, and report "
        "both fits unless the data is known to be wrong.",
        "ridge": "Use ridge regression, which steadies the estimates by pulling them toward zero. "
        "It cannot tell the effects apart, and gives no p-values.",
        "weight": "Give the noisy rows less weight."
        + f" This takes {about} for precisions: if they define the population, pass them as "
        "sampling_weights= instead." * bool(change.about),
        "ar_errors": "Let each error carry over part of the "
        + ("one" if change.options.get("ar") == 1 else str(change.options.get("ar")))
        + " before it (autoregressive errors).",
        "robust_errors": "Use standard errors and prediction intervals that hold whatever the "
        "errors' spread and shape.",
        "hac_errors": "Use standard errors that allow for correlation over time.",
        "cluster_errors": f"Use standard errors that treat each {about} as one observation.",
        "few_clusters": "Use standard errors that are corrected for having few clusters.",
    }.get(change.kind) or mends.advice(change)


def _swaps(change: Change) -> str:
    used = [f"`{new}` for `{old}`" for old, new in change.swaps if old]
    added = ["an intercept" if new == "1" else f"`{new}`" for old, new in change.swaps if not old]
    parts = [f"use {listing(used, MOST_SWAPS)}"] * bool(used)
    text = ", and ".join(parts + [f"add {listing(added, MOST_SWAPS)}"] * bool(added))
    return text[:1].upper() + text[1:]


def _glossary(change: Change) -> str:
    meanings = {
        "ns(": "ns() is a smooth curve",
        "poly(": "poly() is a parabola",
        "C(": "C() gives each value its own mean",
        ":": "a:b lets the effect of a depend on b",
    }
    needed = [
        meaning
        for mark, meaning in meanings.items()
        if any(mark in new and mark not in old for old, new in change.swaps)
    ]
    return f" Here {listing(needed)}." if needed else ""


def _results(change: Change, found: Outcome) -> list[str]:
    results, effect = [], found.effect
    if not math.isnan(found.error_ratio):
        results.append(_held_out(found))
    if effect and change.aim == "errors":
        # The greatest change may be a fall, where the finding is about another that rises.
        for each in dict.fromkeys([found.widened or effect, effect]):
            if abs(each.se_after / each.se_before - 1) >= SAME_ERROR:
                went = _from_to(each.se_before, each.se_after)
                results.append(f"the standard error of `{each.name}` went {went}")
    elif effect:
        if change.aim in ("precision", "simplicity") and found.se_ratio <= NARROWER:
            results.append(f"honest standard errors fell by about {percent(1 - found.se_ratio)}")
        if found.shift >= (TELLING_SHIFT if change.aim == "comparison" else 1):
            results.append(_moved(effect, found.pile))
        else:
            results.append("no average effect moved by as much as its standard error")
    if found.cleared is not None and change.kind != "centre":
        results.append("the finding cleared" if found.cleared else "some of the finding remained")
    return results


def _moved(effect: Effect, pile: float) -> str:
    went = _from_to(effect.before, effect.after)
    if not pile:
        return f"the average effect of `{effect.name}` went {went}"
    return (
        f"the average slope in `{effect.name}` went {went} (not the effect of one more unit: for "
        f"{percent(pile)} of the rows it is the slope at the very end of the curve)"
    )


def _held_out(found: Outcome) -> str:
    ratio, error = found.error_ratio, "the typical error on unseen rows"
    if abs(ratio - 1) < SAME_ERROR:
        return f"{error} stayed as it was"
    went = _from_to(found.error_before, found.error_after)
    return f"{error} {'fell' if ratio < 1 else 'rose'} {went}"


def _from_to(before: float, after: float) -> str:
    if not math.isfinite(after):
        return "beyond all bounds"
    return phrases.change(Move("", before, after, 0.0))


def withheld(change: Change) -> str:
    """Why a remedy that the reader may think of is not offered."""
    found, effect = change.outcome, change.outcome and change.outcome.effect
    assert found is not None
    why = "it did not help"
    if change.aim == "precision" and found.beyond_chance and effect:
        why = (
            f"{_moved(effect, found.pile)}, which is more than chance allows, so it answers "
            "another question"
        )
    elif predicts_worse(found):
        why = _held_out(found)
    what = _advice(change).split(". ")[0].rstrip(".")
    return f'Not offered: "{what}". When tried, {why}.'


def outcome(change: Change) -> dict[str, float]:
    if (found := change.outcome) is None:
        return {}
    numbers = {
        "rows": found.rows,
        "cleared": math.nan if found.cleared is None else found.cleared,
        "error_before": found.error_before,
        "error_after": found.error_after,
        "error_ratio": found.error_ratio,
        "se_ratio": found.se_ratio,
        "shift_se": found.shift,
    }
    if effect := found.effect:
        numbers |= {"effect_before": effect.before, "effect_after": effect.after}
        numbers |= {"se_before": effect.se_before, "se_after": effect.se_after}
    return {name: float(value) for name, value in numbers.items() if not math.isnan(value)}


def mending_notes(steps: Sequence[Change]) -> list[str]:
    if not steps:
        return ["No remedy proved worth taking, so this is the fit that was audited."]
    notes = [f"Mended, step {at}: {description(step)}" for at, step in enumerate(steps, 1)]
    return [
        *notes,
        "These steps were chosen by looking at this data. The p-values and intervals do not allow "
        "for that search, and the errors quoted are a little hopeful.",
    ]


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
