"""Well-known data sets, and what is well known about them."""

from pytest import approx

import olskit as ok
from simulations.audit import mattering
from tests.reference import reference


def test_california_housing_bends_fans_out_and_has_wild_blocks():
    fit = ok.ols("MedHouseVal ~ .", reference("california/california.csv"))
    audit = fit.audit()
    assert mattering(audit) == {"linearity", "influence"}
    assert audit["linearity"].subject == "AveOccup" and "`Latitude`" in audit["linearity"].message
    assert audit["linearity"].remedies[0].apply().press < 0.8 * fit.press
    assert audit["homoscedasticity"].status == "handled"
    assert fit.with_vcov("classical").audit()["homoscedasticity"].status == "matters"
    assert 9 < audit["collinearity"].measures["max_vif"] < 10
    assert 19_006 in audit["influence"].rows  # the block with 1,243 people to a household
    assert "location" in audit["independence"].message


def test_engels_food_spending_spreads_out_with_income():
    audit = ok.ols("foodexp ~ income", reference("real/engel.csv"), vcov="classical").audit()
    finding = audit["homoscedasticity"]
    assert (finding.status, finding.subject) == ("matters", "income")
    assert finding.measures["se_ratio"] > 4
    robust, logged, weighted = (remedy.apply() for remedy in finding.remedies)
    assert (robust.vcov, weighted.method) == ("HC3", "Feasible WLS")
    assert logged.coef["log(income)"] == approx(0.856, abs=1e-3)  # below 1: Engel's law
    assert audit["influence"].status == "matters" and audit["influence"].rows[0] == 137


def test_lake_hurons_trend_has_stationary_ar2_errors():
    audit = ok.ols("level ~ year", reference("real/LakeHuron.csv"), time="year", vcov="HC3").audit()
    finding = audit["independence"]
    assert mattering(audit) == {"independence"} and "unit root" not in finding.message
    assert finding.tests["durbin_watson"].statistic == approx(0.4395, abs=1e-4)
    mended = finding.remedies[0].apply()
    assert mended.ar_coef == approx([1.005, -0.291], abs=2e-3)
    assert mended.audit()["independence"].status == "handled"


def test_alaska_makes_the_curve_in_school_spending():
    data = reference("real/PublicSchools.csv")
    audit = ok.ols("Expenditure ~ Income + I(Income^2)", data, vcov="classical").audit()
    assert mattering(audit) == {"homoscedasticity", "influence"}
    assert "row 1 (Alaska)" in audit["influence"].message
    assert audit.fit.p["I(Income^2)"] < 0.01
    assert audit["influence"].remedies[-1].apply().p["I(Income^2)"] > 0.5
    assert audit["homoscedasticity"].remedies[0].apply().p["I(Income^2)"] > 0.3
    assert mattering(ok.ols("Expenditure ~ Income", data).audit()) == {"influence"}


def test_petersens_panel_needs_clustering_by_firm():
    data = reference("real/PetersenCL.csv")
    audit = ok.ols("y ~ x", data).audit()
    assert audit["independence"].remedies[0].code == 'fit.with_vcov("auto", cluster="firm")'
    audit = ok.ols("y ~ x", data, unit="firm", time="year", vcov="HC3").audit()
    assert mattering(audit) == {"independence"}
    clustered = audit["independence"].remedies[0].apply()
    assert clustered.se["x"] == approx(
        0.0506, abs=3e-4
    )  # his is CR1, and the default is a little larger
    finding = clustered.audit()["independence"]
    assert finding.status == "handled"
    assert finding.measures["cluster_ratio"] == approx(0.0506 / 0.0284, abs=0.01)
    by_year = ok.ols("y ~ x", data, cluster="year").audit()["independence"]
    assert by_year.status == "matters" and "`firm`" in by_year.message


def test_prices_on_population_is_a_spurious_regression_whatever_the_standard_errors():
    for vcov in ("HC3", "HAC"):
        fit = ok.ols("cpi ~ pop", reference("real/macrodata.csv"), time=ok.ROW_ORDER, vcov=vcov)
        audit = fit.audit()
        assert mattering(audit) == {"independence"} and "spurious" in audit["independence"].message
        assert audit["independence"].remedies[0].apply().r2 < 0.05 < 0.98 < fit.r2


def test_longleys_columns_are_collinear_and_ridge_comes_first():
    finding = ok.ols("y ~ .", reference("nist/Longley.csv")).audit()["collinearity"]
    assert finding.status == "matters" and finding.measures["max_vif"] == approx(1788.5, abs=0.1)
    assert finding.remedies[0].apply().method == "Ridge"


def test_house_prices_in_levels_are_heteroscedastic():
    data = reference("real/hprice1.csv")
    fit = ok.ols("price ~ lotsize + sqrft + bdrms", data, vcov="classical")
    finding = fit.audit()["homoscedasticity"]
    assert finding.status == "matters"
    assert finding.tests["breusch_pagan"].statistic == approx(14.09, abs=0.01)
