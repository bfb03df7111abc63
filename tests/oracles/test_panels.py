import olskit as ok
from tests.oracles.stored import close, each_case, rows_of


@each_case("fixed_effects")
def test_absorbed_effects_are_fixests(case):
    estimator = ok.iv if case["instrumented"] else ok.ols
    fit = estimator(case["formula"], rows_of(case), **{"vcov": "CR1"} | case["options"])
    for name in ("coef", "se", "p"):
        close(getattr(fit, name)[case["names"]], case[name])
    close([getattr(fit, name) for name in case["scalars"]], list(case["scalars"].values()))


@each_case("instruments")
def test_two_stage_least_squares_is_ivregs(case):
    fit = ok.iv(case["formula"], rows_of(case), **case["options"])
    for name in ("coef", "se", "sigma", "r2"):
        close(getattr(fit, name), case[name])
    close(fit.predict(rows_of(case)[:5]), case["predicted"])
    close(fit.fitted[:5], case["predicted"])


@each_case("instruments")
def test_instrument_diagnostics_are_rs(case):
    fit = ok.iv(case["formula"], rows_of(case), **case["options"])
    stages, spare = fit.first_stage(), fit.overidentification
    for name, expected in case["first_stage"].items():
        for key in ("coef", "se", "effective_f", "partial_r2"):
            close(getattr(stages[name], key), expected[key])
        close([stages[name].f_stat, stages[name].f_p], expected["f"])
    close([fit.wu_hausman.statistic, fit.wu_hausman.p], case["wu_hausman"])
    close(spare and [spare.statistic, spare.p], case["overidentification"])
    if case["anderson_rubin"]:
        close(fit.anderson_rubin(), [case["anderson_rubin"]])
    if case["ivreg"]:
        strengths = [stage.f_stat for stage in stages.values()]
        close([*strengths, fit.wu_hausman.statistic, spare.statistic], case["ivreg"])
