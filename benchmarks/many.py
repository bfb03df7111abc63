"""Groups, windows and responses: many fits from one call. The answers must agree."""

import numpy as np
import polars as pl
import polars_ds as pds
from sklearn.linear_model import LinearRegression

import olskit as ok
import olskit.sklearn
from benchmarks.race import Race

XS = [f"x{j}" for j in range(5)]
FORMULA = "y ~ " + " + ".join(XS)
ROWS, GROUPS, WINDOW = 1_000_000, 10_000, 250
AGREE = 1e-9


def table():
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=(len(XS), ROWS)), np.arange(ROWS)
    y = 1 + x.sum(axis=0) + rng.normal(size=ROWS)
    return pl.DataFrame(dict(zip(XS, x, strict=True), y=y, t=rows, g=rows // (ROWS // GROUPS)))


def groups(data, vcov):
    """Whole reports, with p-values and intervals. The peer's errors are always classical."""
    width = 2 if vcov == "classical" else 1  # the coefficients, and their errors if comparable

    def ours():
        report = ok.ols(FORMULA, data, by="g", vcov=vcov).tidy()
        return np.roll(
            report[:, 2 : 2 + width].to_numpy().reshape(GROUPS, -1, width), -1, 1
        ).ravel()

    def peer():
        each = pds.lin_reg_report(*XS, target="y", add_bias=True).alias("report")
        report = data.group_by("g", maintain_order=True).agg(each)["report"].explode()
        return report.struct.unnest()[:, 1 : 1 + width].to_numpy().ravel()

    return ours, {"polars-ds": peer}


def windows(data):
    """olskit also gives standard errors and R². Every thousandth window is compared."""
    rows = np.arange(WINDOW - 1, ROWS, 1000)

    def ours():
        found = ok.rolling(FORMULA, data, window=WINDOW, time="t")
        return found[rows].select(f"coef[{name}]" for name in [*XS, "Intercept"]).to_numpy().ravel()

    def peer():
        each = pds.rolling_lin_reg(*XS, target="y", window_size=WINDOW, add_bias=True)
        return np.ravel(data.select(each).to_series().struct.field("coeffs")[rows].to_list())

    return ours, {"polars-ds": peer}


def responses(wrapped):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50_000, 10))
    y = x @ rng.normal(size=(10, 500)) + rng.normal(size=(50_000, 500))

    def fitted(estimator):
        model = estimator().fit(x, y)
        return np.column_stack([model.intercept_, model.coef_]).ravel()

    def ours():
        if wrapped:
            return fitted(olskit.sklearn.LinearRegression)
        return ok.ols(x, y, vcov="classical").tidy()["coef"].to_numpy()

    return ours, {"scikit-learn": lambda: fitted(LinearRegression)}


def races(wanted):
    data, many = table(), "500 of 50,000 × 10"
    jobs = {
        ("Groups, classical", "polars", "10,000 of 100 × 5"): (4, groups, data, "classical"),
        ("Groups, default", "polars", "10,000 of 100 × 5"): (2, groups, data, None),
        ("Windows of 250", "polars", "1,000,000 × 5"): (2, windows, data),
        ("Responses, classical", "arrays", many): (5, responses, False),
        ("Responses", "scikit-learn", many): (5, responses, True),
    }
    for labels, (target, job, *arguments) in jobs.items():
        if wanted(*labels):
            yield Race(labels, *job(*arguments), target, AGREE)
