"""A fit's bootstrap and placebo tests: what is resampled, and the p-value and interval."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit import limits
from olskit.data.chunk import Chunk
from olskit.design.learned.groups import Groups, learn_groups
from olskit.design.selection import ROW_ORDER_NAME
from olskit.design.time.timeline import survey
from olskit.errors import OlskitError, check_level, check_whole, unknown_name
from olskit.formula.hypothesis import parse_hypothesis
from olskit.inference.resampling.inversion import Draws
from olskit.inference.resampling.placebo import find_treatment, placebo_draws
from olskit.inference.resampling.wild import Scheme, scores_by_cluster, wild_draws
from olskit.inference.vcov.choice import CANCELLED
from olskit.inference.vcov.cluster_scores import Grouping
from olskit.inference.vcov.clustered import check_cluster_count
from olskit.inference.vcov.cosines.cells import Grid
from olskit.linalg.arrays import Indices, Vector
from olskit.models.estimate import Estimate, Feature
from olskit.results.hypotheses import check_estimable
from olskit.results.result import Result
from olskit.results.revising import with_vcov
from olskit.solve.absorbing.panel import is_nested
from olskit.solve.regression import Regression


@dataclass(frozen=True)
class Resampling:
    """A test by resampling, with the interval of the values that it does not reject."""

    hypothesis: str
    estimate: float  # of the hypothesis's left side
    p: float
    lower: float
    upper: float
    level: float
    method: str  # "Rademacher" or "Webb" for the bootstrap's weights, or "placebo"
    reps: int
    enumerated: bool  # every possible draw was taken once, so the seed plays no part
    cluster: str | None  # None if rows were resampled
    clusters: int
    #: The treated ones, for a placebo. For the bootstrap 1/Σs², where s is a cluster's share of the
    #: estimate's variance under equal, independent errors (Carter, Schnepel and Steigerwald, 2017).
    effective_clusters: float
    #: Of the bootstrap that draws from the fit's own residuals, without imposing the hypothesis.
    p_unrestricted: float = np.nan


@dataclass(frozen=True)
class _Contrast:
    """cᵀb = target. Along its unit `direction` in Q, a distance z is a change of z·scale."""

    estimate: float
    target: float
    direction: Vector
    scale: float

    @classmethod
    def of(cls, estimate: Estimate, row: Vector, target: float, text: str) -> "_Contrast":
        check_estimable(estimate, row[None], text)
        direction = row @ estimate.solution.r_inverse
        if not (scale := float(np.linalg.norm(direction))):
            raise OlskitError(f"`{text}` is not estimable: the data says nothing about it.")
        return cls(float(row @ estimate.solution.coef), target, direction / scale, scale)

    @property
    def z(self) -> float:
        return (self.estimate - self.target) / self.scale

    def judged(self, draws: Draws, level: float, step: float) -> tuple[float, float, float, float]:
        """The estimate, the p-value, and the ends of the interval."""
        lower, upper = (self.estimate - self.scale * draws.reach(level, s) for s in (step, -step))
        return self.estimate, draws.p(self.z), lower, upper


def bootstrap(
    result: Result, hypothesis: Any, reps: int, seed: int, level: float, cluster: Any
) -> Resampling:
    regression = _prepared(result, "the bootstrap", reps, seed, level, {"cluster": cluster})
    estimate, clusters = result.estimate, _clusters(regression)
    if not isinstance(hypothesis, str):
        raise OlskitError('A hypothesis is text, such as "x = 0".')
    text = f"{hypothesis} = 0" if hypothesis in estimate.solution.names else hypothesis
    matrix, right = parse_hypothesis(text, estimate.solution.names)
    if len(matrix) != 1:
        raise OlskitError(
            f"The bootstrap tests one equation, not {len(matrix)}. Take them in turn."
        )
    contrast = _Contrast.of(estimate, matrix[0], float(right[0]), text)
    regression, units = (regression, clusters) if clusters else _each_row(estimate, regression)
    residuals, weights = scores_by_cluster(regression, contrast.direction, units)
    scheme = Scheme(len(weights.q), reps, seed)
    if clusters:
        check_cluster_count(clusters, scheme.clusters)
    draws = wild_draws(residuals, weights, contrast.direction, scheme)
    if not draws.variance > CANCELLED * estimate.measures.sigma**2:
        raise OlskitError(
            f"The residuals that would measure the error of `{text}` cancel, so it has no t "
            "statistic to bootstrap. With one treated cluster, use placebo()."
        )
    return Resampling(
        text,
        *contrast.judged(draws, level, np.sqrt(draws.variance)),
        level,
        "Rademacher" if scheme.signs else "Webb",
        draws.count,
        draws.complete,
        clusters.label if clusters else None,
        scheme.clusters,
        float(1 / (weights.squares @ weights.squares)),
        draws.p(contrast.z, imposed=False),
    )


def placebo(
    result: Result, name: Any, reps: int, seed: int, level: float, given: dict[str, Any]
) -> Resampling:
    regression = _prepared(result, "a placebo test", reps, seed, level, given)
    estimate, clusters, names = result.estimate, _clusters(regression), regression.solution.names
    if clusters is None:
        raise OlskitError("A placebo test needs cluster=, the groups that could have been treated.")
    if name not in names:
        raise unknown_name("coefficient", str(name), names)
    at, text = names.index(name), f"{name} = 0"
    contrast = _Contrast.of(estimate, np.eye(1, len(names), at)[0], 0.0, text)
    column, periods = int(regression.solution.columns[at]), _periods(regression, clusters)
    treatment = find_treatment(regression, column, clusters, periods)
    draws, count = placebo_draws(regression, contrast.direction, clusters, treatment, reps, seed)
    judged = contrast.judged(draws, level, estimate.measures.sigma)
    drawn = "placebo", draws.count, draws.complete
    return Resampling(text, *judged, level, *drawn, clusters.label, count, len(treatment.paths))


def _prepared(
    result: Result, what: str, reps: int, seed: int, level: float, given: dict[str, Any]
) -> Regression:
    """The fit's regression, with any clusters or times that are `given` among its roles."""
    result.estimate.require(Feature.PROJECTION, what.capitalize())
    check_whole("reps", reps, 1, limits.REPS)
    check_whole("seed", seed, 0, 2**63)
    check_level(level)
    if not result.estimate.measures.sigma > 0:
        raise OlskitError(f"The model fits every row exactly, which leaves nothing for {what}.")
    if any(value is not None for value in given.values()):
        clustered = given["cluster"] is not None or result.estimate.roles.cluster
        result = with_vcov(result, "CR1" if clustered else "HC1", None, given)
    return result.verified().regression


