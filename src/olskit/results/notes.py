"""The sentences that say what happened in a fit, and why any statistic is missing."""

import numpy as np

from olskit.errors import counted, listing
from olskit.estimators.ar_errors import near_unit_root
from olskit.results.estimate import Estimate

FEW_CLUSTERS = 20  # below this, CR1 intervals are known to be too narrow
WEAK_INSTRUMENTS = 10.0  # Staiger and Stock's (1997) rule of thumb
ROUNDING_LEVEL = 1e-15


def alarms(estimate: Estimate) -> list[str]:
    """The notes that are also warnings."""
    solution, notes = estimate.solution, []
    for name, dependency in list(solution.aliased.items())[:10]:
        fate = "" if solution.minimum_norm else ", so it is aliased and has no coefficient"
        cause = (
            "is a linear combination of other columns" if " = " in dependency else "adds nothing"
        )
        notes.append(f"`{name}` {cause} ({dependency}){fate}.")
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
    solution, spread = estimate.solution, estimate.covariance
    if spread is None:
        return []
    if not estimate.df_resid > 1e-9:
        return ["There are no residual degrees of freedom, so standard errors are undefined."]
    if estimate.penalty:
        return []
    lost = np.isnan(estimate.se)
    if solution.minimum_norm or not (lost := lost & solution.estimated).any():
        return []
    names, unknown = (
        np.array([f"`{name}`" for name in solution.names]),
        spread.undefined(solution.loadings),
    )
    plain = (spread.times(solution.loadings) * solution.loadings).sum(axis=1)
    negative = plain < -spread.floor * (solution.loadings**2).sum(axis=1)
    causes = [
        (unknown, spread.why_unknown + ". Try classical errors" * (not spread.clusters)),
        (negative, "its two-way variance is negative. Cluster one way, by the coarser column"),
        (
            ~unknown & ~negative,
            "the residuals that would measure it cancel, since dummies fit them",
        ),
    ]
    return [
        f"The {spread.kind} standard error is undefined for "
        f"{listing(names[lost & which], 5)}: {why}."
        for which, why in causes
        if (lost & which).any()
    ]


def remarks(estimate: Estimate) -> list[str]:
    """The other notes."""
    solution, spread, notes = estimate.solution, estimate.covariance, list(estimate.data_notes)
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
        spread is not None
        and not estimate.penalty
        and spread.kind != "classical"
        and estimate.sigma > 0
    ):
        joint = estimate.slopes_test
        if joint.note and joint.df:
            notes.append(f"The joint F test of the slopes is unavailable: {joint.note}.")
        if spread.kind == "CR1" and min(spread.clusters) < FEW_CLUSTERS:
            first = set(estimate.roles.cluster[0])
            nested = all(first <= set(effect.groups.names) for effect in estimate.effects)
            notes.append(
                f"With only {min(spread.clusters)} clusters, CR1 intervals tend to be too narrow"
                + (': consider vcov="CR2".' if len(spread.clusters) == 1 and nested else ".")
            )
    if len(estimate.effects) > 2:
        notes.append(
            "With three or more absorbed factors, redundant levels are counted pair by pair, so "
            "the residual degrees of freedom may be slightly too few."
        )
    for name, strength in (estimate.instruments.strength if estimate.instruments else {}).items():
        if np.isnan(strength.effective_f):
            notes.append(f"The strength of the instruments for `{name}` cannot be measured.")
        elif strength.effective_f < WEAK_INSTRUMENTS:
            notes.append(
                f"The instruments for `{name}` are weak (effective F = {strength.effective_f:.3g}),"
                " so its estimate is biased and its interval unreliable. See anderson_rubin()."
            )
    return notes + _penalty_remarks(estimate)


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
