"""Event studies, leads and runs of lags against fixest, and changed formulas against R's."""

import polars as pl

import olskit as ok
from olskit.design.events import event_studies
from olskit.formula.amending import amend
from olskit.formula.terms import parse
from tests.oracles.stored import close, each_case, table


def panel():
    return table("panel.csv").with_columns(rel=pl.col("t") // 3 - 3, treated=pl.col("firm") % 2)


@each_case("terms")
def test_coefficients_and_errors_are_those_of_fixest(case):
    order = {"time": "t", "unit": "firm", "where": case.get("where")}
    fit = ok.ols(case["formula"], panel(), vcov="classical", **order)
    design, solution = fit._estimate.design, fit._estimate.solution
    theirs = dict(zip(case["names"], zip(case["coef"], case["se"], strict=True), strict=True))
    assert fit.nobs == case["nobs"]
    # fixest lists terms as written, and not by degree, so event columns are matched by period.
    events = {}
    for study in event_studies(design):
        times = f":{study.treated.text}" if study.treated else ""
        for column, period in zip(study.columns, study.periods, strict=True):
            events[column] = theirs.pop(f"{study.period.text}::{period}{times}")
    rest = list(theirs.values())
    expected = [events.get(column) or rest.pop(0) for column in solution.columns]
    assert not rest
    close(list(zip(solution.coef, fit._estimate.se, strict=True)), expected, 1e-6)


@each_case("updates")
def test_a_changed_formula_has_the_terms_of_update(case):
    new = parse(amend(parse(case["old"]), case["change"]))
    assert (new.response.text, new.intercept) == (case["response"], case["intercept"])
    assert [{v.text for v in term} for term in new.terms] == [
        set(term.split(":")) for term in case["terms"]
    ]
