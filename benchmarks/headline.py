"""The headline jobs, each with a target of its own."""

import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import olskit as ok
from benchmarks import peers
from benchmarks.features import FEATURES, both, first_slope
from benchmarks.grid import table
from benchmarks.inputs import Inputs
from benchmarks.outside import OLSKIT, REFERENCE, R, process
from benchmarks.race import Race

FLIGHTS = "arr_delay ~ dep_delay + distance + air_time + carrier + origin + dest + C(month)"
CALIFORNIA = """
import json, sys, pandas as pd, statsmodels.formula.api as smf
d = pd.read_csv(sys.argv[1])
fit = smf.ols("MedHouseVal ~ " + " + ".join(d.columns.drop("MedHouseVal")), d).fit(cov_type="HC3")
print(json.dumps([*fit.params, *fit.bse]))
"""


def races(wanted):
    for group in (formulas, limits, inference, bootstrap, remedies, panels):
        if wanted(group.__name__):
            yield from group()


def formulas():
    import pyfixest as pf

    def delay(coef, se):
        return coef["dep_delay"], se["dep_delay"]

    def flights_by(fit, *parts):
        return delay(*(part(fit) for part in parts))

    flights = pd.read_parquet(REFERENCE / "real/flights.parquet")
    yield Race(
        ("four factors, HC1", "pandas", "flights"),
        lambda: flights_by(ok.ols(FLIGHTS, flights, vcov="HC1"), lambda f: f.coef, lambda f: f.se),
        {
            "statsmodels": lambda: flights_by(
                smf.ols(FLIGHTS, flights).fit(cov_type="HC1"), lambda f: f.params, lambda f: f.bse
            ),
            "pyfixest": lambda: flights_by(
                pf.feols(FLIGHTS, flights, vcov="HC1"), lambda f: f.coef(), lambda f: f.se()
            ),
        },
        100,
    )
    small = pd.DataFrame(table(200, 3)).assign(f=lambda d: "level " + (d.g % 4).astype(str))
    formula = "y ~ x1 + x2 + np.log(w) + f"
    yield Race(
        ("formula, default errors", "pandas", "200"),
        lambda: ok.ols(formula, small).se["x1"],
        {"statsmodels": lambda: smf.ols(formula, small).fit(cov_type="HC3").bse["x1"]},
        5,
    )
    path = REFERENCE / "california/california.csv"
    command = [OLSKIT, "fit", path, "MedHouseVal ~ .", "--json"]
    script = {"statsmodels": partial(process, [sys.executable, "-c", CALIFORNIA, path])}

    def ours(*prefix):
        return process([*prefix, *command], lambda f: [*f["coef"].values(), *f["se"].values()])

    def first_run():
        with tempfile.TemporaryDirectory() as empty:
            return ours("/usr/bin/env", f"NUMBA_CACHE_DIR={empty}")

    yield Race(("olskit fit", "command", "California"), ours, script)
    yield Race(("olskit fit, nothing compiled", "command", "California"), first_run, script)


def limits():
    columns = table(1_000_000, 10)
    columns["x10"] = columns["x9"] + 1e-7 * columns["x10"]
    inputs = Inputs.of("C array", columns)
    assert inputs.fit(ok.ols).solver == "extended"
    for name in ("OLS", "HC3"):
        feature = FEATURES[name]
        peer = {"statsmodels": partial(feature.peers["statsmodels"], inputs)}
        labels = f"{name}, condition 1e7", "C array", "1M × 10"
        yield Race(labels, partial(feature.ours, ok, inputs), peer, 3, 1e-4)
    inputs = Inputs.of("C array", table(10_000_000, 10))
    flat = inputs.held.ravel()

    def read_once():
        return 1.0 * bool(flat @ flat)

    for name in ("OLS", "HC3"):
        job = partial(FEATURES[name].ours, ok, inputs)
        target = 0.5 if name == "OLS" else 0
        labels = name, "C array", "10M × 10"
        yield Race(labels, lambda job=job: job()[0] / 2, {"one read of X": read_once}, target, 0.01)


