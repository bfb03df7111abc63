"""What the audit and the plots know of the model and its call. Nothing else in them asks."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from olskit.data.memory.tables import MemoryTable
from olskit.diagnostics.influence import Influence
from olskit.diagnostics.row_values import RowDiagnostics
from olskit.errors import OlskitError
from olskit.formula.functions import column_name
from olskit.formula.syntax import quote
from olskit.formula.terms import term_text
from olskit.inference.vcov.choice import covariance
from olskit.linalg.arrays import Vector
from olskit.models import ols
from olskit.models.estimate import Feature
from olskit.models.glm.details import details_of
from olskit.models.glm.families import Family
from olskit.models.glm.residuals import quantile_residuals
from olskit.models.gls.autoregressive import errors_of, near_unit_root
from olskit.models.gls.feasible import variance_of
from olskit.models.iv.instrument_tests import InstrumentTests
from olskit.models.iv.model import tests_of
from olskit.models.penalised.details import Penalty, penalty_of
from olskit.results.fitting import assemble
from olskit.results.refitting import refit
from olskit.results.result import Result
from olskit.solve.projector import Projector
from olskit.solve.regression import regress

# A factor with more levels is audited as an absorbed one.
MANY_LEVELS = 100


@dataclass(frozen=True)
class ModelFacts:
    name: str  # to print, never to test
    vcov: str
    shrinkage: Penalty | None  # shrunken coefficients have no tests or intervals
    instrument_tests: InstrumentTests | None  # if some columns are not taken to be exogenous
    whitened: bool  # it allows for correlated errors, by mixing the rows
    error_lags: Vector  # the coefficients of the autoregression that it allows for, if any
    near_unit_root: bool  # of that autoregression
    error_covariance: Any  # if that was given
    variance_terms: tuple[str, ...] | None  # that it lets the errors' variance follow
    textbook_intervals: bool  # its prediction intervals take the errors to be normal and even
    family: Family | None  # of a GLM, which is studied through its last weighted least squares
    binary: bool  # each of its rows is one trial
    fractional: bool  # its response is not the count that its family is for
    #: The coefficients of a robust or quantile fit, which is studied through least squares.
    resistant: dict[str, float]
    # What a remedy must know of the call.
    can_refit: bool  # an updated fit has no one call to repeat
    can_name_columns: bool  # distributed arrays take no formula
    asked_for_svd: bool
    dropped_rows: tuple[int, ...]
    unit_argument: Any

    @property
    def keeps_rows(self) -> bool:
        """The rows that were solved are the data's own, but for weights and absorbed effects."""
        return not self.whitened and not self.instrument_tests and self.family is None

    @property
    def weights_rows(self) -> bool:
        return self.variance_terms is not None


def model_facts(result: Result) -> ModelFacts:
    estimate, link = result.estimate, result.link
    options = link.spec.given() if link else {}
    ar, variance, dropped = errors_of(estimate), variance_of(estimate), options.get("drop_rows")
    glm = details_of(estimate, "An audit") if estimate.supports(Feature.DEVIANCE) else None
    coef = zip(estimate.solution.names, estimate.coef.tolist(), strict=True)
    return ModelFacts(
        name=estimate.details.method,
        vcov=estimate.covariance.kind if estimate.covariance else "classical",
        shrinkage=penalty_of(estimate),
        instrument_tests=tests_of(estimate) if estimate.design.formula.instruments else None,
        whitened=estimate.details.whitens,
        error_lags=ar.coef if ar else np.zeros(0),
        near_unit_root=ar is not None and near_unit_root(ar, estimate.nobs),
        error_covariance=options.get("sigma"),
        variance_terms=tuple(map(term_text, variance.design.formula.terms)) if variance else None,
        textbook_intervals=options.get("vcov") == "classical" or estimate.details.given_variances,
        family=glm.family if glm else None,
        binary=glm is not None and glm.binary,
        fractional=glm is not None and glm.fractional,
        resistant=dict(coef) if estimate.details.bounds_scores else {},
        can_refit=link is not None and link.spec.data is not None,
        can_name_columns=link is not None
        and (link.spec.formula is not None or isinstance(link.table, MemoryTable)),
        asked_for_svd=options.get("solver") == "svd",
        dropped_rows=() if dropped is None else tuple(np.ravel(dropped).tolist()),
        unit_argument=options.get("unit"),
    )


