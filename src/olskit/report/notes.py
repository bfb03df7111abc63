"""The sentences that say what happened in a fit, and why any statistic is missing."""

import numpy as np

from olskit.design.references import reference_columns
from olskit.errors import counted, listing
from olskit.formula.arguments import needs
from olskit.formula.functions import FACTORS
from olskit.formula.syntax import quote
from olskit.inference.wald import shortfall
from olskit.models.estimate import Estimate
from olskit.results.coefficients import degrees_of_freedom, slopes_test
from olskit.solve.absorbing.demeaning import COUNTED_LEVELS

PLACEBO = " To test a treatment that one cluster alone received, use placebo()."
MOST_ALIASED = 5  # more warnings than this, one for each column, bury the fit's others
FEW_CLUSTERS = 20  # below this, CR1 intervals are known to be too narrow
COSTLY_GAPS = 0.1  # past this share of the rows, those that are left may well be unlike the rest


def all_notes(estimate: Estimate) -> list[str]:
    return alarms(estimate) + remarks(estimate)


def alarms(estimate: Estimate) -> list[str]:
    """The notes that are also warnings."""
    solution, notes = estimate.solution, []
    layout = estimate.design.layout
    found = reference_columns(layout.runs, estimate.design.state) if solution.aliased else []
    references = {layout.names[reference.column] for reference in found}
    aliased = [p for p in solution.aliased.items() if p[0] not in estimate.details.without_estimate]
    for name, dependency in aliased:
        fate = "" if solution.minimum_norm else ", so it is aliased and has no coefficient"
        cause = (
            "is a linear combination of other columns" if " = " in dependency else "adds nothing"
        )
        notes.append(f"`{name}` {cause} ({dependency}){fate}.")
        if fate and name in references and " = " in dependency and not dependency.endswith("= 0"):
            notes[-1] += " It is the reference, from which the other levels are measured."
    if len(notes) > MOST_ALIASED:
        notes = [f"{notes[0]} {len(notes) - 1:,} more columns are aliased: see `aliased`."]
    if solution.minimum_norm:
        notes.append(
            "Many coefficients fit equally well. These are the shortest, which depend on the "
            "columns' units; those that the data does not fix have no standard error."
        )
    notes += estimate.details.alarms(estimate)
    return notes + _undefined_errors(estimate) + _tied_rows(estimate) + list(solution.notes)


def _undefined_errors(estimate: Estimate) -> list[str]:
    solution, vcov = estimate.solution, estimate.covariance
    if vcov is None:
        return []
    if not estimate.df_resid > 1e-9 and np.isnan(estimate.se).all():
        return ["There are no residual degrees of freedom, so standard errors are undefined."]
    if estimate.details.shrinks or not np.count_nonzero(lost := np.isnan(estimate.se)):
        return []
    if np.isnan(vcov.meat).all():  # then the model says why
        return []
    if solution.minimum_norm or not (lost := lost & solution.estimated).any():
        return []
    names = np.array([f"`{name}`" for name in solution.names])
    return [
        f"The {vcov.kind} standard error is undefined for {listing(names[lost & which], 5)}: {why}."
        + PLACEBO * (why == vcov.why_unknown and bool(vcov.clusters))
        for which, why in vcov.why_undefined(solution.r_inverse)
        if (lost & which).any()
    ]


def _tied_rows(estimate: Estimate) -> list[str]:
    solution, ties = estimate.solution, estimate.covariance and estimate.covariance.ties
    if not ties or not ties.two_valued:
        return []
    with np.errstate(invalid="ignore"):
        variances = estimate.se**2 / (solution.r_inverse**2).sum(axis=1)
    doubted = ties.doubts(variances, degrees_of_freedom(estimate)) & (solution.columns != 0)
    if not doubted.any():
        return []
    names = listing((f"`{name}`" for name in np.array(solution.names)[doubted]), 5)
    return [
        f"The standard error is likely too small for {names}: the few rows behind it have the same "
        "response, or nearly all do. Pool rare levels with C(..., min_count=), or use "
        'vcov="classical".'
    ]


def remarks(estimate: Estimate) -> list[str]:
    """The other notes."""
    vcov, notes = estimate.covariance, list(estimate.data_notes)
    if singletons := estimate.moments.dropped.get("singleton"):
        pairs = ", and so are two rows by their own trend" * bool(estimate.design.formula.times)
        notes.append(
            f"Dropped {counted(singletons, 'singleton row')}: a row alone in a level is fitted "
            f"exactly by its own effect{pairs}."
        )
    notes += _costly_gaps(estimate) + estimate.details.remarks(estimate)
    if vcov is not None and vcov.kind != "classical" and np.nan_to_num(vcov.meat).any():
        joint = slopes_test(estimate)
        if joint.df:
            notes += shortfall("The joint F test of the slopes", joint)
        if vcov.kind == "CR1" and min(vcov.clusters) < FEW_CLUSTERS:
            notes.append(
                f"With only {min(vcov.clusters)} clusters, CR1 intervals tend to be too narrow"
                + ("." if vcov.automatic else ": leave vcov out, for the jackknife.")
            )
    levels = sorted(len(effect.values) for effect in estimate.effects)
    if len(levels) > 2 and sum(levels[:-1]) > COUNTED_LEVELS and not estimate.design.formula.times:
        notes.append(
            "With three or more absorbed factors, redundant levels are counted pair by pair, so "
            "the residual degrees of freedom may be slightly too few."
        )
    return notes + _unused_references(estimate)


def _costly_gaps(estimate: Estimate) -> list[str]:
    """A row that lacks several columns is counted under the first."""
    design, dropped = estimate.design, estimate.moments.dropped
    lost = {why.removeprefix("missing "): n for why, n in dropped.items() if why[:8] == "missing "}
    total = sum(lost.values())
    if not total > COSTLY_GAPS * (total + estimate.nobs):
        return []
    names = sorted(lost, key=lambda name: -lost[name])
    note = (
        f"Missing values cost {counted(total, 'row')} ({total / (total + estimate.nobs):.0%}): "
        f"{listing((f'{lost[name]:,} for `{name}`' for name in names), 5)}."
    )
    mends, formula = {}, design.formula
    for variable in (variable for term in formula.terms for variable in term):
        inner = variable.args[0] if variable.is_call(*FACTORS) else variable
        for name, lag in needs(variable):
            if lag or name not in lost or (name, 0) in needs(formula.response):
                continue
            is_factor = variable in design.factors
            mends[name] = (
                f'C({inner.text}, missing="none")' if is_factor else f"impute({quote(name)})"
            )
    if mends:
        note += f" To keep them, write {listing((mends[n] for n in names if n in mends), 5)}."
    return [note]


def _unused_references(estimate: Estimate) -> list[str]:
    design, solution = estimate.design, estimate.solution
    runs = [run for run in design.layout.runs if run.first not in design.layout.instruments]
    used = {factor for run in runs for factor, reduced in run.coding.items() if reduced}
    left_out = set(solution.columns[~solution.estimated].tolist())
    found = reference_columns(runs, design.state)
    used |= {reference.factor for reference in found if reference.column in left_out}
    unused = {r.factor.label: None for r in found if r.chosen and r.factor not in used}
    return [
        f"The reference level of `{label}` is not used: nothing else in the model stands for it, "
        "so every level has a coefficient of its own, and none is a difference from it."
        for label in unused
    ]
