"""Models with dates. Commit 438a94d ran this file to write `dated_models/`; never run it again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import olskit as ok

FOLDER = Path(__file__).with_name("dated_models")
T = np.r_[0:20, 22:40, 41:50]
FITTED = 40


def rows(times):
    return pd.DataFrame(
        {"t": times, "x": np.sin(T * T), "y": np.cos(T / 3) + T / 20 + np.sin(T**3)}
    )


DAYS = pd.date_range("2024-03-10", periods=50)[T]
SYDNEY = pd.date_range("2001-01-01", periods=50, freq="MS", tz="Australia/Sydney")[T]
HOURS = pd.date_range("2024-07-01", periods=50, freq="h", tz="Asia/Tokyo")[T]
AR = {"ar": 1, "time": "t"}
CASES = {
    "seconds": (ok.ols, "y ~ t + t:x", DAYS, {"vcov": "classical"}),
    "spline": (ok.ols, "y ~ bs(t, df=4) + diff(t)", DAYS, {"time": "t"}),
    "compared_in_utc": (ok.ols, 'y ~ scale(t) + I(t >= "2024-07-02")', HOURS, {}),
    "consecutive_days": (ok.gls, "y ~ lag(x)", DAYS, AR),
    "months_in_utc": (ok.gls, "y ~ x", SYDNEY, AR),
    "code_as_number": (ok.gls, "y ~ lag(x)", 200001 + T // 12 * 100 + T % 12, AR),
    "even_numbers": (ok.ols, "y ~ lag(x, 5)", 5 * T, {"time": "t"}),
    "duration": (ok.gls, "y ~ t", pd.to_timedelta(T, "us"), AR),
    "years_as_text": (ok.gls, "y ~ x", (1970 + T).astype(str), AR),
    "text_as_factor": (ok.ols, "y ~ t", DAYS[T % 3].strftime("%Y-%m-%d"), {}),
}


def answers(fit, name):
    found = {"coef": fit.coef, "se": fit.se, "predictions": fit.predict(rows(CASES[name][2])[30:])}
    if name == "seconds":
        found["updated"] = fit.update(rows(DAYS)[FITTED:]).predict(rows(DAYS))
    return {key: np.asarray(values).tolist() for key, values in found.items()}


if __name__ == "__main__":
    expected = {}
    for name, (estimator, formula, times, options) in CASES.items():
        fit = estimator(formula, rows(times)[:FITTED], **options)
        fit.save(FOLDER / f"{name}.v1.json")
        expected[name] = answers(fit, name)
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")
