"""Are the errors unrelated to X? Residuals cannot say, but it is known how much it would take."""

import numpy as np

from olskit.audit.findings import Finding
from olskit.audit.measures import each
from olskit.audit.phrases import chance, factor, named, percent
from olskit.audit.study import SUGGESTIVE, Study
from olskit.inference.instrument_tests import InstrumentTests
from olskit.inference.wald import Test, critical_t
from olskit.linalg.arrays import Vector

# Staiger and Stock's (1997) rule of thumb; and the effective F that keeps the bias of 2SLS with one
# instrument below a tenth of the worst case (Montiel Olea and Pflueger, 2013).
WEAK_F, STRONG_F = 10.0, 23.1
UNTESTABLE = (
    "Residuals are orthogonal to the regressors by construction, so nothing in them can show an "
    "omitted cause, reverse causation or error in a regressor."
)
HELP = (
    " Only design helps: randomise, measure the confounders, absorb fixed effects, or find an "
    "instrument for ok.iv()."
)


def exogeneity(study: Study | None) -> Finding:
    if study is not None and study.estimate.instruments is not None:
        return _instrumented(study, study.estimate.instruments)
    if study is None or not len(study.judged) or not study.estimate.sigma > 0 or study.df < 2:
        return Finding("exogeneity", "untestable", UNTESTABLE + HELP)
    t = study.regression.solution.coef[study.judged] / study.lengths / study.estimate.sigma
    strength = np.abs(t) / np.sqrt(study.df)
    to_zero = robustness_value(strength, 0.0)
    to_doubt = robustness_value(strength, critical_t(0.95, study.df - 1) / np.sqrt(study.df - 1))
    measures = {
        "robustness_value": float(to_zero[0]),
        "robustness_value_5pct": float(to_doubt[0]),
        "partial_r2": float(strength[0] ** 2 / (1 + strength[0] ** 2)),
    }
    message = (
        f"{UNTESTABLE} A confounder that explained {percent(to_zero[0])} of what is left of both "
        f"`{study.names[0]}` and the response would bring that estimate to zero"
    )
    if to_doubt[0]:
        message += f", and {percent(to_doubt[0])} would end its classical significance at 5%"
    measures |= each("robustness_value", study.names, to_zero)
    return Finding(
        "exogeneity", "untestable", f"{message}.{HELP}", measures, subject=study.names[0]
    )


def robustness_value(f: Vector, critical: float) -> Vector:
    """Cinelli and Hazlett (2020), from the partial Cohen's f = |t|/√df."""
    excess = np.maximum(f - critical, 0)
    value = 2 * excess / (np.sqrt(excess**2 + 4) + excess)
    # Past this point, the worst confounder explains less of the response than of the regressor.
    extreme = (f * critical > 1) & (excess > 0)
    return np.asarray(np.where(extreme, (f**2 - critical**2) / (1 + f**2), value))


def _instrumented(study: Study, found: InstrumentTests) -> Finding:
    names, stages = list(found.strength), list(found.strength.values())
    effective = np.array([stage.effective_f for stage in stages])
    conditional = _conditional_f(study) if len(stages) > 1 else effective
    strengths = np.fmin(effective, conditional)
    at = int(np.argmin(np.nan_to_num(strengths)))
    measures = {
        "first_stage_f": stages[at].f.statistic,
        "effective_f": float(effective[at]),
        "partial_r2": stages[at].partial_r2,
    } | each("effective_f", names, effective)
    figure = f"the effective first-stage F of `{names[at]}` is {factor(effective[at])}"
    if len(stages) > 1:
        measures |= each("conditional_f", names, conditional)
        figure += f", and its F given the other instrumented columns {factor(conditional[at])}"
    safe = " Report fit.anderson_rubin(), which holds at any strength." * (len(stages) == 1)
    if np.isnan(strengths[at]):
        message = f"The instruments' strength for `{names[at]}` cannot be estimated."
    elif strengths[at] < WEAK_F:
        message = (
            f"The instruments are weak: {figure}, below {WEAK_F:g}. The estimate is biased toward "
            f"least squares, and its interval is too narrow.{safe}"
        )
    elif strengths[at] < STRONG_F:
        message = f"The instruments are of doubtful strength: {figure}, below {STRONG_F:g}.{safe}"
    else:
        message = f"The instruments are strong: {figure}."
    tests: dict[str, Test] = {"first_stage": stages[at].f, "wu_hausman": found.wu_hausman}
    if not np.isnan(found.wu_hausman.p):
        verdict = "differs" if found.wu_hausman.p < SUGGESTIVE else "does not clearly differ"
        p = chance(found.wu_hausman.p)
        message += f" The estimate {verdict} from least squares (Wu-Hausman, {p})."
    if (over := found.overidentification) is not None:
        tests["overidentification"] = over
        if over.p < SUGGESTIVE:
            message += (
                f" The instruments disagree ({chance(over.p)}): one is invalid, or they measure "
                "different effects."
            )
        elif not np.isnan(over.p):
            message += (
                f" The instruments agree ({chance(over.p)}), as they would if all shared a flaw."
            )
    message += f" No data can show that they affect the response only through {named(names)}."
    return Finding("exogeneity", "untestable", message, measures, tests, subject=names[at])


def _conditional_f(study: Study) -> Vector:
    """Sanderson and Windmeijer (2016): instruments can move every column, but all in one way."""
    stages = study.context.stages
    first, gram = stages[0], stages[0].moments.gram.hi
    count = first.solution.rank - (study.regression.solution.rank - len(stages))
    effects = np.array([stage.solution.effects[-count:] for stage in stages]).T
    residuals = np.array([stage.solution.residual.hi for stage in stages]).T
    noise = residuals.T @ gram @ residuals / first.df_resid
    scale = np.linalg.norm(effects, axis=0)
    contrasts = np.linalg.pinv((effects / scale).T @ (effects / scale)) / scale[:, None]
    explained = ((effects @ contrasts) ** 2).sum(axis=0) / max(count - len(stages) + 1, 1)
    return explained / ((noise @ contrasts) * contrasts).sum(axis=0)  # type: ignore[no-any-return]
