"""What a penalised fit adds to an estimate: its penalty, and why it has no tests."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from olskit.design.sample import Sample
from olskit.errors import counted
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.estimate import Estimate, Feature, Phrase
from olskit.models.gaussian import Gaussian
from olskit.models.penalised.active_set import active_basis
from olskit.models.records import declare

CRITERIA = {
    "loo": "leave-one-out error",
    "gcv": "generalised cross-validation",
    "cv": "cross-validation",
}


@dataclass(frozen=True)
class Penalty:
    """The penalty chosen, and the path that it was chosen from, strongest penalty first."""

    alpha: float
    l1_ratio: float  # 0 for ridge
    standardize: bool
    criterion: str  # one of `CRITERIA`, or "" if alpha was given
    alphas: Vector
    path_df: Vector  # effective degrees of freedom, with the intercept
    scores: Vector  # the mean squared error of prediction, by the criterion
    path_coef: Matrix  # alpha × coefficient; of a very large design, alpha × 0
    fold_scores: Matrix | None = None  # alpha × fold
    duality_gap: float = np.nan


@dataclass(frozen=True, eq=False)
class Penalised(Gaussian):
    shrinks = True

    penalty: Penalty

    def refusal(self, feature: Feature, what: str) -> str:
        if feature is not Feature.TESTS:
            return super().refusal(feature, what)
        return (
            f"{self.method} estimates are biased on purpose, so {what} would mislead. "
            "Use ols() for inference."
        )

    def extras(self, estimate: Estimate) -> dict[str, Any]:
        return {"alpha": self.penalty.alpha, "l1_ratio": self.penalty.l1_ratio}

    def facts(self, estimate: Estimate) -> dict[str, Phrase]:
        penalty = self.penalty
        text = f"alpha = {penalty.alpha:.4g}"
        text += f", l1_ratio = {penalty.l1_ratio:g}" * (self.method == "Elastic net")
        text += f", chosen by {CRITERIA[penalty.criterion]}" if penalty.criterion else ""
        return {"Penalty": (text + ", on standardised columns" * penalty.standardize,)}

    def cells(self, estimate: Estimate) -> dict[str, Phrase]:
        return {"Penalty alpha": (f"{self.penalty.alpha:.4g}",)}

    def _at_edge(self) -> list[str]:
        alpha, alphas = self.penalty.alpha, self.penalty.alphas
        if len(alphas) < 2 or alpha not in alphas[[0, -1]]:
            return []
        return [
            f"The best alpha was the {'largest' if alpha == alphas[0] else 'smallest'} one tried."
        ]


@dataclass(frozen=True, eq=False)
class RidgeDetails(Penalised):
    supports = frozenset(
        {
            Feature.LEVERAGE,
            Feature.PRESS,
            Feature.PROJECTION,
            Feature.ADDITIVE_ERRORS,
            Feature.AUDIT,
        }
    )

    def lines(self, estimate: Estimate) -> list[Phrase]:
        df = estimate.parameters
        return [] if np.isnan(df) else [(f"Effective degrees of freedom {df:.4g}",)]

    def remarks(self, estimate: Estimate) -> list[str]:
        bias = (
            "Standard errors are the sampling spread of the shrunken estimates. They leave out "
            "the bias, so there are no p-values or intervals."
        )
        df = ", effective degrees of freedom" if np.isnan(estimate.parameters) else ""
        lacks = f"There are no standard errors{df} or intervals. "
        errors = lacks + estimate.withheld if estimate.withheld else bias
        return [*super().remarks(estimate), errors, *self._at_edge()]

    def caveat(self, others: bool) -> str:
        return "The standard errors of {} leave out the bias of shrinkage."


@dataclass(frozen=True, eq=False)
class LassoDetails(Penalised):
    has_errors = False
    supports = frozenset({Feature.ADDITIVE_ERRORS, Feature.AUDIT})

    @classmethod
    def of(cls, tss: float, penalty: Penalty) -> "LassoDetails":
        return cls("Lasso" if penalty.l1_ratio == 1 else "Elastic net", tss, penalty)

    def hat(self, estimate: Estimate, sample: Sample) -> tuple[Matrix, float]:
        penalty, kept = self.penalty, estimate.solution.residual.hi != 0
        return active_basis(
            sample, kept, penalty.alpha * (1 - penalty.l1_ratio), penalty.standardize
        )

    def lines(self, estimate: Estimate) -> list[Phrase]:
        slopes = estimate.solution.coef[estimate.solution.columns != 0]
        return [(f"{(slopes != 0).sum():,} of {counted(len(slopes), 'slope')} kept",)]

    def remarks(self, estimate: Estimate) -> list[str]:
        choice = (
            "The lasso chose its columns from this data, so it has no standard errors or p-values."
        )
        lacks = [f"There are no prediction intervals. {estimate.withheld}"] * bool(
            estimate.withheld
        )
        return [*super().remarks(estimate), choice, *lacks, *self._at_edge()]


def penalty_of(estimate: Estimate) -> Penalty | None:
    return estimate.details.penalty if isinstance(estimate.details, Penalised) else None


def penalty_path(estimate: Estimate) -> dict[str, Vector] | None:
    """For each alpha tried: `alpha`, `df`, `score`, and the coefficients."""
    penalty = penalty_of(estimate)
    if penalty is None:
        return None
    columns = {"alpha": penalty.alphas, "df": penalty.path_df, "score": penalty.scores}
    path = penalty.path_coef
    if not path.size:
        return {name: values.copy() for name, values in columns.items()}
    if (at := estimate.design.constant_column) is not None:
        path = np.insert(path[:, 1:], at - 1, path[:, 0] / estimate.design.constant_value, axis=1)
    for name, values in zip(estimate.solution.names, path.T, strict=True):
        columns[f"coef[{name}]" if name in columns else name] = values
    return {name: values.copy() for name, values in columns.items()}


declare(RidgeDetails, "ridge", "method tss penalty")
declare(LassoDetails, "lasso", "method tss penalty")
declare(
    Penalty,
    "penalty",
    "alpha l1_ratio standardize criterion alphas path_df scores path_coef fold_scores duality_gap",
)
