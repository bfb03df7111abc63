"""New rows checked against a fit: the table that holds them, and the predictor for its chunks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk
from olskit.data.source import Source, Table
from olskit.data.text.units import check_units
from olskit.design.building import check_columns, read, select
from olskit.design.design import Design
from olskit.design.kinds import conform
from olskit.design.selection import ROW_ORDER_NAME
from olskit.errors import OlskitError, check_choice, check_level, listing, public_name
from olskit.formula.terms import Formula
from olskit.models.estimate import Estimate, Feature
from olskit.results.predict.interval import Errors
from olskit.results.predict.learning import Learner, has_textbook_interval
from olskit.results.predict.new_data import open_new
from olskit.results.predict.original import SCALES
from olskit.results.predict.predictor import Predictor
from olskit.results.result import Result
from olskit.results.roles import attach, roles_of
from olskit.solve.projector import Projector


def prepare(
    result: Result,
    new: Any,
    given: dict[str, Any],
    interval: str | None = None,
    level: float = 0.95,
    unseen: str = "error",
    y: Any = None,
    scoring: bool = False,
    own_rows: bool = False,
    scale: str = "response",
) -> tuple[Table, Predictor]:
    """`given` holds the new rows' weights, time and unit, where the fit's names do not serve.

    Under ROW_ORDER new rows follow the fit's, unless they are its `own_rows`.
    """
    estimate, learner = result.estimate, result.learner
    _check_options(estimate, interval, unseen, scale)
    if own_rows:  # a level that the fit did not see is one whose rows it dropped
        unseen = "nan"
    design, roles = estimate.design, estimate.roles
    formulas: tuple[Formula, ...] = (design.formula,)
    factors = design.factors
    for other in estimate.details.designs if interval == "prediction" else ():
        formulas, factors = (*formulas, other.formula), factors + other.factors
    if design.formula.instruments:
        design = _without_instruments(design)
        formulas = (design.formula,)
    where = roles.where if own_rows else None  # outside it, the formula may have no value
    plain = select(formulas, roles_of(where=where), scoring, factors)
    carried = (roles.weights, roles.time, roles.unit, roles.trials)
    optional = [name for name in carried if name and name[0] != "<"]
    table = open_new(design, new, [*plain.request.names, *optional], y)
    precision = given.get("weights")
    if roles.sampling and precision is not None and not scoring:
        raise OlskitError(
            "This fit's sampling weights say nothing of a row's variance, so a prediction needs "
            "none. Leave weights= out."
        )
    if isinstance(precision, Real):
        if not 0 < float(precision) < np.inf:
            raise OlskitError(f"A weight must be positive and finite, not {precision}.")
        given = given | {"weights": None}
    table, own = attach(table, given)

    def carried_over(name: str | None) -> str | None:
        return name if name == ROW_ORDER_NAME or (name and table.has(name)) else None

    named = roles.weights if scoring else roles.precisions
    weights = own.weights or (None if precision is not None else carried_over(named))
    weighted = roles.precisions is not None or estimate.details.given_variances
    time, unit = own.time or carried_over(roles.time), own.unit or carried_over(roles.unit)
    timed = time is not None and (roles.unit is None or unit is not None)
    if plain.lags and not timed:
        needed = listing(f"`{public_name(name)}`" for name in (roles.time, roles.unit) if name)
        raise OlskitError(f"The formula has lags, so the new rows need {needed}.")
    forecast = timed and estimate.supports(Feature.FORECAST)
    forecast = forecast and not (own_rows and time == ROW_ORDER_NAME)
    if (
        weighted
        and weights is None
        and precision is None
        and (forecast or interval == "prediction")
    ):
        what = "a forecast" if forecast else "a prediction interval"
        raise OlskitError(
            f"The rows of this fit differ in variance, so {what} needs the new rows' "
            "weights (1/variance, on the fit's scale). Pass weights= with a column or a number."
        )
    timed = forecast or bool(plain.lags)
    wanted = roles_of(
        weights if interval == "prediction" or scoring or forecast else None,
        carried_over(roles.freq) if scoring else None,
        time=time if timed else None,
        unit=unit if timed else None,
        where=where,
        trials=carried_over(roles.trials) if interval == "prediction" or scoring else None,
    )
    if roles.trials and not wanted.trials and (interval == "prediction" or scoring):
        raise OlskitError(
            f"This needs the new rows' trials, in a column `{public_name(roles.trials)}` that is "
            "also the fit's trials=."
        )
    selection = select(formulas, wanted, scoring, factors)
    check_columns(table, selection)
    if interval:
        check_level(level)  # a bad level is refused now, though the rows may be lazy or none
    weight = float(precision) if isinstance(precision, Real) else 1.0
    additive = estimate.supports(Feature.ADDITIVE_ERRORS)
    errors = _errors(learner, level) if interval == "prediction" and additive else None
    estimate = estimate if design is estimate.design else replace(estimate, design=design)
    projector = (Projector.of if interval else Projector.of_residuals)(estimate.solution)
    return table, Predictor(
        estimate,
        projector,
        selection,
        unseen,
        interval,
        level,
        weight,
        forecast,
        errors,
        scale=scale,
        back=learner.retransformation if scale == "original" else None,
    )


def prepare_own(
    result: Result,
    given: dict[str, Any],
    interval: str | None,
    level: float,
    unseen: str,
    scale: str = "response",
) -> tuple[Table, Predictor, Any]:
    """As `prepare`, for the fit's own data, which is returned last."""
    link = result.verified()
    if link.spec.data is None:
        raise OlskitError("An updated fit's rows came from several tables. Pass those to predict.")
    data = link.spec.data.x if link.spec.formula is None else link.spec.data
    passed = [f"<{role}>" for role, value in given.items() if value is not None]
    given = {k: link.spec.options.roles[k] if v is None else v for k, v in given.items()}
    table, predictor = prepare(
        result, data, given, interval, level, unseen, own_rows=True, scale=scale
    )
    link.verify_reopened(table, predictor.selection.request, passed)
    return table, predictor, data


