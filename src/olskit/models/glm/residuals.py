"""A GLM's residuals, with R's conventions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from olskit.design.block import Block
from olskit.errors import OlskitError, check_choice, check_whole
from olskit.inference.leverage import one_minus_leverage
from olskit.linalg.arrays import Vector
from olskit.linalg.hashing import splitmix64
from olskit.models.estimate import Estimate, Fitted
from olskit.models.glm.details import details_of
from olskit.models.glm.linear import Working
from olskit.models.glm.model import GLMFitted
from olskit.models.glm.outcomes import normal_scores

KINDS = ("response", "deviance", "pearson", "working", "quantile")


def residuals(estimate: Estimate, fitted: Fitted, kind: str, seed: int = 0) -> Vector:
    check_choice("kind", kind, KINDS)
    details_of(estimate, f"{kind} residuals")
    assert isinstance(fitted, GLMFitted)
    if kind != "quantile":
        return fitted.plain.collect(partial(row_residuals, fitted.working, kind))[1]
    check_whole("seed", seed, 0, 2**63 - 1)
    if (scores := quantile_residuals(estimate, fitted, seed)) is None:
        raise OlskitError(
            f"Quantile residuals need counts, which `{estimate.design.response_name}` does not "
            'hold. Use kind="deviance".'
        )
    return fitted.plain.collect(scores)[1]


def quantile_residuals(
    estimate: Estimate, fitted: Fitted, seed: int = 0
) -> Callable[[Block], Vector] | None:
    """What gives a block's, or None for a quasi-likelihood. A row's draw goes by its position."""
    details = details_of(estimate, "quantile residuals")
    assert isinstance(fitted, GLMFitted)
    weighted = not estimate.roles.sampling and not details.binary
    scores = partial(_scores, fitted.working, weighted, details.dispersion(estimate), seed)
    return None if details.fractional else scores


def _scores(working: Working, weighted: bool, dispersion: float, seed: int, block: Block) -> Any:
    response = working.response
    prior = response.prior(block) if weighted else response.sizes(block)
    uniform = ((splitmix64(block.positions(), seed) >> np.uint64(12)) + 0.5) / 2.0**52
    y, linear = response.values(block), working.linear(block)
    return normal_scores(
        response.family, y, linear, dispersion, 1.0 if prior is None else prior, uniform
    )


def row_residuals(working: Working, kind: str, block: Block) -> Any:
    response, linear = working.response, working.linear(block)
    y, prior = response.values(block), response.prior(block)
    if kind == "response":
        return y - response.family.link.mean(linear)
    score, information, deviance = response.family.terms(y, linear, expected=True)
    if kind == "working":
        return score / information
    squares = score**2 / information if kind == "pearson" else np.maximum(deviance, 0)
    return np.sign(score) * np.sqrt(squares if prior is None else squares * prior)


def standardised(estimate: Estimate, fitted: Fitted, leverage: Vector) -> tuple[Vector, Vector]:
    """R's `rstandard`, d/√(φ(1 − h)), and `rstudent`, Williams's (1987) ±√(d² + h·r²/(1 − h))."""
    details, rest = details_of(estimate, "Influence"), one_minus_leverage(leverage)
    deviance, pearson = (residuals(estimate, fitted, kind) for kind in ("deviance", "pearson"))
    student = np.sign(deviance) * np.sqrt(deviance**2 + leverage * pearson**2 / rest)
    with np.errstate(all="ignore"):
        if details.family.has_dispersion:
            student /= np.sqrt((details.deviance - deviance**2 / rest) / (estimate.df_resid - 1))
        return deviance / np.sqrt(details.dispersion(estimate) * rest), student
