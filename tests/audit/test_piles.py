"""Curves in a skewed regressor whose rows pile up at one end."""

from dataclasses import replace

import numpy as np
import pytest

import olskit as ok
from olskit.audit.auditing import audit
from olskit.audit.checks.linearity import after_trial
from olskit.report.findings import message


def spending(sd, rows=2_000, seed=0):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(rows) < 0.5, 0, 100 * rng.lognormal(size=rows, sigma=sd))
    return x, rng.normal(size=rows)


@pytest.mark.parametrize(("sd", "rows"), [(1, 2_000), (2, 2_000), (2, 30_000)])
def test_a_logarithm_of_a_regressor_with_zeros_is_found_and_mended(sd, rows):
    x, noise = spending(sd, rows)
    found = ok.ols("y ~ x", {"x": x, "y": np.log1p(x) + noise}).audit()
    assert found["linearity"].status == "matters" != found["influence"].status
    assert found.mend().formula == "y ~ log1p(x)"


@pytest.mark.parametrize(("scale", "shift"), [(1e-4, 0), (1e3, 0), (1, 1e3), (1, -5.3), (-1, 7)])
def test_the_curve_is_found_whatever_the_units_and_the_place_of_the_pile(scale, shift):
    x, noise = spending(2)
    y = np.log1p(x) + noise
    plain, moved = (
        ok.ols("y ~ x", {"x": each, "y": y}).audit()["linearity"] for each in (x, scale * x + shift)
    )
    assert moved.status == "matters"
    assert moved.measures["loo_gain"] == pytest.approx(plain.measures["loo_gain"])
    assert moved.remedies[0].outcome["error_after"] == pytest.approx(noise.std(), rel=0.03)


def test_a_poisson_fit_is_checked_for_the_same_curve():
    x, _ = spending(2)
    y = np.random.default_rng(1).poisson((1 + x) ** 0.3)
    finding = ok.poisson("y ~ x", {"x": x, "y": y}).audit()["linearity"]
    assert (finding.status, finding.remedies[0].code) == ("matters", 'fit.refit("y ~ log1p(x)")')


def test_a_straight_line_in_such_a_regressor_is_left_alone():
    for seed in range(10):
        x, noise = spending(2, 300, seed)
        found = ok.ols("y ~ x", {"x": x, "y": x / 100 + noise}).audit()
        assert found["linearity"].status != "matters"


@pytest.mark.parametrize(
    ("after", "se", "status", "words"),
    [
        (0.9, 0.01, "matters", "lacks a curve"),
        (0.9, 0.1, "inconclusive", "by 10%, which could be luck"),
        (0.99, 0.001, "minor", "by only 1.0%"),
    ],
)
def test_a_curve_that_seemed_small_is_judged_by_its_tried_remedy(after, se, status, words):
    x, noise = spending(1, 300)
    verdicts = audit(ok.ols("y ~ x", {"x": x, "y": np.log1p(x) + noise})._result)
    found = verdicts.by_key["linearity"]
    change = found.remedies[0]
    outcome = replace(change.outcome, error_before=1.0, error_after=after, error_se=se)
    small = replace(
        found, status="minor", case="small", remedies=[replace(change, outcome=outcome)]
    )
    revised = after_trial(small)
    assert revised.status == status and words in message(revised, verdicts)


def test_an_average_slope_that_rests_on_a_pile_is_not_called_an_effect():
    x, noise = spending(1)
    piled, spread = (
        ok.ols("y ~ x", {"x": x[rows], "y": (np.log1p(x) + noise)[rows]}).audit()["linearity"]
        for rows in (x >= 0, x > 0)
    )
    text = piled.remedies[0].description
    assert "average effect" not in text and f"for {np.mean(x == 0):.0%} of the rows" in text
    assert "average effect of `x`" in spread.remedies[0].description


@pytest.mark.parametrize("spread", [2, 3])
def test_a_far_row_that_a_logit_gets_wrong_does_not_hide_its_curve(spread):
    rng = np.random.default_rng(0)
    x, chance = rng.lognormal(0, spread, 2000), rng.random(2000)
    curved, straight = (
        ok.logit("y ~ x", {"x": x, "y": chance < 1 / (1 + np.exp(-eta))}).audit()
        for eta in (0.7 * np.log(x), x / 2 - 1)
    )
    assert curved["linearity"].status == "matters" and curved.mend().formula == "y ~ log(x)"
    assert straight["linearity"].status == "ok"
