"""How often the default 95% interval holds the true slope, beside the usual alternatives.

Usage: python simulations/interval_coverage.py [part of a design's name ...]

Each design's result is kept in `interval_coverage/`. Those that are named, or have no result, are
run, and the manual's table is printed. To add a design, add an entry to `DESIGNS`.
"""

# ruff: noqa: E501 (a design on each line)
import json
import re
import sys
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

import olskit as ok

DRAWS = 2_000
BURN_IN = 100
RESULTS = Path(__file__).with_suffix("")
COLUMNS = ("Default", "`lm`", "HC1", "fixest's clusters", "Newey-West")


@dataclass(frozen=True)
class Design:
    name: str
    draw: Callable  # a generator → columns, in which the coefficient of `x` is `truth`
    options: dict = field(default_factory=dict)
    formula: str = "y ~ x"
    estimator: Callable = ok.ols
    truth: float = 0.0
    few: bool = False  # whether the slope rests on only two to four rows or clusters
    #: A fit and its data → a table whose first row has the interval, and the truth in these rows.
    read: Callable | None = None


def normal(rng, size):
    return rng.normal(size=size)


def lognormal(rng, size):
    return rng.lognormal(size=size)


def skewed(rng, size):
    return rng.exponential(size=size) - 1


def heavy_tailed(rng, size):
    return rng.standard_t(3, size)


def treated(count):
    return lambda rng, size: 1.0 * (np.arange(size) < count)


def rows(rng, count, x=normal, sd=np.ones_like, errors=normal, controls=0):
    x = x(rng, count)
    others = {f"z{j}": rng.normal(size=count) for j in range(controls)}
    return {"x": x, "y": errors(rng, count) * sd(x), "w": rng.lognormal(size=count)} | others


def clusters(rng, count, sizes=10, x=normal, errors=normal, within=1.0):
    """x and the errors each have a part that a cluster shares."""
    if sizes == "log-normal":
        sizes = np.ceil(10 * rng.lognormal(size=count)).astype(int)
    unit = np.repeat(np.arange(count), sizes)
    x = x(rng, count)[unit] + within * rng.normal(size=len(unit))
    y = errors(rng, count)[unit] + errors(rng, len(unit))
    return {"x": x, "y": y, "unit": unit, "w": rng.lognormal(size=len(unit))}


def instrumented(rng, draw):
    """What was x becomes a strong instrument, and x shares the errors."""
    data = draw(rng)
    return data | {"z": data["x"], "x": data["x"] + (data["y"] + normal(rng, len(data["y"]))) / 2}


def autoregressive(rng, shape, rho, lag=1):
    """Series of unit variance along the last axis."""
    shocks = rng.normal(size=(*shape[:-1], BURN_IN + shape[-1])) * np.sqrt(1 - rho**2)
    return lfilter([1], [1, *[0] * (lag - 1), -rho], shocks)[..., BURN_IN:]


def series(rng, periods, rho, trend=False, missing=0.0):
    (x, y), time = autoregressive(rng, (2, periods), rho), np.arange(periods)
    kept = rng.random(periods) >= missing
    return {"x": (1.0 * time if trend else x)[kept], "y": y[kept], "time": time[kept]}


def unlike_series(rng, periods, x, errors, lag=1, sd=np.ones_like):
    """`x` and `errors` are each one's autocorrelation at `lag`."""
    x, y = (autoregressive(rng, (periods,), rho, lag) for rho in (x, errors))
    return {"x": x, "y": y * sd(x), "time": np.arange(periods)}


def interrupted(rng, periods, last, rho):
    data = series(rng, periods, rho)
    return data | {"x": 1.0 * (data["time"] >= periods - last)}


def panel(rng, units, periods, rho=0.0, by_unit=0.0, by_period=None, missing=0.0):
    """AR(1) within units, plus a shock to each unit and AR(1) shocks that all units share."""
    values = autoregressive(rng, (2, units, periods), rho) + by_unit * normal(rng, (2, units, 1))
    if by_period is not None:
        values += autoregressive(rng, (2, 1, periods), by_period)
    unit, time = np.divmod(np.arange(units * periods), periods)
    kept = rng.random(len(unit)) >= missing
    data = {"x": values[0].ravel(), "y": values[1].ravel(), "unit": unit, "time": time}
    return {name: column[kept] for name, column in data.items()}


