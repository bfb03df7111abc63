import numpy as np
import pandas as pd
import pytest

import olskit as ok
from tests.oracles.stored import close, table

PANEL = pd.DataFrame(table("panel.csv").to_dict(as_series=False))
SERIES = PANEL[PANEL.firm == 2].sort_values("t").reset_index(drop=True)


def earlier(data, name, steps):
    wanted = pd.MultiIndex.from_arrays([data.firm, data.t - steps])
    return data.set_index(["firm", "t"])[name].reindex(wanted).to_numpy()


def test_lags_respect_units_and_gaps_and_precede_dropping():
    data = PANEL.assign(y=PANEL.y.mask(PANEL.t % 7 == 0), w=PANEL.w.mask(PANEL.t == 9, 0))
    built = data.assign(a=earlier(data, "x", 2), b=data.z - earlier(data, "z", 1))
    fit = ok.ols("y ~ lag(x, 2) + diff(z)", data, time="t", unit="firm", weights="w")
    expected = ok.ols("y ~ a + b", built, weights="w")
    close(fit.coef, expected.coef)
    close(fit.residuals, expected.residuals)
    close(fit.predict(data), expected.predict(built))
    close(fit.score(data), expected.score(built))


def test_lags_nest_and_apply_to_the_response():
    built = PANEL.assign(
        change=PANEL.y - earlier(PANEL, "y", 1),
        a=np.log(earlier(PANEL, "w", 1) / earlier(PANEL, "w", 2)),
    )
    fit = ok.ols("diff(y) ~ scale(lag(diff(log(w))))", PANEL, time="t", unit="firm")
    close(fit.coef, ok.ols("change ~ scale(a)", built).coef)


def test_lagged_response_predicts_one_step_ahead():
    fit = ok.ols("y ~ lag(y)", SERIES, time="t")
    found = fit.predict({"t": [30, 31, 32], "y": [2.0, np.nan, np.nan]})
    close(found, [np.nan, fit.coef[0] + 2 * fit.coef[1], np.nan])


def dated(frequency):
    return lambda t: pd.date_range("2001-01-01", periods=40, freq=frequency)[t]


CLOCKS = {name: dated(name) for name in ("YS", "QE", "ME", "MS", "W")} | {
    "quarters as text": lambda t: [f"{2000 + i // 4}Q{i % 4 + 1}" for i in t],
    "fractional years": lambda t: np.round(2000 + t / 12, 3),
}


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_regular_dates_keep_their_gaps_in_fits_and_forecasts(clock):
    new = pd.DataFrame({"t": [31, 34], "x": [0.0, 1.0]})
    fit = ok.gls("y ~ x", SERIES.assign(t=clock(SERIES.t.to_numpy())), ar=1, time="t")
    expected = ok.gls("y ~ x", SERIES, ar=1, time="t")
    close(fit.se, expected.se)
    close(fit.predict(new.assign(t=clock(new.t.to_numpy()))), expected.predict(new))


def test_other_dates_are_consecutive_in_fits_and_predictions():
    days = pd.bdate_range("2024-01-01", periods=len(SERIES) + 2)
    data, new = SERIES.assign(t=days[:-2]), pd.DataFrame({"t": days[-2:], "x": [0.0, 1.0]})
    fit, expected = (ok.gls("y ~ x", data, ar=2, time=time) for time in ("t", ok.ROW_ORDER))
    close(fit.predict(new), expected.predict(new))
    fit, expected = (ok.ols("y ~ lag(x)", data, time=time) for time in ("t", ok.ROW_ORDER))
    for years in (-1, 0, 1):
        close(fit.predict(data.assign(t=data.t + pd.DateOffset(years=years))), expected.predict())


@pytest.mark.parametrize(("time", "words"), [("2024-01", "held numbers"), (30.5, "between")])
def test_new_times_must_be_on_the_fits_calendar(time, words):
    with pytest.raises(ok.OlskitError, match=words):
        ok.gls("y ~ x", SERIES, ar=1, time="t").predict({"x": 0, "t": time})


def test_time_as_a_regressor_is_in_days():
    data = SERIES.assign(day=pd.to_datetime(SERIES.t, unit="D"))
    fit = ok.ols("y ~ day", data)
    close(fit.coef, ok.ols("y ~ t", data).coef)
    assert "days since 1970" in fit.notes[0]
