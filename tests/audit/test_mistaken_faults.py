"""One fault is not taken for another, whose remedy would do harm. Each is planted."""

import numpy as np
import pytest

import olskit as ok

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_no_curve_is_bent_through_a_run_of_rows_in_other_units(rng):
    x = np.arange(30.0)
    y = 1 + 0.1 * x + 0.002 * x**2 + rng.normal(0, 0.05, 30)
    y[17:25] *= 6
    audit = ok.ols("y ~ x", {"x": x, "y": y}).audit()
    assert audit["influence"].status == "matters"
    assert sorted(audit["influence"].rows) == list(range(17, 25))
    assert not audit["linearity"].remedies
    assert audit.mend().formula == "y ~ x"


def states(rng, curve):
    state = np.repeat(np.arange(30), 20)
    x = rng.normal(size=30)[state] + rng.normal(0, 0.02, 600)
    y = x + curve * x**2 + rng.normal(size=30)[state] + rng.normal(0, 0.3, 600)
    return ok.ols("y ~ x", {"x": x, "y": y, "state": state}).audit()


@pytest.mark.parametrize("seed", range(4))
def test_no_curve_is_traced_through_the_effects_of_groups(seed):
    audit = states(np.random.default_rng(seed), curve=0)
    assert audit["linearity"].status != "matters" and not audit["linearity"].remedies
    assert audit.mend().formula == "y ~ x"


def test_a_true_curve_is_still_found_among_groups(rng):
    assert states(rng, curve=2)["linearity"].status == "matters"


def test_groups_whose_shocks_cancel_from_a_slope_are_named(rng):
    subject, age = np.repeat(np.arange(25), 8), np.tile(np.arange(8.0), 25)
    y = age + rng.normal(0, 5, 25)[subject] + rng.normal(size=200)
    finding = ok.ols("y ~ age", {"age": age, "y": y, "subject": subject}).audit()["independence"]
    assert finding.status == "matters" and "too wide" in finding.message
    assert 'cluster="subject"' in finding.remedies[0].code


def test_a_weak_instrument_does_not_make_outliers_of_the_treated(rng):
    treated = (rng.random(1000) < 0.15) * 1.0
    noise, z = rng.normal(size=(2, 1000))
    data = {"y": noise, "treated": treated, "z": z}
    z += noise * 0.2  # which sends the estimate far from the truth of 0
    audit = ok.iv("y ~ 1 | treated ~ z", data).audit()
    assert audit["exogeneity"].status == "matters"
    assert audit["influence"].status != "matters" and not audit["influence"].remedies


def test_the_parts_of_a_total_are_not_offered_as_its_causes(rng):
    cause, noise, first, second = rng.normal(size=(4, 200))
    x = cause + 0.5 * noise
    verbal, math = x - 3 * cause + 0.5 * first, x - 3 * cause + 0.5 * second
    data = {"total": verbal + math, "x": x, "cause": cause, "verbal": verbal, "math": math}
    remedies = ok.ols("total ~ x", data).audit()["omitted"].remedies
    assert [remedy.apply().formula for remedy in remedies] == ["total ~ x + cause"]


def test_an_effect_that_vanishes_is_not_said_to_reverse(rng):
    cause, own, noise = rng.normal(size=(3, 200))
    x = cause + own
    both = np.column_stack([np.ones(200), x, cause])
    noise -= both @ np.linalg.lstsq(both, noise)[0]
    data = {"y": 2 * cause - 0.001 * x + noise, "x": x, "cause": cause}
    assert "would move `x`" in ok.ols("y ~ x", data).audit()["omitted"].message


@pytest.mark.parametrize("seed", range(4))
def test_a_season_is_given_its_shortest_length(seed):
    t = np.arange(240)
    y = 3 * np.sin(2 * np.pi * t / 12) + np.random.default_rng(seed).normal(size=240)
    finding = ok.ols("y ~ t", {"t": t, "y": y}, time="t").audit()["omitted"]
    assert "a cycle of 12 periods" in finding.message


def test_correlation_at_a_longer_lag_is_not_credited_to_the_first(rng):
    noise, x = rng.normal(size=302), rng.normal(size=300)
    data = {"t": np.arange(300), "x": x, "y": x + noise[2:] + noise[:-2]}
    message = ok.ols("y ~ x", data, time="t").audit()["independence"].message
    assert "related to earlier ones" in message


def test_a_count_of_rare_events_is_no_pile(rng):
    x = rng.normal(size=3000)
    y = rng.poisson(np.exp(x / 2 - 1.5) * rng.gamma(0.2, 5, 3000))
    assert "is a count" in ok.ols("y ~ x", {"x": x, "y": y}).audit()["response"].message