def policy(rng, count, units=30, noise=1.0, staggered=False, missing=0.0):
    """`count` units are treated, from halfway through ten periods or each from its own."""
    data = panel(rng, units, 10, rho=0.5, missing=missing)
    chosen, start = data["unit"] < count, 2 + data["unit"] % 7 if staggered else 5
    x = 1.0 * (chosen & (data["time"] >= start))
    return data | {"x": x, "y": data["y"] * np.where(chosen, noise, 1)}


def events(rng, draw):
    """Yes or no, by the draw's errors alone."""
    data = draw(rng)
    return data | {"y": 1.0 * (data["y"] > 0.5)}


def single_events(rng, count, slope, base=0.0):
    x = rng.normal(size=count)
    return {"x": x, "y": 1.0 * (rng.random(count) < expit(base + slope * x))}


def amounts(rng, draw, slope=0.5, counts=True):
    """A log-linear mean, whose errors multiply it."""
    data = draw(rng)
    mean = np.exp(1 + slope * data["x"] + data["y"] / 2)
    return data | {"y": 1.0 * rng.poisson(mean) if counts else mean}


def curved(rng, count, family, growth=0.0):
    """η = x/2 + x·d/2 − x²/5. `slope` is each row's true dμ/dx, and `mean` its μ were d 1."""
    x, d = rng.uniform(-2, 2, count), 1.0 * (rng.random(count) < 0.4)
    linear, slope = x / 2 + x * d / 2 - x**2 / 5, (1 + d) / 2 - 0.4 * x
    treated, sd = x - x**2 / 5, np.exp(growth * x) / 2
    if family == "binomial":
        y, mean = 1.0 * (rng.random(count) < expit(linear)), expit(treated)
        slope = slope * expit(linear) * expit(-linear)
    elif family == "counts":
        y, mean = rng.poisson(np.exp(linear) * rng.gamma(2, 0.5, count)), np.exp(treated)
        slope = slope * np.exp(linear)
    elif family == "log-normal":
        y, mean = np.exp(linear + sd * normal(rng, count)), np.exp(treated + sd**2 / 2)
        slope = (slope + growth * sd**2) * np.exp(linear + sd**2 / 2)
    else:
        y, mean = linear + sd * normal(rng, count), treated
    return {"x": x, "d": d, "y": y, "slope": slope, "mean": mean}


def fanned(rng, count, level, growth):
    """log y = 0.3·x + errors of sd level + growth·x. `elasticity` is that of each row's mean."""
    x = rng.uniform(1, 5, count)
    sd = level + growth * x
    y = np.exp(0.3 * x + sd * normal(rng, count))
    return {"x": x, "y": y, "elasticity": x * (0.3 + growth * sd)}


def average_elasticity(fit, data):
    return fit.effects("x", kind="elasticity", scale="original"), data["elasticity"].mean()


def average_slope(fit, data, scale="response"):
    return fit.effects("x", scale=scale), data["slope"].mean()


def treated_mean(fit, data, scale="response"):
    return fit.means("d", at={"d": 1}, scale=scale), data["mean"].mean()


def cohorts(rng, units):
    """A third of the units start in each of periods 3 and 6, with effects that grow unequally."""
    data = panel(rng, units, 10, rho=0.5)
    cohort = 3 * (data["unit"] % 3)
    since = np.where(cohort > 0, data["time"] - cohort, -1)
    effect = (since + 1).clip(0) * cohort / 3
    return data | {
        "x": 1.0 * (cohort > 0),
        "y": data["y"] + effect,
        "cohort": cohort,
        "since": since,
    }


def one_period_on(fit, data):
    return fit.effects("x", where="since == 1"), 3.0


def fan(x):
    return 0.5 + np.abs(x)