def _errors(learner: Learner, level: float) -> Errors:
    estimate, noise = learner.estimate, learner.noise
    if noise is not None:
        return Errors.at(level, estimate.measures.sigma, noise.shape.df, noise)
    if not has_textbook_interval(estimate):
        raise OlskitError(
            "This model's prediction intervals are learned from its residuals, "
            + (
                "and it was saved without them. Fit it again."
                if learner.link is None and estimate.measures.sigma > 0
                else "but it fits every row exactly."
            )
        )
    return Errors.at(
        level,
        estimate.measures.sigma,
        estimate.sampling_covariance("an interval").fewest_df(),
        None,
    )


def _without_instruments(design: Design) -> Design:
    """New rows need no instruments, so their columns of a block are left at zero."""
    formula, layout = replace(design.formula, instruments=()), design.layout
    runs = tuple(run for run in layout.runs if run.first not in layout.instruments)
    return replace(design, formula=formula, layout=replace(layout, runs=runs))


def _check_options(estimate: Estimate, interval: str | None, unseen: str, scale: str) -> None:
    check_choice("scale", scale, SCALES)
    if interval not in (None, "confidence", "prediction"):
        raise OlskitError(f'interval must be "confidence" or "prediction", not {interval!r}.')
    if unseen not in ("error", "nan"):
        raise OlskitError(f'unseen must be "error" or "nan", not {unseen!r}.')
    if interval == "prediction" and estimate.supports(Feature.DEVIANCE):
        if scale == "link":
            raise OlskitError("An outcome has no link scale, so leave scale= out of its interval.")
    elif interval == "prediction":
        estimate.require(Feature.ADDITIVE_ERRORS, "a prediction interval")
    if interval == "confidence":
        estimate.require(Feature.TESTS, "a confidence interval")
    if interval == "confidence" and estimate.effects:
        raise OlskitError(
            "Absorbed effects have no standard errors, so a confidence interval would be too "
            "narrow. Write the factor as a C() term."
        )


def conformer(predictor: Predictor) -> Callable[[Chunk], Chunk]:
    """What gives a chunk of new rows the fit's kinds, zones and labels."""
    estimate, time = predictor.estimate, predictor.selection.roles.time
    kinds = estimate.kinds and estimate.kinds.renamed(estimate.roles.time, time)
    return partial(conform, kinds, time)


def read_new(table: Table, predictor: Predictor) -> tuple[Source, Predictor]:
    selection, calendar = predictor.selection, predictor.estimate.calendar
    ordered = selection.roles.time is not None
    source, timeline = read(table, selection, calendar, ordered, conformer(predictor))
    if notes := table.notes:
        check_units(predictor.estimate.data_notes, notes)
    return source, predictor if timeline is None else replace(predictor, timeline=timeline)