def inference():
    columns = table(1_000_000, 10)
    inputs, size = Inputs.of("pandas", columns), "1M × 10"
    feature = FEATURES["CR1"]
    others = {
        "fixest": R(columns, feature.r["fixest"].replace("{terms}", inputs.terms)),
        "pyfixest": partial(feature.peers["pyfixest"], inputs),
    }
    yield Race(
        ("CR1, 100,000 clusters", "pandas", size), partial(feature.ours, ok, inputs), others, 4
    )
    inputs = Inputs.of("C array", columns)
    for name in ("HAC", "influence", "VIF", "prediction intervals"):
        feature = FEATURES[name]
        peer = {"statsmodels": partial(feature.peers["statsmodels"], inputs)}
        yield Race((f"fit and {name}", "C array", size), partial(feature.ours, ok, inputs), peer, 5)
    inputs, feature = Inputs.of("pandas", table(200_000, 10)), FEATURES["audit"]
    peer = {"statsmodels": partial(peers.diagnostics, inputs)}
    yield Race(
        ("fit and audit", "pandas", "200k × 10"), partial(feature.ours, ok, inputs), peer, 10
    )
    inputs = Inputs.of("pandas", with_three_faults(table(200_000, 10)))
    peer = {"statsmodels": partial(peers.diagnostics, inputs)}
    labels = ("fit and audit, three faults", "pandas", "200k × 10")
    yield Race(labels, partial(feature.ours, ok, inputs), peer, 3)


def with_three_faults(columns):
    """A curve in x2, a spread that follows x3, and a near copy of x4: each has remedies to try."""
    noise = np.random.default_rng(1).normal(size=(2, len(columns["y"])))
    x2, x3 = ((columns[name] - columns[name].mean()) / columns[name].std() for name in ("x2", "x3"))
    y = columns["y"] + x2**2 + np.exp(x3 / 2) * noise[0]
    return columns | {"y": y, "x10": columns["x4"] + 0.05 * columns["x4"].std() * noise[1]}


def bootstrap():
    """From a finished fit. olskit also finds the interval. The draws differ, and so p does."""
    import pyfixest as pf

    rng, names = np.random.default_rng(0), [f"x{j}" for j in range(1, 11)]
    data = pd.DataFrame(rng.normal(size=(200_000, 11)), columns=["y", *names])
    data["g"], formula = rng.integers(50, size=len(data)), f"y ~ {' + '.join(names)}"
    ours, theirs = ok.ols(formula, data, cluster="g"), pf.feols(formula, data, vcov={"CRV1": "g"})
    yield Race(
        ("wild bootstrap, 50 clusters", "pandas", "200k × 10"),
        lambda: ours.bootstrap("x1 = 0").p,
        {"pyfixest": lambda: theirs.wildboottest(param="x1", reps=9999, seed=0)["Pr(>|t|)"]},
        5,
        rtol=0.1,  # four standard errors of the difference, at p = 0.24
    )


def remedies():
    from sklearn.linear_model import LinearRegression

    import olskit.sklearn

    for size, shape, target in (("200k × 50", (200_000, 50), 10), ("500 × 5,000", (500, 5000), 1)):
        columns = table(*shape)
        if shape[0] < shape[1]:  # a sparse truth, as the lasso is meant for
            columns["y"] = sum(columns[f"x{j}"] for j in range(1, 21)) + 3 * columns["w"]
        inputs = Inputs.of("C array", columns)
        for name in ("ridge, 30 alphas", "lasso, 10 folds"):
            feature, targets = FEATURES[name], {"scikit-learn": target}
            others = {"scikit-learn": partial(feature.peers["scikit-learn"], inputs)}
            if name.startswith("lasso") and target > 1:
                others["glmnet"], targets["glmnet"] = _glmnet(columns, inputs), 2
            yield Race(
                (name, "C array", size), partial(feature.ours, ok, inputs), others, targets, 0.02
            )
    columns = table(1_000_000, 10)
    from scipy.signal import lfilter

    columns["y"] += lfilter([1], [1, -0.7], np.random.default_rng(0).standard_normal(1_000_000))
    inputs = Inputs.of("C array", columns)
    peer = {"statsmodels": partial(peers.autoregressive, inputs)}
    yield Race(
        ("AR(1)", "C array", "1M × 10"), partial(FEATURES["AR(1)"].ours, ok, inputs), peer, 5, 1e-4
    )
    x, y = Inputs.of("C array", table(1_000_000, 50)).arrays()
    yield Race(
        ("LinearRegression", "wrapper", "1M × 50"),
        lambda: olskit.sklearn.LinearRegression().fit(x, y).coef_,
        {"scikit-learn": lambda: LinearRegression().fit(x, y).coef_},
        10,
    )
    x, y = Inputs.of("C array", table(3000, 10)).arrays()
    sigma = 0.6 ** np.abs(np.subtract.outer(np.arange(3000), np.arange(3000)))

    def gls():
        fit = sm.GLS(y, sm.add_constant(x), sigma).fit()
        return np.append(fit.params, fit.bse)

    labels = "GLS, dense sigma", "C array", "3,000 × 10"
    yield Race(labels, lambda: both(ok.gls(x, y, sigma=sigma)), {"statsmodels": gls})


