"""Any way of writing the same periods gives the fit that whole numbers give."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import olskit as ok
from olskit.data.opening import open_table
from tests.oracles.stored import close

RNG = np.random.default_rng(0)
T = np.r_[0:20, 23:41, 42:60, 150:170]  # three gaps, the last longer than all the rows
DATA = pd.DataFrame({"t": T, "x": RNG.normal(size=len(T)), "y": RNG.normal(size=len(T))})
LONDON = "Europe/London"


def dates(freq, start="2001-01-01", tz=None):
    return lambda t: pd.date_range(start, periods=200, freq=freq, tz=tz)[t]


def periods(freq):
    return lambda t: pd.period_range("2001-01-01", periods=200, freq=freq)[t]


def near_year_end(t):
    """The Saturday nearest to 31 December."""
    return np.busday_offset((t + 10).astype("M8[Y]").astype("M8[D]") - 4, 0, "forward", "Sat")


CLOCKS = {
    "seconds": (dates("s"), "1 second"),
    "quarter hours": (dates("15min"), "15 minutes"),
    "hours over a spring change": (dates("h", "2024-03-30 12:00", LONDON), "1 hour"),
    "hours over an autumn change": (dates("h", "2024-10-26 12:00", LONDON), "1 hour"),
    "two hours of the clock": (
        lambda t: dates("2h", "2024-03-30")(t).tz_localize(LONDON),
        "2 hours",
    ),
    "hours, roughly": (lambda t: dates("h")(t) + pd.to_timedelta(t % 3, "s"), "1 hour"),
    "36 hours": (dates("36h"), "36 hours"),
    "days": (dates("D"), "1 day"),
    "days in a zone": (dates("D", "2024-03-20", LONDON), "1 day"),
    "local days in UTC": (lambda t: dates("D", "2024-03-20", LONDON)(t).tz_convert(None), "1 day"),
    "days at any hour": (lambda t: dates("D")(t) + pd.to_timedelta(t * 37 % 600, "min"), "1 day"),
    "three days": (dates("3D"), "3 days"),
    "four weeks": (dates("28D"), "4 weeks"),
    "weeks with holidays": (
        lambda t: dates("W-FRI")(t) - pd.to_timedelta(1 * (t % 9 == 4), "D"),
        "1 week",
    ),
    "the 1st and 15th": (dates("SMS"), "1 half-month"),
    "pay days, before any weekend": (
        lambda t: np.busday_offset(dates("SME")(t).to_numpy("M8[D]"), 0, "backward"),
        "1 half-month",
    ),
    "the 1st, 11th and 21st": (
        lambda t: (t // 3).astype("M8[M]").astype("M8[D]") + t % 3 * 10,
        "1 ten-day period",
    ),
    "months in London": (dates("MS", tz=LONDON), "1 month"),
    "months in Sydney": (dates("MS", tz="Australia/Sydney"), "1 month"),
    "London's months in UTC": (lambda t: dates("MS", tz=LONDON)(t).tz_convert("UTC"), "1 month"),
    "last working days": (dates("BME"), "1 month"),
    "first Fridays": (dates("WOM-1FRI"), "1 month"),
    "years of 52 or 53 weeks": (near_year_end, "1 year"),
    "months on any day": (lambda t: dates("MS")(t) + pd.to_timedelta(t * 7 % 15, "D"), "1 month"),
    "five years": (lambda t: (5 * t).astype("M8[Y]"), "5 years"),
    "durations": (lambda t: pd.to_timedelta(t, "D"), "1 day"),
    "Unix seconds": (lambda t: 1_600_000_000 + 86_400 * t, "86,400"),
    "tenths": (lambda t: 0.1 * t, "0.1"),
    "fractional years": (lambda t: np.round(1959 + t / 12, 3), "0.08333"),
    "YYYYMM": (lambda t: 200001 + t // 12 * 100 + t % 12, "1 month, coded YYYYMM"),
    "YYYYQ": (lambda t: 19701.0 + t // 4 * 10 + t % 4, "1 quarter, coded YYYYQ"),
    "YYYY.Q": (lambda t: 1970.1 + t // 4 + t % 4 / 10, "1 quarter, coded YYYY.Q"),
    "YYYYMMDD": (lambda t: dates("D")(t).strftime("%Y%m%d").astype(int), "1 day, coded YYYYMMDD"),
    "YYYYMM as text": (lambda t: dates("MS")(t).strftime("%Y%m"), "1 month, coded YYYYMM"),
    "fiscal quarters": (periods("Q-NOV"), "1 quarter"),
    "weekly periods": (periods("W"), "1 week"),
    "periods as objects": (lambda t: periods("W")(t).astype(object), "1 week"),
    "weeks as text": (lambda t: periods("W")(t).astype(str), "1 week"),
    "ISO text": (lambda t: dates("D")(t).strftime("%Y-%m-%d"), "1 day"),
    "text with offsets": (lambda t: [d.isoformat() for d in dates("MS", tz=LONDON)(t)], "1 month"),
    "Stata's months as text": (lambda t: [f"{2000 + i // 12}m{i % 12 + 1}" for i in t], "1 month"),
}


@pytest.mark.parametrize(("clock", "period"), CLOCKS.values(), ids=CLOCKS)
def test_clock_gives_the_lags_errors_and_forecasts_of_its_periods(clock, period, tmp_path):
    data, new = DATA.assign(t=clock(T)), pd.DataFrame({"t": [170, 172], "x": [0.0, 1.0]})
    fit = ok.ols("y ~ lag(x, 2)", data, time="t", lags=3)
    built = DATA.assign(a=DATA.set_index("t").x.reindex(T - 2).to_numpy())
    close(fit.se, ok.ols("y ~ a", built, time="t", lags=3).se)
    assert f"t, period {period}, 3 gaps" in str(fit)
    ok.gls("y ~ x", data, ar=1, time="t").save(tmp_path / "model.json")
    found = ok.load(tmp_path / "model.json").predict(new.assign(t=clock(new.t.to_numpy())))
    close(found, ok.gls("y ~ x", DATA, ar=1, time="t").predict(new))


def written(data, path):
    data.to_csv(path, index=False) if path.suffix == ".csv" else data.to_parquet(path)
    return path


def streamed(path):
    table = open_table(path)
    table.chunk_rows = 7
    return table


SOURCES = {
    "pandas": lambda data, _: data,
    "objects": lambda data, _: data.astype({"t": object}),
    "polars": lambda data, _: pl.from_pandas(data),
    "lazy": lambda data, _: pl.from_pandas(data).lazy(),
    "arrow": lambda data, _: pa.Table.from_pandas(data),
    "csv": lambda data, folder: written(data, folder / "a.csv"),
    "streamed csv": lambda data, folder: streamed(written(data, folder / "a.csv")),
    "parquet": lambda data, folder: written(data, folder / "a.parquet"),
    "streamed parquet": lambda data, f: streamed(written(data, f / "a.parquet")),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_zone_survives_the_source(source, tmp_path):
    data = DATA.assign(t=dates("MS", tz="Australia/Sydney")(T).where(T != 5))
    fit = ok.ols('y ~ lag(x) + I(t >= "2002-01-01")', source(data, tmp_path), time="t")
    close(fit.coef, ok.ols("y ~ lag(x) + I(t >= 12)", DATA[T != 5], time="t").coef)
    assert "period 1 month, 4 gaps" in str(fit)


@pytest.mark.parametrize("freq", ["Y", "Y-JUN", "Q", "Q-FEB", "M", "W", "W-WED", "D", "h", "2min"])
@pytest.mark.parametrize("source", ["pandas", "arrow", "parquet"])
def test_a_period_is_the_day_on_which_it_starts(freq, source, tmp_path):
    data = DATA.assign(t=periods(freq)(T))
    days = (data.t.dt.start_time - pd.Timestamp(0)) / pd.Timedelta(days=1)
    close(np.asarray(ok.ols("y ~ t", SOURCES[source](data, tmp_path)).design_matrix())[:, 1], days)


@pytest.mark.parametrize(
    "clocks",
    [
        [dates("YE-DEC"), dates("YE-MAR"), dates("YE-JUN")],
        [dates("QE-JAN"), dates("QE-FEB"), dates("QE-MAR")],
        [near_year_end, dates("BYE-MAR"), dates("BYE-JUN")],
        [dates("W-MON"), dates("W-TUE"), dates("W-FRI")],
        [lambda t, d=d: dates("MS")(t) + pd.Timedelta(days=d) for d in (0, 1, 19)],
    ],
)
def test_units_may_keep_one_period_from_different_starts(clocks):
    plain = pd.concat([DATA.assign(g=g, y=np.roll(DATA.y, g)) for g in range(3)], ignore_index=True)
    data = plain.assign(t=np.concatenate([clock(T) for clock in clocks]))
    fit, expected = (ok.ols("y ~ lag(x)", d, time="t", unit="g", lags=2) for d in (data, plain))
    close(fit.se, expected.se)
    close(fit.predict(data), expected.predict(plain))
    assert "9 gaps" in str(fit)


@pytest.mark.parametrize("vcov", ["HAC", "DK"])
def test_errors_over_time_state_the_period(vcov):
    fit = ok.ols("y ~ x", DATA.assign(t=dates("QS")(T)), time="t")
    assert "t, period 1 quarter, 3 gaps" in " ".join(str(fit.with_vcov(vcov, lags=2)).split())


def test_long_runs_of_whole_numbers_keep_their_gaps():
    t = np.r_[0:1000, 1002:2000]
    data = {"t": t, "x": np.sin(t), "y": np.cos(t * t)}
    assert "period 1, 1 gap" in " ".join(
        str(ok.ols("y ~ x", data, time="t", vcov="DK", lags=2)).split()
    )
    assert ok.ols("y ~ lag(x)", data, time="t").nobs == len(t) - 2


def test_weekdays_alone_are_trading_days():
    fit = ok.ols("y ~ lag(x)", DATA.assign(t=dates("B")(T)), time="t")
    assert fit.nobs == len(T) - 1
    assert "period 1 trading day, no gaps, though one step is 129 days" in " ".join(
        str(fit).split()
    )


@pytest.mark.parametrize(("days", "in_year"), [(7, 52), (16, 23)])
def test_steps_that_start_again_each_new_year_are_consecutive(days, in_year):
    years, steps = np.divmod(np.arange(len(T)), in_year)
    data = DATA.assign(t=years.astype("M8[Y]").astype("M8[D]") + days * steps)
    close(ok.ols("y ~ lag(x)", data, time="t").coef, np.polyfit(DATA.x[:-1], DATA.y[1:], 1)[::-1])


@pytest.mark.parametrize("t", [1000 + 5 * T, (5 * T).astype("M8[Y]").astype("M8[s]")])
def test_a_lag_that_may_count_years_or_periods_is_refused(t):
    data = DATA.assign(t=t)
    for formula in ("y ~ lag(x, 5)", "diff(y, 5) ~ lag(x, 10)"):
        with pytest.raises(ok.OlskitError, match=r"may reach back 5( years)? or 25.*write 1 for"):
            ok.ols(formula, data, time="t")
    both = "y ~ lag(x) + lag(x, 5)"
    close(ok.ols(both, data, time="t").coef, ok.ols(both, DATA, time="t").coef)


@pytest.mark.parametrize("written", ["%b %Y", "%m/%d/%Y", "wave {}"])
def test_categories_that_are_only_in_alphabetical_order_are_refused(written):
    text = [day.strftime(written).format(at) for at, day in enumerate(dates("MS")(T))]
    with pytest.raises(ok.OlskitError, match="order is not known"):
        ok.ols("y ~ lag(x)", DATA.assign(t=pd.Categorical(text)), time="t")
    expected = np.polyfit(DATA.x[:-1], DATA.y[1:], 1)[::-1]
    for t in (pd.Categorical(text, text), pd.Categorical([f"wave {at:03}" for at in T])):
        close(ok.ols("y ~ lag(x)", DATA.assign(t=t), time="t").coef, expected)


def test_dates_with_no_step_are_consecutive():
    late = pd.to_timedelta(np.random.default_rng(1).integers(2, 22, len(T)).cumsum(), "D")
    fit = ok.ols("y ~ lag(x)", DATA.assign(t=dates("5D")(np.arange(len(T))) + late), time="t")
    assert fit.nobs == len(T) - 1
    assert "each distinct time" in str(fit)


def test_days_in_each_january_are_not_years():
    days = [f"{2000 + year}-01-{day:02}" for year in range(3) for day in range(1, 13)]
    data = DATA[:72].assign(t=days * 2, g=np.arange(72) // 36)
    assert "period 1 day, 4 gaps" in str(ok.ols("y ~ lag(x)", data, time="t", unit="g"))


N = np.arange(len(T))
UNCLEAR = {
    "halves or quarters": (20001 + N // 2 * 10 + N % 2, "parts stop at 2"),
    "quarters or months": (200001 + N // 4 * 100 + N % 4, "parts stop at 4"),
    "weeks of the year": (200001 + N // 52 * 100 + N % 52, "a week of it"),
    "one stray half hour": (dates("h")(N) + pd.to_timedelta(30 * (N == 9), "min"), "1 hour apart"),
    "one stray minute": (dates("h")(N) + pd.to_timedelta(17 * (N == 9), "min"), "1 hour apart"),
    "a year end that moves": (np.array(12 * N - 9 * (N > 9), "M8[M]"), "1 year apart"),
}


@pytest.mark.parametrize(("t", "words"), UNCLEAR.values(), ids=UNCLEAR)
def test_unclear_period_is_refused(t, words):
    with pytest.raises(ok.OlskitError, match=words):
        ok.ols("y ~ lag(x)", DATA.assign(t=t), time="t")


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ lag(x)", {}), ("y ~ x", {"lags": 4}), ("y ~ x", {"lags": 4, "vcov": "DK"})],
)
def test_lags_that_reach_no_row_are_refused(formula, options):
    with pytest.raises(ok.OlskitError, match="reach no other row"):
        ok.ols(formula, DATA.assign(t=1000 * N + N * N), time="t", **options)


def column(formula, data):
    return np.asarray(ok.ols(formula, data).design_matrix())[:, 1]


def test_comparison_with_an_offset_is_of_instants():
    data = DATA.assign(t=dates("h", tz="Asia/Kolkata")(T))
    close(column('y ~ I(t >= "2001-01-01T04:30Z")', data), T >= 10)


def test_far_dates_are_not_clamped():
    far = [
        datetime.datetime(y, 12, 31, 23, tzinfo=ZoneInfo("America/Lima")) for y in (1, 1970, 9999)
    ]
    close(column('y ~ I(t >= "9999-12-31")', {"t": far, "y": [1, 2, 4]}), [0, 0, 1])
    text = {"t": ["0001-01-01", "1970-01-01", "9999-12-31"], "y": [1, 2, 4]}
    close(column("y ~ t", text), [-719_162, 0, 2_932_896])
    fine = DATA.assign(t=dates("D")(T).as_unit("ns"))
    close(column('y ~ I(x * (t < "9999-12-31"))', fine), DATA.x)


def test_a_duration_beside_a_date_is_in_days():
    data = DATA.assign(t=dates("D", "1970-01-01")(T), wait=pd.to_timedelta(T % 3, "D"))
    close(column("y ~ I(t + wait)", data), T + T % 3)
    close(column("y ~ wait", data), 86_400 * (T % 3))
    with pytest.raises(ok.OlskitError, match="days since 1970"):
        ok.ols("y ~ I(t > 19700201)", data)


def test_one_bad_cell_does_not_turn_dates_into_a_factor():
    text = dates("D")(T % 5).strftime("%Y-%m-%d")
    assert ok.ols("y ~ t", DATA.assign(t=text.where(T != 3, ""))).nobs == len(T) - 1
    assert len(ok.ols("y ~ C(t)", DATA.assign(t=text)).names) == 5
    with pytest.raises(ok.OlskitError, match="dates except for '2001-02-30'"):
        ok.ols("y ~ t", DATA.assign(t=text.where(T != 3, "2001-02-30")))


KINDS = {"numbers": T, "dates": dates("D")(T), "durations": pd.to_timedelta(T, "D")}


@pytest.mark.parametrize(("held", "holds"), [(a, b) for a in KINDS for b in KINDS if a != b])
@pytest.mark.parametrize("call", ["predict", "score", "update"])
def test_new_rows_must_hold_the_fits_kind(held, holds, call):
    fit = ok.ols("y ~ scale(t)", DATA.assign(t=KINDS[held]))
    with pytest.raises(ok.OlskitError, match=f"held {held} in the fit, but holds {holds}"):
        getattr(fit, call)(DATA.assign(t=KINDS[holds]))
    assert np.isnan(fit.predict({"t": [None]})).all()


def test_new_dates_are_read_in_the_fits_zone():
    t = dates("h", "2024-07-01", LONDON)(T)
    fit = ok.ols('y ~ t + I(t >= "2024-07-02")', DATA.assign(t=t))
    naive = t.tz_localize(None)
    for new in (t.tz_convert("Asia/Tokyo"), naive, naive.strftime("%Y-%m-%d %H:%M")):
        close(fit.predict({"t": new}), fit.predict())


@pytest.mark.parametrize("offsets", [False, True])
def test_zone_survives_an_update(offsets):
    t = dates("D", tz="Asia/Tokyo")(T)
    data = DATA.assign(t=[day.isoformat() for day in t] if offsets else t)
    fit = ok.ols('y ~ I(t >= "2001-01-11")', data[:30], vcov="HC1").update(data[30:])
    expected = ok.ols("y ~ I(t >= 10)", DATA, vcov="HC1")
    close(fit.coef, expected.coef)
    close(fit.se, expected.se)


def test_a_fit_to_a_matrix_refuses_dates():
    with pytest.raises(ok.OlskitError, match="held numbers"):
        ok.ols(T, DATA.y.to_numpy()).predict(pd.DataFrame({"x1": KINDS["dates"]}))


def assert_months_in_sydney(frame, collect):
    fit = ok.ols('y ~ x + I(t >= "2002-01-01")', frame, time="t", vcov="DK", lags=2)
    expected = ok.ols("y ~ x + I(t >= 12)", DATA, time="t", vcov="DK", lags=2)
    close(fit.se, expected.se)
    close(collect(fit.predict(frame)), expected.predict(DATA))


SYDNEY = DATA.assign(t=dates("MS", tz="Australia/Sydney")(T))


def test_zone_survives_dask():
    frame = pytest.importorskip("dask.dataframe").from_pandas(SYDNEY, npartitions=3)
    assert_months_in_sydney(frame, lambda lazy: lazy.compute()["fit"])


def test_spark_dates_are_in_the_sessions_zone(spark):
    setting = "spark.sql.session.timeZone"
    before = spark.conf.get(setting)
    spark.conf.set(setting, "Australia/Sydney")
    try:
        frame = spark.createDataFrame(SYDNEY).coalesce(2)
        assert_months_in_sydney(frame, lambda lazy: lazy.toArrow()["fit"].to_numpy())
    finally:
        spark.conf.set(setting, before)
