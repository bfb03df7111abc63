"""The first finding is the one to mend first, and its first remedy suits it. Each is planted."""

import numpy as np
import pytest

import olskit as ok
from olskit.audit.measurements import candidates

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def first(audit):
    finding = audit.findings[0]
    assert finding.status == "matters"
    return finding.key, finding.remedies[0].code


def test_yes_or_no_asks_for_a_logit_unless_only_an_average_effect_is_wanted(rng):
    x = rng.normal(size=500)
    fit = ok.ols("y ~ x", {"x": x, "y": 1 * (rng.logistic(size=500) < 0.3 * x)})
    assert first(fit.audit()) == ("response", "fit.refit(estimator=ok.logit)")
    assert fit.audit("x")["response"].status == "minor"


def test_a_count_with_a_straight_mean_gets_poisson_and_the_curve_that_its_link_needs(rng):
    x = rng.uniform(0.1, 20, 1_000)
    remedy = ok.ols("y ~ x", {"x": x, "y": rng.poisson(x)}).audit()["response"].remedies[0]
    assert remedy.apply().coef["log(x)"] == pytest.approx(1, abs=0.05)
    assert "ok.poisson" in remedy.code and "`log(x)` for `x`" in remedy.description


def test_a_rounded_time_is_no_count(rng):
    x = rng.normal(size=300)
    data = {"x": x, "time": np.ceil(rng.exponential(20 * np.exp(x / 2)))}
    assert ok.ols("time ~ x", data).audit()["response"].status == "ok"


def test_a_few_blocks_that_are_numbered_in_turn_are_repeated_measures(rng):
    block, dose = np.tile(np.arange(10), 3), np.repeat(["a", "b", "c"], 10)
    y = 3 * rng.normal(size=10)[block] + rng.normal(size=30)
    audit = ok.ols("y ~ dose", {"y": y, "dose": dose, "b": block}).audit()
    assert first(audit) == ("independence", 'fit.with_vcov("auto", cluster="b")')


def test_a_panel_is_offered_its_units_though_its_periods_share_shocks_too(rng):
    firm, year = np.divmod(np.arange(800), 20)
    x, e = (2 * rng.normal(size=40)[firm] + rng.normal(size=20)[year] for _ in range(2))
    data = {"x": x, "y": x + e + rng.normal(size=800), "firm": firm, "year": year}
    assert first(ok.ols("y ~ x", data).audit())[1] == 'fit.with_vcov("auto", cluster="firm")'


def test_a_skewed_response_is_offered_its_logarithm_which_mend_leaves_if_nothing_is_gained(rng):
    group = rng.choice(["a", "b"], 400)
    y = np.exp(0.3 * (group == "a") + rng.normal(size=400))
    audit = ok.ols("y ~ group", {"y": y, "group": group}).audit()
    assert first(audit) == ("normality", 'fit.refit("log(y) ~ group")')
    assert audit.mend().formula == "y ~ group"


def test_a_logarithm_that_misses_a_hump_does_not_lead(rng):
    x = rng.uniform(-2, 2, 200)
    y = np.exp(-x * x + rng.normal(0, 0.1, 200))
    assert first(ok.ols("y ~ x", {"x": x, "y": 10 * y}).audit())[1] != 'fit.refit("log(y) ~ x")'


def test_a_season_whose_swing_grows_is_added_in_logarithms(rng):
    t = np.arange(120)
    y = np.exp(0.02 * t + 0.2 * np.sin(np.pi * t / 6) + rng.normal(0, 0.03, 120))
    key, code = first(ok.ols("y ~ t", {"t": t, "y": y}, time="t").audit())
    assert key == "omitted" and "log(y) ~ t + C(" in code


def test_a_second_measure_of_the_response_is_no_cause(rng):
    x, e, noise = rng.normal(size=(3, 200))
    data = {"x": x, "y": x + e, "again": x + e + 0.2 * noise}
    assert ok.ols("y ~ x", data).audit()["omitted"].status == "inconclusive"


@pytest.mark.parametrize("wave", [0, 0.25])
def test_passing_over_splines_on_large_data_changes_no_verdict(rng, monkeypatch, wave):
    x = rng.uniform(0, 10, (12_000, 3))
    fit = ok.ols(x, x.sum(axis=1) + wave * np.sin(x[:, 1]) + rng.normal(size=12_000))
    quick = fit.audit()["linearity"]
    monkeypatch.setattr(candidates, "STRAIGHT_P", 1.0)
    plain = fit.audit()["linearity"]
    assert quick.status == plain.status == ("matters" if wave else "ok")
    assert [r.code for r in quick.remedies] == [r.code for r in plain.remedies]


def test_whole_numbers_that_thin_out_stay_numbers_so_that_the_next_can_be_predicted(rng):
    cars = np.repeat(np.arange(5), [200, 600, 900, 300, 8])
    y = np.array([0, 3, 1, 6, 2])[cars] + rng.normal(size=len(cars))
    mended = ok.ols("y ~ cars", {"cars": cars, "y": y}).audit().mend()
    assert mended.formula != "y ~ cars" and np.isfinite(mended.predict({"cars": [5]})).all()
