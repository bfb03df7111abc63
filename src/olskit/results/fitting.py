"""From a `Spec` to its estimate: open the data, let the model fit it, add the covariance."""

from dataclasses import replace
from functools import partial

import numpy as np

from olskit.data.memory.tables import MemorySource
from olskit.data.opening import open_table
from olskit.data.rereading import COPIED_CELLS
from olskit.data.source import Table
from olskit.design.kinds import Kinds
from olskit.design.time.calendar import Calendar
from olskit.design.time.timeline import Timeline
from olskit.errors import OlskitError
from olskit.formula.conditions import condition_names
from olskit.formula.slips import refuse_slips
from olskit.formula.terms import Formula, constants_in, mentioned, parse
from olskit.inference.covariance import AUTO, Covariance
from olskit.inference.vcov.choice import choose, covariance, usual_clusters
from olskit.linalg.threads import serial_blas
from olskit.models.estimate import Estimate, Feature, Fitted
from olskit.models.model import Model
from olskit.models.problem import Problem
from olskit.results.result import DataLink, Result
from olskit.results.roles import attach, named_columns
from olskit.results.spec import Spec


def fit(spec: Spec) -> Result:
    return begin(spec, may_wait=False).finished


def begin(spec: Spec, may_wait: bool = True) -> Result:
    """The fit, whose standard errors may wait for `finished` if they are only a by-product."""
    with serial_blas():
        model, options, problem = spec.model, spec.options, open_problem(spec)
        default = model.default_vcov
        kind = default and choose(options.vcov, options.lags, problem.roles, default)
        fitted = model.fit(problem)
        if fitted.finish and problem.roles.cluster:  # these were asked for, and may be refused
            fitted = fitted.finish()
        if not kind or (fitted.withheld and not fitted.finish):
            return _result(spec, problem.table, fitted, None)
        if not (fitted.finish or (may_wait and kind == AUTO and _errors_can_wait(fitted))):
            return _result(spec, problem.table, fitted, kind)
        begun = _result(spec, problem.table, fitted, None)
        return replace(begun, finish=partial(_finish, begun, kind))


def _errors_can_wait(fitted: Fitted) -> bool:
    """A shrunken fit is for prediction. Its errors wait if they are slow, and cannot be refused."""
    sample, roles = fitted.plain, fitted.plain.selection.roles
    return (
        fitted.details.shrinks
        and isinstance(sample.source, MemorySource)
        and sample.source.whole.size * len(sample.names) > COPIED_CELLS
        and not (roles.cluster or roles.time or np.isnan(fitted.regression.dispersion))
    )


@serial_blas()
def _finish(begun: Result, kind: str) -> Result:
    link = begun.linked()
    try:
        for reading in link.plain.readings:
            reading.verify_held()
    except OlskitError as error:
        why = f"Standard errors are computed when they are first needed. {error}"
        return Result(replace(begun.estimate, withheld=why, noise_lost=True), link)
    fitted = link.fitted.finish() if link.fitted.finish else link.fitted
    return _result(link.spec, link.table, fitted, kind)


def _result(spec: Spec, table: Table, fitted: Fitted, kind: str | None) -> Result:
    vcov = covariance(fitted.regression, kind, spec.options.lags) if kind else None
    return Result(assemble(fitted, vcov, table), DataLink(spec, table, fitted))


def columns_named(spec: Spec) -> list[str]:
    """The names that a call's formula and options spell out."""
    return [
        *(mentioned(spec.formula) if spec.formula else ()),
        *named_columns(spec.options.roles | spec.model.roles),
        *(spec.model.columns or ()),
        *condition_names(spec.options.where),
    ]


def open_problem(spec: Spec) -> Problem:
    model, options = spec.model, spec.options
    given = options.roles | model.roles
    deciding = condition_names(options.where)
    if spec.formula is None:
        by_column = model.columns is not None or options.where is not None
        text, table, matrix_names = spec.data.open(by_column)
    else:
        text, table, matrix_names = spec.formula, open_table(spec.data, columns_named(spec)), None
    table, roles = attach(table, given)
    if options.where is not None:
        roles = replace(roles, where=options.where)
    # A column of weights or groups is not a regressor unless the formula names it.
    reserved = {*roles.request.labels, roles.weights, roles.freq}
    columns = [name for name in spec.left_out.dot or table.names if name not in reserved]
    formula = parse(text, columns, constants_in((*mentioned(text), *deciding), table.has))
    refuse_slips(formula, table.names)
    _check_parts(formula, model)
    asked = options.vcov, options.lags, model.default_vcov
    if not roles.cluster and (usual := usual_clusters(roles, formula.absorbed, *asked)):
        roles = replace(roles, cluster=usual)
    left_out = spec.left_out.with_positions(options.drop_rows)
    return Problem(formula, table, roles, left_out, options.solver, columns, matrix_names)


def _check_parts(formula: Formula, model: Model) -> None:
    if model.instrumented != bool(formula.endogenous or formula.instruments):
        raise OlskitError(
            f"{model.name} needs instruments, as in `y ~ x | endogenous ~ instrument`."
            if model.instrumented
            else "This formula has instruments, so fit it with ok.iv()."
        )
    if model.instrumented and not formula.endogenous:
        raise OlskitError("The formula has instruments but no endogenous term before their `~`.")
    if formula.absorbed and not model.absorbs:
        raise OlskitError(
            f"{model.name} does not absorb effects. Write them as C(factor), or use ols."
        )


def assemble(fitted: Fitted, vcov: Covariance | None, table: Table) -> Estimate:
    regression, sample = fitted.regression, fitted.regression.sample
    details = fitted.details if vcov is None else fitted.details.under(fitted, vcov)
    return Estimate(
        details,
        sample.design,
        sample.selection.roles,
        regression.solution,
        fitted.moments or regression.moments,
        vcov,
        regression.parameters,
        fitted.effects,
        _kept_calendar(sample.timeline, Feature.FORECAST in details.supports),
        (*table.notes, *sample.notes),
        table.is_pandas,
        Kinds.of(sample.source.head()),
        withheld=fitted.withheld,
    )


def _kept_calendar(timeline: Timeline | None, carried: bool) -> Calendar | None:
    """A lone series' irregular times are a column of its data. A panel's say where its gaps are."""
    if timeline is None:
        return None
    calendar = replace(timeline.calendar, carried=carried)
    return calendar.ending() if timeline.unit is None else calendar
