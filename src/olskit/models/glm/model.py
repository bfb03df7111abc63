"""`glm`, `logit` and `poisson`: their options, and the fit as the rest of olskit sees it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import special

from olskit import limits
from olskit.design.learned.levels import Levels, label_text
from olskit.design.sample import Blocks, Sample
from olskit.errors import OlskitError, check_choice, counted, listing
from olskit.inference.linearised import Linearised
from olskit.models.estimate import Fitted
from olskit.models.glm.details import GLMDetails
from olskit.models.glm.families import FAMILIES, Binomial, Family, NegativeBinomial, Poisson
from olskit.models.glm.fitting import Supremum, null_deviance, supremum, unbounded
from olskit.models.glm.linear import Working
from olskit.models.glm.newton import maximise_penalised
from olskit.models.glm.response import Response, holds_counts, no_trials, survey
from olskit.models.glm.separation import filtered, with_panel
from olskit.models.glm.steps import Likelihood, visit
from olskit.models.glm.theta import with_theta
from olskit.models.glm.weighted import weighted_problem
from olskit.models.model import Model
from olskit.models.problem import Problem
from olskit.options import ERROR_OPTIONS, ROW_OPTIONS, GLMOptions
from olskit.solve.absorbing.effects import fitted_effects
from olskit.solve.regression import regressors


@dataclass(frozen=True, kw_only=True)
class GLMFitted(Fitted):
    """`plain` has the rows as they were read, and `regression` their last weighted problem."""

    working: Working  # at the estimate
    whole: Likelihood  # before any rows were dropped as separated


@dataclass(frozen=True)
class GLM(GLMOptions, Model):
    name = "glm"
    takes = (*ROW_OPTIONS, *ERROR_OPTIONS)
    absorbs = True

    def __post_init__(self) -> None:
        if self.family is None:
            raise OlskitError(f"glm needs family=: {listing(map(repr, FAMILIES), last='or')}.")
        check_choice("family", self.family, FAMILIES)
        if self.link is not None:
            check_choice(f"{self.family} link", self.link, FAMILIES[self.family].links)
        if self.trials is not None and self.family != Binomial.name:
            raise OlskitError(
                'trials= belongs with family="binomial". For an exposure, add '
                "offset(log(exposure)) to the formula."
            )
        if self.firth and self.family not in (Binomial.name, Poisson.name):
            raise OlskitError('firth=True belongs with family="binomial" or "poisson".')

    @property
    def default_vcov(self) -> str | None:
        """Separated rows have residuals near zero, so only the model knows their variance."""
        return "classical" if self.firth else super().default_vcov

    @property
    def roles(self) -> dict[str, Any]:
        return {"trials": self.trials}

    def fit(self, problem: Problem) -> Fitted:
        kind = FAMILIES[str(self.family)]
        if self.firth and problem.roles.sampling:
            raise OlskitError("Firth's penalty needs a likelihood, which sampling weights are not.")
        whole = _likelihood(problem, kind(self.link or kind.links[0]))
        if not self.firth:
            found = supremum(whole)
        elif whole.panel is None:
            found = Supremum(whole, maximise_penalised(whole), ())
        else:
            raise OlskitError("firth=True does not absorb effects. Write them as C(factor).")
        left = found.likelihood.totals.nobs
        if found.directions and left < len(regressors(whole.sample)):
            raise OlskitError(
                f"Separation: the model predicts all but {counted(left, 'row')} perfectly, which "
                "are too few for its coefficients. Pass firth=True, or use fewer terms."
            )
        if kind is NegativeBinomial:
            found = Supremum(*with_theta(found.likelihood, found.maximum), found.directions)
        return _fitted(whole, found, self.firth)


@dataclass(frozen=True)
class _Named(Model):
    """A family by its own name."""

    family: ClassVar[str]
    takes = GLM.takes
    absorbs = True

    @property
    def general(self) -> GLM:
        return GLM(family=self.family, **vars(self))

    @property
    def default_vcov(self) -> str | None:
        return self.general.default_vcov

    @property
    def roles(self) -> dict[str, Any]:
        return self.general.roles

    def fit(self, problem: Problem) -> Fitted:
        return self.general.fit(problem)


@dataclass(frozen=True)
class Logit(_Named):
    name, family = "logit", Binomial.name

    trials: Any = None
    firth: bool = False


@dataclass(frozen=True)
class PoissonModel(_Named):
    name, family = "poisson", Poisson.name

    firth: bool = False


def _likelihood(problem: Problem, family: Family) -> Likelihood:
    if problem.formula.times:
        raise OlskitError(
            "Only ols() and iv() absorb trends. Write them before the bar, as in "
            "`y ~ x + C(firm):year | firm`."
        )
    if isinstance(family, Binomial):
        problem = replace(problem, formula=replace(problem.formula, labelled_response=True))
    sample, panel = problem.sample(shifted=True)
    limits.check_columns(len(sample.names) - 1)
    _check_levels(sample)
    shift = np.append(sample.shift[:-1], 0.0)  # the response's middle says nothing of η
    sample = replace(
        sample, shift=shift, blocks=Blocks(sample.design.shifted(shift), sample.selection)
    )
    response = Response(sample.design, family)
    if trials := problem.roles.trials:
        sample = filtered(sample, "zero trials", partial(no_trials, trials))
        if panel is not None:
            sample, panel = with_panel(sample)
        response = Response(sample.design, family, trials, holds_counts(sample))
    columns = regressors(sample)
    if not columns and panel is None:
        raise OlskitError("The formula has no terms and no intercept, so there is nothing to fit.")
    if sample.design.layout.spans_constant and panel is None and 0 not in columns:
        columns = [0, *columns]  # the same span, in which the columns' shifts do not cancel
    return Likelihood(sample, response, survey(sample, response), columns, panel)


def _check_levels(sample: Sample) -> None:
    design = sample.design
    levels = design.state.get(design.formula.response.text)
    if isinstance(levels, Levels) and len(levels) != 2:
        name, labels = design.response_name, [repr(label_text(label)) for label in levels.labels]
        raise OlskitError(
            f"A binomial response has two levels, but `{name}` has {len(levels):,}: "
            f"{listing(labels, 5)}."
            + f" Choose the event, as in I({name} == {labels[-1]})."
            * (len(levels) > 2)
        )


def _fitted(whole: Likelihood, found: Supremum, firth: bool) -> GLMFitted:
    likelihood, maximum = found.likelihood, found.maximum
    response, totals, roles = likelihood.response, likelihood.totals, whole.sample.selection.roles
    family, working = response.family, Working(response, maximum.linear, expected=True)
    regression, deviance = weighted_problem(likelihood, maximum), maximum.deviance
    pearson, df = regression.solution.rss, regression.df_resid
    if firth:  # the penalty sets the estimate, but is no part of any row's residual
        point = visit(likelihood, working)
        deviance, pearson = point.deviance, float(point.gram[-1, -1])
        regression = replace(
            regression, sample=likelihood.sample.then(replace(working, whole=True))
        )
    centred = regression.solution.constant is not None or likelihood.panel is not None
    counts = isinstance(family, Binomial) and not totals.interior and not response.trials
    details = GLMDetails(
        family.title + " (Firth)" * firth,
        family,
        deviance,
        null_deviance(likelihood, centred),
        np.nan if roles.sampling else _log_likelihood(likelihood, deviance),
        pearson,
        firth,
        response.in_counts,
        counts,
        totals.fractions,
        unbounded(whole, regression.solution) if found.directions else (),
        tuple(direction.detached() for direction in found.directions),
    )
    dispersion = (pearson / df if df > 0 else np.nan) if family.has_dispersion else 1.0
    linearised = Linearised(
        **vars(regression),
        dispersion=dispersion,
        dispersion_df=df if family.has_dispersion else np.inf,
    )
    effects = fitted_effects(regression)
    return GLMFitted(
        details,
        linearised,
        likelihood.sample,
        effects,
        linear=working.linear,
        working=working,
        whole=whole,
    )


def _log_likelihood(likelihood: Likelihood, deviance: float) -> float:
    """As R's `logLik`, which gives a gamma the shape Σw/deviance."""
    totals = likelihood.totals
    if not likelihood.response.family.has_dispersion:
        return totals.saturated - deviance / 2
    shape = totals.weight / deviance if deviance else np.nan
    own = shape * np.log(shape) - shape - special.gammaln(shape)
    return float(totals.saturated + totals.weight * (own - 0.5))
