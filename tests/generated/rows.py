"""A small panel, and what is planted in it.

Rows are a dict of arrays in which NaN or None is missing. `period` holds the true count of periods,
which only the reference sees: olskit gets `t`, the same periods written as one of `TIMES`.
"""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

NUMBERS = ("y", "x", "v", "d", "z1", "z2", "w", "f")


def draw_rows(rng):
    """Sorted by firm and period. Some periods are absent from one firm, and some from all."""
    firms, periods = rng.integers(7, 12), rng.integers(13, 18)
    firm, period = np.divmod(np.arange(firms * periods), periods)
    there = (rng.random(len(firm)) > 0.06) & (period != rng.integers(3, 10))
    firm, period, n = firm[there], period[there], there.sum()
    x, z1, z2, u, shock = rng.normal(size=(5, n))
    x += rng.normal(size=firms)[firm] + rng.choice([0, 5])
    for at in range(1, n):
        shock[at] += 0.4 * shock[at - 1]
    g, v, d = rng.choice(list("bcd"), n), rng.uniform(1, 9, n), z1 + z2 / 2 + u
    noise = (shock + u / 2) * v / 4 + rng.normal(size=firms)[firm] / 2
    y = 1 + x + x**2 / 10 + np.log(v) + d / 2 + (g == "c") + noise
    y[rng.integers(n)] += rng.choice([0, 25])  # something for the audit to find
    return {
        "y": y,
        "x": x,
        "v": v,
        "d": d,
        "z1": z1,
        "z2": z2,
        "w": rng.uniform(0.3, 3, n),
        "f": rng.integers(1, 4, n).astype(float),
        "g": g.astype(object),
        "firm": np.array([f"firm {at:02}" for at in firm], object),
        "shop": rng.integers(1, 10, n).astype(float),
        "period": period.astype(float),
        "day": np.floor(1000 * v),  # since 1970: olskit gets a date
    }


def present(column):
    if column.dtype == object:
        return np.array([cell is not None for cell in column])
    return ~np.isnan(column)


def take(rows, which):
    return {name: column[which] for name, column in rows.items()}


def _some(rows, rng, count):
    return rng.choice(len(rows["y"]), count, replace=False)


def _set(value, *names):
    def plant(rows, rng):
        for name in names:
            rows[name][_some(rows, rng, rng.integers(1, 4))] = value

    return plant


def _missing_labels(rows, rng):
    _set(None, "g", "firm")(rows, rng)
    _set(np.nan, "shop")(rows, rng)


def _rare_level(count, **cells):
    """A level of `count` rows that sorts first, and so is the reference, or in between, or last."""

    def plant(rows, rng):
        where = _some(rows, rng, count)
        rows["g"][where] = str(rng.choice(["a", "cc", "e"]))
        for name, value in cells.items():
            rows[name][where] = value

    return plant


def _lone_firm(rows, rng):
    rows["firm"][-1] = "firm 99"


MISSING = {
    "numbers": _set(np.nan, "y", "x", "v", "z1", "w"),
    "labels": _missing_labels,
    "times": _set(np.nan, "period"),
    "zero weights": _set(0, "w", "f"),
}
RARE = {
    "none": lambda rows, rng: None,
    "level of one row": _rare_level(1),
    "level of three rows": _rare_level(3),
    "level only where x is missing": _rare_level(2, x=np.nan),
    "level only where y is missing": _rare_level(2, y=np.nan),
    "firm of one row": _lone_firm,
}


def _month(p, zone=None):
    return datetime(2019 + p // 12, p % 12 + 1, 1, tzinfo=zone)


LONDON = ZoneInfo("Europe/London")
#: How period p = 0, 1, 2, … is written. Those in London cross a change of the clocks.
TIMES = {
    "years": lambda p: 1990 + p,
    "fractions of years": lambda p: 1990 + p / 4,
    "quarters as text": lambda p: f"{1990 + p // 4}Q{p % 4 + 1}",
    "months as text": lambda p: f"{_month(p):%Y-%m}",
    "month starts": lambda p: _month(p).date(),
    "month ends": lambda p: _month(p + 1).date() - timedelta(1),
    "weeks": lambda p: date(2020, 12, 7) + timedelta(weeks=p),
    "days": lambda p: date(2020, 2, 20) + timedelta(p),
    "days as text": lambda p: str(date(2020, 2, 20) + timedelta(p)),
    "hours": lambda p: datetime(2020, 1, 1, 15) + timedelta(hours=p),
    "months in London": lambda p: _month(p, LONDON),
    "days in London": lambda p: datetime(2021, 3, 20, tzinfo=LONDON) + timedelta(p),
    "durations": lambda p: timedelta(minutes=15 * p),
    "Unix seconds": lambda p: 1_600_000_000 + 3600 * p,
    "YYYYMM": lambda p: int(f"{_month(p + 5):%Y%m}"),
    "YYYYQ": lambda p: (1990 + p // 4) * 10 + p % 4 + 1,
}


def frame_of(rows, time):
    """The rows as a user would hold them."""
    times = [None if np.isnan(p) else TIMES[time](int(p)) for p in rows["period"]]
    frame = pl.DataFrame({name: rows[name] for name in (*NUMBERS, "shop")}, nan_to_null=True)
    return frame.cast({"f": pl.Int64, "shop": pl.Int64}).with_columns(
        g=pl.Series(list(rows["g"]), dtype=pl.String),
        firm=pl.Series(list(rows["firm"]), dtype=pl.String),
        t=pl.Series(times),
        day=pl.Series(rows["day"].astype(int).astype("M8[D]")),
    )