def least_squares(result: Result) -> Result:
    """The same columns, fitted with no penalty, no minimum norm and no bound on a row's pull."""
    link, own = result.linked(), result.estimate.covariance
    resistant = result.estimate.details.bounds_scores
    fitted = ols.least_squares(regress(link.plain if resistant else link.regression.sample))
    kind, lags = (own.name, own.lags) if own and resistant else ("classical", None)
    estimate = assemble(fitted, covariance(fitted.regression, kind, lags), link.table)
    return Result(estimate, replace(link, fitted=fitted))


def working(result: Result) -> Result:
    """A GLM as its last weighted least squares, whose residuals are Pearson's."""
    details = ols.OLSDetails(result.estimate.details.method, np.nan)
    return replace(result, estimate=replace(result.estimate, details=details))


def absorbing(result: Result, kept: Collection[str]) -> tuple[Result, tuple[str, ...]]:
    """The same fit with a large factor absorbed, and that factor's term.

    Q has a dense column for each level, which would cost rows × levels² in every pass.
    """
    estimate, spec = result.estimate, result.linked().spec
    design, own = estimate.design, estimate.covariance
    formula, crossed = design.formula, {n for t in design.formula.terms if t[1:] for n in t}
    if not spec.model.absorbs or formula.absorbed or spec.formula is None or spec.data is None:
        return result, ()
    for node in (term[0] for term in formula.terms if term[0] in design.factors):
        plain = node.is_call("C") and not node.keywords and not node.args[1:]
        name = column_name(node.args[0] if plain else node)
        asked = any(each.startswith(f"{node.label}[") for each in kept)
        if name and len(design.levels(node)) > MANY_LEVELS and node not in crossed and not asked:
            assert own is not None
            # The default would cluster by what is absorbed.
            errors = {} if estimate.roles.cluster else {"vcov": own.kind, "lags": own.lags}
            changed = f". ~ . - {node.text} | {quote(name)}"
            try:
                return refit(result, changed, None, errors), (node.text,)
            except OlskitError:  # such as when every level has one row
                break
    return result, ()


def row_diagnostics(result: Result, with_leverage: bool, with_q: bool) -> RowDiagnostics:
    link, facts = result.linked(), model_facts(result)
    regression, gram = link.regression, link.regression.moments.gram.hi
    steps, absorbed = regression.sample.blocks.steps, regression.absorbed
    demeaning = len(
        (link.fitted.stages[0].sample if link.fitted.stages else link.plain).blocks.steps
    )
    influence = Influence.approximate(regression) if with_leverage else None
    by_family = result.estimate.supports(Feature.DEVIANCE)
    return RowDiagnostics(
        design=regression.sample.design,
        projector=influence.projector if influence else Projector.of(regression.solution),
        influence=influence,
        sigma=np.sqrt(regression.dispersion) if by_family else result.estimate.measures.sigma,
        size=float(np.sqrt(gram[0, 0])) if gram.size else np.nan,
        factor=absorbed.factors[0] if absorbed else None,
        demeaning=steps[:demeaning],
        whitening=() if result.estimate.details.bounds_scores else steps[demeaning:],
        mixes_rows=absorbed is not None or facts.whitened,
        instrumented=facts.instrument_tests is not None,
        with_q=with_q,
        linear=link.fitted.linear,
        normal_scores=quantile_residuals(result.estimate, link.fitted) if by_family else None,
    )