P = partial
CLUSTER, TIME, BOTH = {"cluster": "unit"}, {"time": "time"}, {"cluster": ["unit", "time"]}
TWO_WAY, IV = {"formula": "y ~ x | unit + time"}, {"formula": "y ~ 1 | x ~ z", "estimator": ok.iv}
PANEL = TIME | {"unit": "unit"}
CONTROLS = "y ~ x + " + " + ".join(f"z{j}" for j in range(20))
CURVE, LOGGED = {"formula": "y ~ x * d + I(x^2)"}, {"formula": "log(y) ~ x * d + I(x^2)"}
# fmt: off
DESIGNS = [
    Design("Normal x, 50 rows", P(rows, count=50)),
    Design("Normal x, 12 rows", P(rows, count=12)),
    Design("Unequal variances, 500 rows", P(rows, count=500, sd=fan)),
    Design("Log-normal x, sd ∝ x, 100 rows", P(rows, count=100, x=lognormal, sd=np.abs)),
    Design("3 treated rows of 300", P(rows, count=300, x=treated(3)), few=True),
    Design("2 treated rows of 100", P(rows, count=100, x=treated(2)), few=True),
    Design("6 treated rows of 100, 3 times the noise", P(rows, count=100, x=treated(6), sd=lambda x: 1 + 2 * x)),
    Design("Skewed errors, log-normal x, 60 rows", P(rows, count=60, x=lognormal, errors=skewed)),
    Design("t(3) errors, unequal variances, 40 rows", P(rows, count=40, sd=fan, errors=heavy_tailed)),
    Design("20 controls, unequal variances, 80 rows", P(rows, count=80, sd=fan, controls=20), formula=CONTROLS),
    Design("Log-normal sampling weights, 100 rows", P(rows, count=100), {"sampling_weights": "w"}),
    Design("Feasible WLS, wrong variance model, 80 rows", P(rows, count=80, sd=fan), {"variance": "x"}, estimator=ok.gls),
    Design("IV, log-normal instrument, 100 rows", P(instrumented, draw=P(rows, count=100, x=lognormal, sd=np.sqrt)), **IV),
    Design("100 clusters of 10 rows", P(clusters, count=100), CLUSTER),
    Design("8 equal clusters", P(clusters, count=8, within=0), CLUSTER),
    Design("4 equal clusters", P(clusters, count=4), CLUSTER, few=True),
    Design("30 clusters of log-normal size", P(clusters, count=30, sizes="log-normal"), CLUSTER),
    Design("50 clusters, log-normal x", P(clusters, count=50, x=lognormal, within=0), CLUSTER),
    Design("20 clusters, one with half the rows", P(clusters, count=20, sizes=[190] + [10] * 19), CLUSTER),
    Design("20 clusters, skewed errors", P(clusters, count=20, errors=skewed), CLUSTER),
    Design("20 clusters, log-normal weights", P(clusters, count=20), CLUSTER | {"weights": "w"}),
    Design("IV, 15 clusters", P(instrumented, draw=P(clusters, count=15)), CLUSTER, **IV),
    Design("Two-way effects, 3 of 30 units treated", P(policy, count=3), few=True, **TWO_WAY),
    Design("Two-way effects, 4 of 30, 3 times the noise", P(policy, count=4, noise=3), few=True, **TWO_WAY),
    Design("Two-way effects, 15 of 30 units treated", P(policy, count=15), **TWO_WAY),
    Design("Two-way effects, 6 of 20, staggered, with gaps", P(policy, count=6, units=20, staggered=True, missing=0.2), **TWO_WAY),
    Design("Shocks to each of 20 units, given `unit`", P(panel, units=20, periods=10, rho=0.5, by_unit=1), TIME | {"unit": "unit"}),
    Design("Shocks to 20 units and 10 periods, clustered both ways", P(panel, units=20, periods=10, by_unit=1, by_period=0.0), BOTH),
    Design("AR(1) shocks that 10 units share, 60 periods, given `time`", P(panel, units=10, periods=60, by_period=0.5), TIME),
    Design("Series: x and errors AR(1) 0.8, 100 periods", P(series, periods=100, rho=0.8), TIME),
    Design("Series: both 0.9, 200 periods", P(series, periods=200, rho=0.9), TIME),
    Design("Series: a trend, errors 0.7, 100 periods", P(series, periods=100, rho=0.7, trend=True), TIME),
    Design("Series: no dependence, 100 periods", P(series, periods=100, rho=0.0), TIME),
    Design("Series: both 0.7, 150 periods, a fifth missing", P(series, periods=150, rho=0.7, missing=0.2), TIME),
    Design("Series: both 0.7, 30 periods", P(series, periods=30, rho=0.7), TIME),
    Design("Series: both −0.7, 100 periods", P(series, periods=100, rho=-0.7), TIME),
    Design("Series: x 0.7, errors −0.7, 100 periods", P(unlike_series, periods=100, x=0.7, errors=-0.7), TIME),
    Design("Series: both 0.6 at lag 12, 240 periods", P(unlike_series, periods=240, x=0.6, errors=0.6, lag=12), TIME),
    Design("Series: both 0.6, unequal variances, 100 periods", P(unlike_series, periods=100, x=0.6, errors=0.6, sd=fan), TIME),
    Design("Series: a step for the last 20 of 100 periods, errors 0.5", P(interrupted, periods=100, last=20, rho=0.5), TIME),
    Design("Series: IV, all 0.7, 150 periods", P(instrumented, draw=P(series, periods=150, rho=0.7)), TIME, **IV),
    Design('`"HAC"`: AR(1) 0.8 within 5 units, 60 periods, a fifth missing', P(panel, units=5, periods=60, rho=0.8, missing=0.2), PANEL | {"vcov": "HAC"}),
    Design('`"DK"`: shocks to 20 units and, AR(1), to 40 periods', P(panel, units=20, periods=40, rho=0.5, by_unit=1, by_period=0.5), PANEL | {"vcov": "DK"}),
    Design('`"DK"`: the same, unit effects absorbed, a fifth missing', P(panel, units=20, periods=40, rho=0.5, by_unit=1, by_period=0.5, missing=0.2), PANEL | {"vcov": "DK"}, "y ~ x | unit"),
    Design("Logit, 100 rows", P(single_events, count=100, slope=1), estimator=ok.logit, truth=1),
    Design("Logit, about 15 events in 500 rows", P(single_events, count=500, slope=1, base=-4), estimator=ok.logit, truth=1),
    Design("Logit, 15 clusters", P(events, draw=P(clusters, count=15)), CLUSTER, estimator=ok.logit),
    Design("Poisson, overdispersed, 100 rows", P(amounts, draw=P(rows, count=100)), estimator=ok.poisson, truth=0.5),
    Design("Poisson, two-way effects, 6 of 30 units treated", P(amounts, draw=P(policy, count=6)), estimator=ok.poisson, truth=0.5, **TWO_WAY),
    Design("Negative binomial, 100 rows", P(amounts, draw=P(rows, count=100)), {"family": "negative_binomial"}, estimator=ok.glm, truth=0.5),
    Design("Gamma, log-normal errors, 60 rows", P(amounts, draw=P(rows, count=60), counts=False), {"family": "gamma"}, estimator=ok.glm, truth=0.5),
    Design("MM: t(3) errors, 50 rows", P(rows, count=50, errors=heavy_tailed), estimator=ok.robust),
    Design("MM: unequal variances, 200 rows", P(rows, count=200, sd=fan), estimator=ok.robust),
    Design("MM: log-normal x, sd ∝ x, 100 rows", P(rows, count=100, x=lognormal, sd=np.abs), estimator=ok.robust),
    Design("Huber: t(3) errors, unequal variances, 100 rows", P(rows, count=100, sd=fan, errors=heavy_tailed), {"method": "huber"}, estimator=ok.robust),
    Design("Huber: log-normal x, sd ∝ x, 100 rows", P(rows, count=100, x=lognormal, sd=np.abs), {"method": "huber"}, estimator=ok.robust),
    Design("Huber: 15 treated rows of 100, 5 times the noise", P(rows, count=100, x=treated(15), sd=lambda x: 1 + 4 * x), {"method": "huber"}, estimator=ok.robust),
    Design("Huber: 20 clusters", P(clusters, count=20), CLUSTER | {"method": "huber"}, estimator=ok.robust),
    Design("Median: unequal variances, 200 rows", P(rows, count=200, sd=fan), estimator=ok.quantile),
    Design("Median: log-normal x, sd ∝ x, 100 rows", P(rows, count=100, x=lognormal, sd=np.abs), estimator=ok.quantile),
    Design("Quantile 0.02: 1,000 rows", P(rows, count=1000), {"q": 0.02}, estimator=ok.quantile),
    Design("Quantile 0.9: 30 clusters", P(clusters, count=30), CLUSTER | {"q": 0.9}, estimator=ok.quantile),
    Design("`effects`: a curve with a product, unequal variances, 40 rows", P(curved, count=40, family="normal", growth=0.5), read=average_slope, **CURVE),
    Design("`effects`: the same in a logit, 200 rows", P(curved, count=200, family="binomial"), estimator=ok.logit, read=average_slope, **CURVE),
    Design("`effects`: the same for overdispersed counts, 200 rows", P(curved, count=200, family="counts"), estimator=ok.poisson, read=average_slope, **CURVE),
    Design("`effects`: on the original scale, 200 rows", P(curved, count=200, family="log-normal"), read=P(average_slope, scale="original"), **LOGGED),
    Design("`effects`: on the original scale, unequal variances, 500 rows", P(curved, count=500, family="log-normal", growth=0.25), read=P(average_slope, scale="original"), **LOGGED),
    Design("`effects`: an elasticity on the original scale, sd 1, 500 rows", P(fanned, count=500, level=1, growth=0), formula="log(y) ~ x", read=average_elasticity),
    Design("`effects`: the same on the original scale, sd from 0.85 to 1.05", P(fanned, count=500, level=0.8, growth=0.05), formula="log(y) ~ x", read=average_elasticity),
    Design("`effects`: the same on the original scale, sd from 0.3 to 1.5", P(fanned, count=500, level=0, growth=0.3), formula="log(y) ~ x", read=average_elasticity),
    Design("`effects`: staggered adoption, 24 units", P(cohorts, units=24), formula="y ~ i(since, x, ref=-1):C(cohort) | unit + time", read=one_period_on),
    Design("`means`: a logit, 200 rows", P(curved, count=200, family="binomial"), estimator=ok.logit, read=treated_mean, **CURVE),
    Design("`means`: on the original scale, unequal variances, 500 rows", P(curved, count=500, family="log-normal", growth=0.25), read=P(treated_mean, scale="original"), **LOGGED),
]
# fmt: on


