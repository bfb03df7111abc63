"""The negative binomial's θ, by maximum likelihood: the root of its profile score."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

from olskit.design.block import Block
from olskit.linalg.arrays import Vector
from olskit.models.glm.families import NegativeBinomial, log_ratio
from olskit.models.glm.linear import Working
from olskit.models.glm.links import held_exp
from olskit.models.glm.newton import MOST_STEPS, Maximum, NotConverged, maximise
from olskit.models.glm.response import survey, tabulated, total
from olskit.models.glm.steps import Likelihood

# With θ this many times the mean, the variance is the Poisson's to within rounding in the score.
POISSON_LIKE = 1e8
# From here the series of ψ(x) − log x has more digits than the difference itself.
SERIES_FROM = 100.0


def with_theta(likelihood: Likelihood, poisson: Maximum) -> tuple[Likelihood, Maximum]:
    """From the fit at θ = ∞, which is kept unless the likelihood rises as θ falls from there."""
    from scipy.optimize import brentq

    sample, best = likelihood.sample, poisson
    excess, squares = sample.reduce(partial(_excess, Working(likelihood.response, poisson.linear)))
    if excess * POISSON_LIKE * likelihood.totals.mean <= squares:
        return likelihood, poisson

    def at(log_theta: float) -> Likelihood:
        family = NegativeBinomial(theta=float(np.exp(log_theta)))
        return replace(likelihood, response=replace(likelihood.response, family=family))

    @cache
    def score(log_theta: float) -> float:
        nonlocal best
        best = maximise(at(log_theta), best.linear)
        return sample.reduce(partial(_score, Working(at(log_theta).response, best.linear)))

    near = float(np.log(squares / excess))  # by the method of moments
    stride = 1.0 if score(near) > 0 else -1.0
    for _ in range(MOST_STEPS):
        if score(near + stride) * stride <= 0:
            found = at(brentq(score, near, near + stride, xtol=1e-11))
            return replace(found, totals=survey(sample, found.response)), maximise(
                found, best.linear
            )
        near += stride
    raise NotConverged('The negative binomial\'s theta did not converge. Use family="poisson".')


def _excess(working: Working, block: Block) -> tuple[float, float]:
    """Σ((y − μ)² − y), which is twice the score of 1/θ at 0, and Σμ²."""
    y, mean = working.response.values(block), held_exp(working.linear(block))
    return total((y - mean) ** 2 - y, block.weight), total(mean**2, block.weight)


def _score(working: Working, block: Block) -> float:
    """θ·dl/dθ, where dl/dθ = ψ(y + θ) − ψ(θ) + log(θ/(μ + θ)) + (μ − y)/(μ + θ)."""
    family = working.response.family
    assert isinstance(family, NegativeBinomial)
    y, mean, theta = working.response.values(block), held_exp(working.linear(block)), family.theta
    counts, weights = tabulated(y, block.weight)
    gammas = _digamma_less_log(counts + theta) - _digamma_less_log(np.array([theta]))
    rest = log_ratio(y, mean, theta) - (y - mean) / (mean + theta)
    return theta * (total(gammas, weights) + total(rest, block.weight))


def _digamma_less_log(x: Vector) -> Any:
    t = 1 / x**2
    series = -0.5 / x - t * (1 / 12 - t * (1 / 120 - t / 252))
    return np.where(x < SERIES_FROM, special.digamma(x) - np.log(x), series)