def _glmnet(columns, inputs):
    path = peers.lasso_path(inputs)
    return R(
        columns,
        "as.numeric(coef(cv.glmnet(x, d$y, lambda = path, foldid = d$fold + 1, "
        "standardize = FALSE), 'lambda.min'))",
        f"suppressMessages(library(glmnet)); x <- as.matrix(d[paste0('x', 1:{inputs.width})]); "
        f"path <- exp(seq(log({path[0]}), log({path[-1]}), length.out = {len(path)}))",
    )


def panel(rows, chained=False):
    rng, columns = np.random.default_rng(0), table(rows, 2)
    columns["worker"], columns["year"] = np.divmod(np.arange(rows), 10)
    firms = rows // 230
    columns["firm"] = np.arange(rows) % firms if chained else rng.integers(0, firms, rows)
    for name in ("worker", "year", "firm"):
        effect = rng.standard_normal(columns[name].max() + 1)[columns[name]]
        columns["x1"], columns["y"] = columns["x1"] + effect / 2, columns["y"] + effect
    return {name: columns[name] for name in ("y", "x1", "x2", "worker", "year", "firm")}


def panels():
    import pyfixest as pf

    flights = pd.read_parquet(REFERENCE / "real/flights.parquet")
    flights = flights.rename(columns={"arr_delay": "y", "dep_delay": "x1", "air_time": "x2"})
    flights = flights[["y", "x1", "x2", "tailnum", "dest", "month"]]
    for name, data, factors in (
        ("workers", pd.DataFrame(panel(1_000_000)), "worker"),
        ("workers, years, firms", pd.DataFrame(panel(1_000_000)), "worker + year + firm"),
        ("the same, firms chained", pd.DataFrame(panel(1_000_000, True)), "worker + year + firm"),
        ("planes, airports, months", flights, "tailnum + dest + month"),
    ):
        formula, first = f"y ~ x1 + x2 | {factors}", factors.split()[0]

        def pyfixest(formula=formula, data=data, first=first, **options):
            fit = pf.feols(formula, data, {"CRV1": first}, lean=True, copy_data=False, **options)
            return fit.coef()["x1"], fit.se()["x1"]

        text = [column for column in data if data[column].dtype.kind not in "if"]
        coded = {c: pd.factorize(data[c])[0] if c in text else data[c].to_numpy() for c in data}
        as_text = "".join(f"d${c} <- ifelse(d${c} < 0, NA, paste0('N', d${c})); " for c in text)
        code = f"m <- feols({formula}, d, cluster = ~{first}); c(coef(m)['x1'], se(m)['x1'])"
        others = {
            "fixest": R(coded, code, as_text),
            "pyfixest": pyfixest,
            "pyfixest, LSMR": partial(pyfixest, demeaner=pf.LsmrDemeaner()),
        }
        fit = partial(ok.ols, formula, data, vcov="CR1")
        size = "flights" if data is flights else "1M × 2"
        labels = f"absorbing {name}", "pandas", size
        yield Race(labels, lambda fit=fit: first_slope(fit()), others, 2, 1e-5)
