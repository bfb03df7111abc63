import numpy as np
import pytest

import olskit as ok

T = np.arange(60)
DATA = {"y": np.sin(T / 5) + T / 50, "x": np.cos(T / 7), "t": T, "g": T // 10, "one": ["a"] * 60}


@pytest.mark.parametrize("vcov", ["HAC", "DK"])
def test_cosine_sums_take_times_that_are_seldom_consecutive(vcov):
    uneven, even = (ok.ols("y ~ x", DATA, time=time, vcov=vcov) for time in (T**2, T))
    np.testing.assert_allclose(uneven.se, even.se, rtol=0.2)


@pytest.mark.parametrize("vcov", ["HAC", "DK"])
@pytest.mark.parametrize("step", [5, 86_400])
def test_lags_count_in_the_step_of_the_times(vcov, step):
    wide, plain = (ok.ols("y ~ x", DATA, time=s * T, vcov=vcov, lags=3) for s in (step, 1))
    np.testing.assert_allclose(wide.se, plain.se, rtol=1e-10)


def test_cr2_allows_every_regressor_to_be_absorbed():
    assert np.isnan(ok.ols("y ~ I(2*g) | g", DATA, vcov="CR2").se[0])


def test_type_3_anova_allows_a_factor_of_one_level():
    table = ok.ols("y ~ 0 + one + x", DATA).anova(3)
    assert table["p"][1] == pytest.approx(ok.ols("y ~ x", DATA).p["x"], rel=1e-9, abs=0)


def test_daily_dates_that_skip_far_are_not_taken_for_consecutive_periods():
    days = np.busday_offset("2024-01-01", T)
    data = DATA | {"day": days}
    lagged = ok.ols("y ~ lag(x)", data, time="day")
    carried = ok.gls("x ~ 1", {"x": np.cos(T), "day": days}, ar=1, time="day")
    assert np.isfinite(lagged.predict(data)[1:]).all()
    assert np.isfinite(carried.predict({"day": days[::20]})).all()
    with pytest.raises(ok.OlskitError, match="skip"):
        lagged.predict({"x": [1, 2, 3], "day": days[::20]})
    with pytest.raises(ok.OlskitError, match="skip"):
        carried.predict({"day": days[-1:] + np.timedelta64(400, "D")})


@pytest.mark.parametrize("vcov", ["CR1", "CR2"])
def test_audit_says_that_no_clustered_error_mends_one_treated_cluster(vcov):
    cluster = np.arange(400) // 20
    data = {"y": np.random.default_rng(0).normal(size=400), "d": cluster == 0, "c": cluster}
    finding = ok.ols("y ~ d", data, cluster="c", vcov=vcov).audit()["independence"]
    assert (finding.status, list(finding.remedies)) == ("matters", [])
    assert "rests on one group" in finding.message
