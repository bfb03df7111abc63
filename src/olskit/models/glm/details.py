"""What a GLM adds to an estimate: its family, deviances and notes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.design.block import Block
from olskit.design.design import Design
from olskit.design.evaluate import floats_of
from olskit.design.learned.levels import Levels, label_text
from olskit.errors import OlskitError, counted, listing, public_name
from olskit.inference.wald import chi_squared_test
from olskit.linalg.arrays import Vector
from olskit.models.estimate import Details, Estimate, Feature, Measures, Phrase
from olskit.models.glm.families import FAMILIES, Binomial, Family, Gamma, NegativeBinomial, Poisson
from olskit.models.glm.linear import Linear
from olskit.models.glm.outcomes import outcome_interval
from olskit.models.glm.separation import MOVED, SEPARATED
from olskit.models.records import declare, require

# Overdispersion is noted if it widens intervals by a tenth, and chance would rarely give as much.
NOTABLE_DISPERSION, NOTABLE_P = 1.2, 0.001
# The bias that effects bring is of the order of one over the rows for each level.
FEW_ROWS_PER_LEVEL = 50


@dataclass(frozen=True, eq=False)
class GLMDetails(Details):
    supports = frozenset(
        {Feature.TESTS, Feature.LEVERAGE, Feature.INFLUENCE, Feature.DEVIANCE, Feature.AUDIT}
    )
    estimates_weights = True

    family: Family
    deviance: float
    null_deviance: float
    loglik: float
    pearson: float  # Σw·(y − μ)²/V(μ)
    firth: bool = False
    in_counts: bool = False  # the response counts the events among its trials
    binary: bool = False  # every row is one trial, which leaves its variance no freedom
    fractional: bool = False  # some responses are not counts, so this is a quasi-likelihood
    unbounded: tuple[str, ...] = ()
    directions: tuple[Linear, ...] = ()  # those that separate, in the order found

    def pearson_dispersion(self, estimate: Estimate) -> float:
        return self.pearson / estimate.df_resid if estimate.df_resid > 0 else np.nan

    def dispersion(self, estimate: Estimate) -> float:
        return self.pearson_dispersion(estimate) if self.family.has_dispersion else 1.0

    def measures(self, estimate: Estimate) -> Measures:
        parameters = estimate.parameters + self.family.nuisance
        return Measures(
            r2=1 - self.deviance / self.null_deviance if self.null_deviance else np.nan,
            loglik=self.loglik,
            aic=-2 * self.loglik + 2 * parameters,
            bic=float(-2 * self.loglik + np.log(estimate.nobs) * parameters),
        )

    def extras(self, estimate: Estimate) -> dict[str, Any]:
        family = self.family
        return {
            "family": family.name,
            "link": family.link_name,
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "dispersion": self.dispersion(estimate),
        } | ({"theta": family.theta} if isinstance(family, NegativeBinomial) else {})

    def likelihood_name(self) -> str:
        return "Quasi-log-likelihood" if self.fractional else "Log-likelihood"

    def facts(self, estimate: Estimate) -> dict[str, Phrase]:
        family, design, trials = self.family, estimate.design, estimate.roles.trials
        words = f"{family.name.replace('_', ' ')}, {family.link_name} link"
        facts: dict[str, Phrase] = {"Family": (words + ", with Firth's penalty" * self.firth,)}
        if isinstance(levels := design.state.get(design.formula.response.text), Levels):
            other, event = (repr(label_text(label)) for label in levels.labels)
            facts["Event"] = (f"{design.response_name} is {event}, not {other}",)
        if trials:
            facts["Trials"] = (f"{public_name(trials)}; predictions are the chance in one trial",)
        if isinstance(family, NegativeBinomial) and family.theta < np.inf:
            facts["Theta"] = (
                family.theta,
                ", in Var = mean + mean²/theta; taken as known",
            )
        return facts

    def lines(self, estimate: Estimate) -> list[Phrase]:
        fit = f" on {estimate.df_resid:,.0f} df, null deviance "
        line: Phrase = ("Deviance ", self.deviance, fit, self.null_deviance)
        if self.null_deviance:
            line += (f"; {estimate.measures.r2:z.1%} explained",)
        if self.binary or estimate.df_resid <= 0:
            return [line]
        return [line, ("Pearson dispersion ", self.pearson_dispersion(estimate))]

    def cells(self, estimate: Estimate) -> dict[str, Phrase]:
        family = self.family
        theta = {"Theta": (family.theta,)} if isinstance(family, NegativeBinomial) else {}
        return {"Deviance": (self.deviance,), **theta}

    def caveat(self, others: bool) -> str:
        return (
            "The coefficients of {} are on the link's scale, and R² is the deviance explained."
            + " The AIC of counts cannot be set beside that of a continuous model."
            * (others and not self.family.has_dispersion)
        )

    def alarms(self, estimate: Estimate) -> list[str]:
        notes, classical = [], estimate.covariance and estimate.covariance.kind == "classical"
        if self.directions:
            names = listing(f"`{name}`" for name in self.unbounded)
            cause = f"{names} {'has' if len(self.unbounded) == 1 else 'have'} no finite estimate"
            notes.append(
                f"{cause if self.unbounded else 'Some effects have no finite estimate'}, because "
                f"of separation: {self._dropped(estimate)}."
                + " firth=True keeps them, and gives finite estimates."
                * (not estimate.effects and not isinstance(self.family, NegativeBinomial))
            )
        if self.firth and not classical:
            notes.append(
                "Separated rows have next to no residuals, so robust errors of a Firth fit can be "
                "far too small."
            )
        if classical and self._is_overdispersed(estimate):
            notes.append(
                f"The variance is {self.pearson_dispersion(estimate):.3g} times what the family "
                "allows, so classical errors are too small. Leave vcov out."
            )
        return notes

    def _dropped(self, estimate: Estimate) -> str:
        rows = estimate.moments.dropped[SEPARATED]
        return f"dropped {counted(rows, 'row')} that the model predicts perfectly"

    def _is_overdispersed(self, estimate: Estimate) -> bool:
        if self.binary or self.family.has_dispersion or estimate.roles.sampling:
            return False
        notable = self.pearson_dispersion(estimate) > NOTABLE_DISPERSION
        return notable and chi_squared_test(self.pearson, estimate.df_resid).p < NOTABLE_P

    def remarks(self, estimate: Estimate) -> list[str]:
        family, notes = self.family, []
        if SEPARATED in estimate.moments.dropped and not self.directions:
            notes.append(f"Some levels' effects are infinite: {self._dropped(estimate)}.")
        if isinstance(family, NegativeBinomial) and family.theta == np.inf:
            notes.append(
                "The counts vary no more than a Poisson's, so theta is infinite and this is the "
                "Poisson fit."
            )
        if estimate.effects and isinstance(family, Binomial | NegativeBinomial):
            most = max(len(effect.values) for effect in estimate.effects)
            if not estimate.roles.trials and estimate.nobs < FEW_ROWS_PER_LEVEL * most:
                biased = "the slopes are" if isinstance(family, Binomial) else "theta is"
                notes.append(
                    f"With about {estimate.nobs / most:.0f} rows for each absorbed effect, "
                    f"{biased} biased away from zero (the incidental parameter problem). A Poisson "
                    "or linear fit is free of that."
                )
        return notes

    def mean(self, linear: Vector) -> Vector:
        return self.family.link.mean(linear)  # type: ignore[no-any-return]

    def slope(self, linear: Vector) -> Vector:
        return self.family.link.slope(linear)  # type: ignore[no-any-return]

    def curvature(self, linear: Vector) -> Vector:
        return self.family.link.curvature(linear)  # type: ignore[no-any-return]

    def observed(self, design: Design, trials: str | None, chunk: Chunk) -> Vector:
        y = design.response(chunk)
        with np.errstate(all="ignore"):
            return y / floats_of(trials, chunk) if trials and self.in_counts else y

    @property
    def without_estimate(self) -> tuple[str, ...]:
        return self.unbounded

    def limits(self, block: Block) -> Vector | None:
        if not self.directions:
            return None
        limits = np.zeros(block.size)
        highest = np.inf if isinstance(self.family, Binomial) else np.nan
        for direction in reversed(self.directions):  # each outruns those found after it
            change = direction(block)
            limits[change > MOVED], limits[change < -MOVED] = highest, -np.inf
        return limits

    def outcomes(
        self, estimate: Estimate, linear: Vector, variance: Any, prior: Any, level: float
    ) -> tuple[Vector, Vector, Vector]:
        if self.fractional:
            first = ", with the absorbed effects written as C() terms" * bool(estimate.effects)
            raise OlskitError(
                f"`{estimate.design.response_name}` does not hold counts, so this fit models only "
                f'its mean. Use interval="confidence"{first}.'
            )
        dispersion = self.dispersion(estimate)
        declared = estimate.covariance and estimate.covariance.kind == "classical"
        if isinstance(self.family, Binomial | Poisson) and not declared and not self.binary:
            dispersion = float(np.fmax(self.pearson_dispersion(estimate), 1))
        prior = 1.0 if self.binary else prior
        return outcome_interval(self.family, linear, variance, dispersion, prior, level)


def details_of(estimate: Estimate, what: str) -> GLMDetails:
    estimate.require(Feature.DEVIANCE, what)
    assert isinstance(estimate.details, GLMDetails)
    return estimate.details


def _check(family: Family) -> None:
    require(family.link_name in FAMILIES[family.name].links, "the link")
    require(not isinstance(family, NegativeBinomial) or family.theta > 0, "theta")


declare(Binomial, "binomial", "link=link_name", check=_check)
declare(Poisson, "poisson", "link=link_name", check=_check)
declare(Gamma, "gamma", "link=link_name", check=_check)
declare(NegativeBinomial, "negative_binomial", "link=link_name theta", check=_check)
declare(Linear, "linear_predictor", "vector factors effects")
declare(
    GLMDetails,
    "glm",
    "method family deviance null_deviance loglik pearson firth in_counts binary fractional "
    "unbounded directions",
)