def alternatives(fit, data):
    """Column → the options that give it, and the column whose width the default is set beside."""
    found = {"HC1": {"vcov": "HC1"}}
    with suppress(ok.OlskitError):  # as under sampling weights
        found["`lm`"] = {"vcov": fit.with_vcov("classical").vcov}
    if fit.vcov.startswith("CR"):
        return found | {"fixest's clusters": {"vcov": "CR1"}}, "fixest's clusters"
    if "time" not in data:
        return found | {"HC3": {"vcov": "HC3"}}, "HC3"
    lags = int(4 * (len(set(data["time"])) / 100) ** (2 / 9))  # Newey and West's (1994) rule
    kind = "DK" if "unit" in data else "HAC"
    return found | {"Newey-West": {"vcov": kind, "lags": lags}}, "Newey-West"


def interval(design, fit, data):
    """Of the slope of x, or else of the design's own quantity, less its true value."""
    if design.read is None:
        return fit.conf_int().row(fit.names.index("x"))[1:]
    table, truth = design.read(fit, data)
    return table["lower"][0] - truth, table["upper"][0] - truth


def coverage(design, draws=DRAWS):
    """Column → the share of its intervals that cover, and the default's median relative width."""
    rng, others, usual = np.random.default_rng(zlib.crc32(design.name.encode())), {}, ""
    ends = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ok.OlskitWarning)
        for _ in range(draws):
            data = design.draw(rng)
            fit = design.estimator(design.formula, data, **design.options)
            others, usual = (others, usual) if others else alternatives(fit, data)
            fits = [fit, *(fit.with_vcov(**options) for options in others.values())]
            ends.append([interval(design, each, data) for each in fits])
    lower, upper = np.array(ends, float).T
    covered = ((lower < design.truth) & (design.truth < upper)).mean(axis=1)
    width = np.nanmedian((upper - lower)[0] / (upper - lower)[1 + list(others).index(usual)])
    return dict(zip(["Default", *others], covered, strict=True)) | {"width": width, "draws": draws}


def result(design, again):
    path = RESULTS / f"{re.sub('[^a-z0-9]+', '-', design.name.lower()).strip('-')}.json"
    if again or not path.exists():
        RESULTS.mkdir(exist_ok=True)
        path.write_text(json.dumps(coverage(design)) + "\n")
    return json.loads(path.read_text())


if __name__ == "__main__":
    print(f"| Design | {' | '.join(COLUMNS)} | Width |\n|---|{'--:|' * (len(COLUMNS) + 1)}")
    for design in DESIGNS:
        found = result(design, any(part in design.name for part in sys.argv[1:]))
        cells = [f"{100 * found[name]:.1f}" if name in found else "" for name in COLUMNS]
        name = design.name + " †" * design.few
        print(f"| {name} | {' | '.join(cells)} | {found['width']:.2f} |", flush=True)
