"""The sentences that say what happened in a fit, and why any statistic is missing."""

import numpy as np

from olskit.design.references import reference_columns
from olskit.errors import counted, listing
from olskit.models.gls.ar_likelihood import near_unit_root
from olskit.inference.wald import Test
from olskit.models.estimate import Estimate

FEW_CLUSTERS = 20  # below this, CR1 intervals are known to be too narrow
WEAK_INSTRUMENTS = 10.0  # Staiger and Stock's (1997) rule of thumb
ROUNDING_LEVEL = 1e-15


def alarms(estimate: Estimate) -> list[str]:
    """The notes that are also warnings."""
    solution, notes = estimate.solution, []
    layout = estimate.design.layout
    found = reference_columns(layout.runs, estimate.design.state) if solution.aliased else []
    references = {layout.names[reference.column] for reference in found}
    for name, dependency in list(solution.aliased.items())[:10]:
        fate = "" if solution.minimum_norm else ", so it is aliased and has no coefficient"
        cause = (
            "is a linear combination of other columns" if " = " in dependency else "adds nothing"
        )
        notes.append(f"`{name}` {cause} ({dependency}){fate}.")
        if fate and name in references and " = " in dependency and not dependency.endswith("= 0"):
            notes[-1] += " It is the reference, from which the other levels are measured."
    if len(solution.aliased) > 10:
        notes.append(f"{len(solution.aliased) - 10:,} more columns are aliased: see `aliased`.")
    if solution.minimum_norm:
        notes.append(
            "Many coefficients fit equally well. These are the shortest, which depend on the "
            "columns' units; those that the data does not fix have no standard error."
        )
    if estimate.ar and near_unit_root(estimate.ar, estimate.nobs):
        notes.append(
            "The AR errors are too near a unit root to be told from a drifting series, so the "
            "standard errors are unreliable. Consider fitting the differences."
        )
    return notes + _undefined_errors(estimate) + list(solution.notes)


def _undefined_errors(estimate: Estimate) -> list[str]:
    solution, vcov = estimate.solution, estimate.covariance
    if vcov is None:
        return []
    if not estimate.df_resid > 1e-9:
        return ["There are no residual degrees of freedom, so standard errors are undefined."]
    if estimate.penalty:
        return []
    lost = np.isnan(estimate.se)
    if solution.minimum_norm or not (lost := lost & solution.estimated).any():
        return []
    names = np.array([f"`{name}`" for name in solution.names])
    return [
        f"The {vcov.kind} standard error is undefined for "
        f"{listing(names[lost & which], 5)}: {why}."
        for which, why in vcov.why_undefined(solution.r_inverse)
        if (lost & which).any()
    ]


def shortfall(subject: str, test: Test | None) -> list[str]:
    """Why a test has no result, or covers only a part of its hypothesis."""
    if test is None or not test.note:
        return []
    return [f"{subject} is {'unavailable' if np.isnan(test.p) else 'partial'}: {test.note}."]


def remarks(estimate: Estimate) -> list[str]:
    """The other notes."""
    solution, vcov, notes = estimate.solution, estimate.covariance, list(estimate.data_notes)
    response = estimate.design.layout.names[-1]
    if singletons := estimate.moments.dropped.get("singleton"):
        notes.append(
            f"Dropped {counted(singletons, 'singleton row')}: a row alone in a level is fitted "
            "exactly by its own effect."
        )
    if not estimate.tss:
        notes.append(f"`{response}` is constant, so R², t and p are undefined.")
    elif not solution.rss and estimate.df_resid > 0:
        notes.append("The model fits every row exactly, so t, p and the likelihood are undefined.")
    elif estimate.design.shift is not None and not estimate.penalty and not estimate.roles.weights:
        last_digit = ROUNDING_LEVEL * abs(estimate.design.shift[-1])
        if 0 < estimate.sigma < last_digit:
            notes.append("The residuals are no larger than the rounding of the data itself.")
    if not estimate.centred:
        notes.append("The model has no constant, so R² is uncentred: it is measured about zero.")
    if (
        vcov is not None
        and not estimate.penalty
        and vcov.kind != "classical"
        and estimate.sigma > 0
    ):
        joint = estimate.slopes_test
        if joint.df:
            notes += shortfall("The joint F test of the slopes", joint)
        if vcov.kind == "CR1" and min(vcov.clusters) < FEW_CLUSTERS:
            first = set(estimate.roles.cluster[0])
            nested = all(first <= set(effect.groups.names) for effect in estimate.effects)
            notes.append(
                f"With only {min(spread.clusters)} clusters, CR1 intervals tend to be too narrow"
                + (': consider vcov="CR2".' if len(vcov.clusters) == 1 and nested else ".")
            )
    if len(estimate.effects) > 2:
        notes.append(
            "With three or more absorbed factors, redundant levels are counted pair by pair, so "
            "the residual degrees of freedom may be slightly too few."
        )
    notes += _unused_references(estimate)
    return notes + _instrument_remarks(estimate) + _penalty_remarks(estimate)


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


def _instrument_remarks(estimate: Estimate) -> list[str]:
    tests, notes = estimate.instruments, []
    if tests is None:
        return []
    for name, strength in tests.strength.items():
        if np.isnan(strength.effective_f):
            notes.append(f"The strength of the instruments for `{name}` cannot be measured.")
        elif strength.effective_f < WEAK_INSTRUMENTS:
            notes.append(
                f"The instruments for `{name}` are weak (effective F = {strength.effective_f:.3g}),"
                " so its estimate is biased and its interval unreliable."
                + " See anderson_rubin()."
                * (len(tests.strength) == 1)
            )
        elif strength.conditional_f < WEAK_INSTRUMENTS:
            notes.append(
                f"The instruments are jointly weak: they barely move `{name}` apart from the other "
                f"endogenous columns (conditional F = {strength.conditional_f:.3g}), so its "
                "estimate is biased and its interval unreliable. Add an instrument that moves it "
                "alone."
            )
        notes += shortfall(f"The first-stage F test of `{name}`", strength.f)
    notes += shortfall("The Wu-Hausman test", tests.wu_hausman)
    return notes + shortfall("The over-identification test", tests.overidentification)


def _penalty_remarks(estimate: Estimate) -> list[str]:
    penalty = estimate.penalty
    if penalty is None:
        return []
    notes = [
        "The lasso chose its columns from this data, so it has no standard errors or p-values."
    ]
    if estimate.covariance is not None:
        notes = [
            "Standard errors are the sampling spread of the shrunken estimates. They leave out "
            "the bias, so there are no p-values or intervals."
        ]
    if len(penalty.alphas) > 1 and penalty.alpha in penalty.alphas[[0, -1]]:
        end = "largest" if penalty.alpha == penalty.alphas[0] else "smallest"
        notes.append(f"The best alpha was the {end} one tried.")
    return notes