def _clusters(regression: Regression) -> Groups | None:
    dimensions = regression.sample.selection.roles.cluster
    if len(dimensions) > 1:
        raise OlskitError(
            "Resampling is by one column of clusters, and this fit has two. Pass cluster= with the "
            "one that has fewer groups."
        )
    return learn_groups(regression.sample.source, dimensions[0]) if dimensions else None


@dataclass(frozen=True)
class _EachRow:
    """Rows as groups, by their place in the data."""

    count: int

    def codes(self, chunk: Chunk) -> Indices:
        return chunk.row_positions()


def _each_row(estimate: Estimate, regression: Regression) -> tuple[Regression, Grouping]:
    source, vcov = regression.sample.source, estimate.sampling_covariance("the bootstrap")
    if vcov.kind in ("HAC", "DK"):
        raise OlskitError(
            "Resampling rows would ignore the dependence over time that this fit allows for. Pass "
            'cluster= with long runs of periods, or first take with_vcov("HC3").'
        )
    if source.distributed or estimate.roles.freq:
        why = "a distributed frame's rows stay where they are"
        why = "freq merges rows that would each need a draw" if estimate.roles.freq else why
        raise OlskitError(f"The bootstrap needs cluster= here, since {why}.")
    sample = replace(regression.sample, source=source.in_fixed_order())
    count = sample.reduce(lambda block: [int(block.positions().max()) + 1])
    return replace(regression, sample=sample), _EachRow(max(count))


def _periods(regression: Regression, clusters: Groups) -> Grouping | None:
    """From `time`, or else the one absorbed factor that cuts across the clusters."""
    sample, roles = regression.sample, regression.sample.selection.roles
    if roles.time is not None and (sample.timeline or roles.time != ROW_ORDER_NAME):
        return Grid.of(sample, sample.timeline or survey(sample.source, roles))
    factors = regression.absorbed.factors if regression.absorbed else ()
    crossing = [factor for factor in factors if not is_nested(sample, factor, clusters)]
    return crossing[0] if len(crossing) == 1 else None
