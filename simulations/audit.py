"""How often the audit cries wolf, finds a planted fault, blames the wrong thing, and mends it.

    python simulations/audit.py [--runs 200] [--seed 0] [--rows 30 300] [--table alarms]

Each case makes `(formula, data, options)`. Odd runs use classical standard errors and even runs the
default, unless the case chooses.
"""

import argparse
import warnings
import zlib

import numpy as np
from scipy.signal import lfilter

import olskit as ok

SIZES = (30, 300, 3_000, 100_000)
FAULT_ROWS = 500
PLAIN = "y ~ a + b + c"


def columns(rng, n, kind="normal"):
    draw = {"normal": rng.normal, "uniform": lambda size: rng.uniform(1, 10, size)}.get(
        kind, lambda size: rng.lognormal(0, 0.7, size)
    )
    return {name: draw(size=n) for name in "abc"}


def model(data, rest, formula=PLAIN, **options):
    return formula, data | {"y": 1 + data["a"] + 0.5 * data["b"] - data["c"] + rest}, options


def autoregression(rng, n, *phi):
    return lfilter([1], [1, *np.negative(phi)], rng.normal(size=n + 100))[100:]


def series(rng, n, rho):
    return {name: autoregression(rng, n, rho) for name in "abc"} | {"t": np.arange(n)}


def grouped(rng, n, size, share=0.0):
    g = np.arange(n) // size
    data = {k: v + share * rng.normal(size=g[-1] + 1)[g] for k, v in columns(rng, n).items()}
    return data | {"g": g, "t": np.arange(n) % size}, rng.normal(size=g[-1] + 1)[g]


def clean_correlated(rng, n):
    common = rng.normal(size=n)
    data = {name: common + rng.normal(size=n) for name in "abcdefgh"}
    return model(data, rng.normal(size=n), "y ~ .")


def clean_curved(rng, n):
    data = columns(rng, n, "uniform") | {"g": rng.permutation(np.arange(n) % 3)}
    rest = 0.2 * data["a"] ** 2 + data["g"] + rng.normal(size=n)
    return model(data, rest, f"{PLAIN} + I(a^2) + C(g)")


def clean_weighted(rng, n):
    data = columns(rng, n, "uniform")
    return model(data | {"w": data["a"] ** -2}, data["a"] * rng.normal(size=n), weights="w")


def clean_panel(rng, n):
    data, effect = grouped(rng, n, 3 if n < 100 else 10, 1)
    formula = f"{PLAIN} | g"
    return model(data, effect + rng.normal(size=n), formula, time="t", unit="g", vcov="HC1")


def clean_family(estimator, draw, **options):
    def case(rng, n):
        data = columns(rng, n)
        linear = 0.5 * data["a"] + 0.3 * data["b"] - 0.3 * data["c"]
        return PLAIN, data | {"y": draw(rng, linear)}, {"estimator": estimator, **options}

    return case


def yes_or_no(base):
    return lambda rng, linear: 1 * (rng.logistic(size=len(linear)) < base + linear)


def clean_with_others(rng, n):
    others = {"u": rng.normal(size=n), "v": rng.lognormal(size=n), "w": rng.choice(list("pqr"), n)}
    others |= {"site": rng.integers(10, size=n), "id": np.arange(n) // 3}
    return model(columns(rng, n) | others, rng.normal(size=n))


CLEAN = {
    "normal columns": lambda rng, n: model(columns(rng, n), rng.normal(size=n)),
    "skewed columns, positive y": lambda rng, n: model(
        columns(rng, n, "lognormal"), 50 + rng.normal(size=n)
    ),
    "8 correlated columns": clean_correlated,
    "a quadratic and a factor": clean_curved,
    "known weights": clean_weighted,
    "heavy tails (t, 5 df)": lambda rng, n: model(columns(rng, n), rng.standard_t(5, n)),
    "skewed errors (gamma, shape 4)": lambda rng, n: model(columns(rng, n), rng.gamma(4, size=n)),
    "persistent columns, with time": lambda rng, n: model(
        series(rng, n, 0.6), rng.normal(size=n), time="t", vcov="HC3"
    ),
    "absorbed panel, with time": clean_panel,
    "five unrelated columns beside": clean_with_others,
    "logit": clean_family(ok.logit, yes_or_no(0)),
    "Poisson": clean_family(ok.poisson, lambda rng, linear: rng.poisson(np.exp(0.5 + linear))),
    "negative binomial counts, by Poisson": clean_family(
        ok.poisson,
        lambda rng, linear: rng.poisson(np.exp(1 + linear) * rng.gamma(2, 0.5, len(linear))),
        vcov="auto",
    ),
}


def bent(shape, kind="normal"):
    def case(rng, n):
        data = columns(rng, n, kind)
        return model(data, shape(data["a"], data["b"]) + rng.normal(size=n))

    return case


def bent_by_level(rng, n):
    data = columns(rng, n) | {"g": rng.integers(3, size=n)}
    return model(data, 0.7 * data["a"] * data["g"] + rng.normal(size=n), f"{PLAIN} + C(g)")


def bent_within(rng, n):
    data, effect = grouped(rng, n, 10, 1)
    return model(data, effect + 0.3 * data["a"] ** 2 + rng.normal(size=n), f"{PLAIN} | g")


def bent_trend(rng, n):
    data = columns(rng, n) | {"t": np.arange(n)}
    return model(
        data, 20 * (data["t"] / n) ** 2 + rng.normal(size=n), f"{PLAIN} + t", time="t", vcov="HC3"
    )


def fanned(spread, kind="normal"):
    def case(rng, n):
        data = columns(rng, n, kind)
        return model(data, spread(data["a"]) * rng.normal(size=n), vcov="classical")

    return case


def noisy_level(rng, n):
    data = columns(rng, n) | {"g": rng.random(n) < 0.2}
    rest = (1 + 2 * data["g"]) * rng.normal(size=n)
    return model(data, rest, f"{PLAIN} + C(g)", vcov="classical")


def serial(rho, *phi):
    return lambda rng, n: model(
        series(rng, n, rho), autoregression(rng, n, *phi), time="t", vcov="HC3"
    )


def serial_trend(rng, n):
    return model(
        series(rng, n, 0), autoregression(rng, n, 0.8), f"{PLAIN} + t", time="t", vcov="HC3"
    )


def random_walks(rng, n):
    data = {name: rng.normal(size=n).cumsum() for name in "ay"}
    return "y ~ a", data, {"time": ok.ROW_ORDER}


def unit_shocks(rng, n):
    data, effect = grouped(rng, n, 10, 1)
    return model(data, effect + rng.normal(size=n), time="t", unit="g", vcov="HC3")


def few_treated(rng, n):
    data, effect = grouped(rng, n, 20)
    data["c"] = (data["g"] < 3) * 1.0
    return model(data, 0.5 * effect + rng.normal(size=n), cluster="g", vcov="CR1")


def dependent(column):
    def case(rng, n):
        data = columns(rng, n)
        data["c"] = column(data["a"], data["b"], data["c"])
        return model(data, rng.normal(size=n))

    return case


def outliers(count, far, off):
    def case(rng, n):
        data, rest = columns(rng, n), rng.normal(size=n)
        data["a"][:count], rest[:count] = far + 0.1 * rng.normal(size=count), off
        return model(data, rest)

    return case


def slipped_decimal(rng, n):
    formula, data, options = model(columns(rng, n, "uniform"), rng.normal(size=n))
    data["a"][0] *= 100
    return formula, data, options


def multiplicative(rng, n):
    data = columns(rng, n)
    y = np.exp(0.1 * data["a"] + 0.8 * rng.normal(size=n))
    return PLAIN, data | {"y": y}, {"vcov": "classical"}


def by_least_squares(draw):
    return clean_family(ok.ols, lambda rng, linear: draw(rng, 2 * linear))


def confounded(rng, n):
    data = columns(rng, n) | {"kind": rng.choice(list("pqr"), n)}
    data["a"] += 3 * (data["kind"] == "p")
    return model(data, rng.normal(size=n) - 8 * (data["kind"] == "p"))


def timed(shape):
    def case(rng, n):
        data = series(rng, n, 0.3)
        return model(data, shape(data["t"], data["a"]) + rng.normal(size=n), time="t")

    return case


def period_shocks(rng, n):
    data, effect = grouped(rng, n, 20)
    data["a"] += rng.normal(size=20)[data["t"]]
    rest = effect + rng.normal(size=20)[data["t"]] + rng.normal(size=n)
    return model(data, rest, time="t", unit="g", cluster="g")


#: Name → the assumption that breaks, the case, and any others that truly break with it.
FAULTS = {
    "yes or no": ("response", by_least_squares(yes_or_no(0)), "linearity", "homoscedasticity"),
    "a count": (
        "response",
        by_least_squares(lambda rng, linear: rng.poisson(np.exp(linear))),
        "linearity",
        "homoscedasticity",
    ),
    "a factor that reverses a slope": ("omitted", confounded, "linearity", "influence"),
    "a season": ("omitted", timed(lambda t, a: np.sin(np.pi * t / 6)), "independence"),
    "a step": ("omitted", timed(lambda t, a: 2 * (t > 300)), "independence"),
    "a slope that breaks": ("omitted", timed(lambda t, a: 2 * a * (t > 200)), "homoscedasticity"),
    "shocks shared by a period": ("independence", period_shocks),
    "square": ("linearity", bent(lambda a, b: 0.4 * a * a)),
    "logarithm of a skewed column": ("linearity", bent(lambda a, b: 3 * np.log(a), "lognormal")),
    "wave": ("linearity", bent(lambda a, b: np.sin(a), "uniform")),
    "kink": ("linearity", bent(lambda a, b: 2 * np.maximum(a, 0))),
    "two squares": ("linearity", bent(lambda a, b: 0.5 * a * a - 0.5 * b * b)),
    "product": ("linearity", bent(lambda a, b: 0.6 * a * b)),
    "slope by level": ("linearity", bent_by_level),
    "square, absorbed effects": ("linearity", bent_within),
    "curved trend, with time": ("linearity", bent_trend),
    "sd ∝ a": ("homoscedasticity", fanned(lambda a: a, "uniform")),
    "sd ∝ a, skewed": ("homoscedasticity", fanned(lambda a: a, "lognormal")),
    "sd = exp(a/2)": ("homoscedasticity", fanned(lambda a: np.exp(a / 2))),
    "sd grows both ways": ("homoscedasticity", fanned(lambda a: 0.5 + np.abs(a))),
    "one noisy level": ("homoscedasticity", noisy_level),
    "AR(1) 0.7, persistent columns": ("independence", serial(0.7, 0.7)),
    "AR(1) 0.7, white columns": ("independence", serial(0, 0.7)),
    "AR(1) −0.6": ("independence", serial(0.5, -0.6)),
    "AR(2) 1.0, −0.3": ("independence", serial(0.5, 1.0, -0.3)),
    "AR(1) 0.8 about a trend": ("independence", serial_trend),
    "unrelated random walks": ("independence", random_walks),
    "shocks shared by a unit": ("independence", unit_shocks),
    "3 treated clusters of 25": ("independence", few_treated),
    "near duplicate": ("collinearity", dependent(lambda a, b, c: 2 * a + 0.001 * c)),
    "near sum": ("collinearity", dependent(lambda a, b, c: a + b + 0.3 * c)),
    "exact sum": ("collinearity", dependent(lambda a, b, c: a + b)),
    "one far outlier": ("influence", outliers(1, 6, -15)),
    "five that mask each other": ("influence", outliers(5, 5, -8)),
    "one wild response": ("influence", outliers(1, 0, 100)),
    "a slipped decimal in a column": ("influence", slipped_decimal),
    "log-normal response": ("normality", multiplicative, "homoscedasticity"),
}


def audits(name, case, n, runs, seed):
    for run in range(runs):
        rng = np.random.default_rng([seed, zlib.crc32(name.encode()), n, run])
        formula, data, options = case(rng, n)
        if run % 2 and not {"vcov", "cluster"} & set(options):
            options["vcov"] = "classical"
        with warnings.catch_warnings(action="ignore", category=ok.OlskitWarning):
            yield options.pop("estimator", ok.ols)(formula, data, **options).audit()


def mattering(audit):
    return {finding.key for finding in audit.findings if finding.status == "matters"}


def false_alarms(name, n, runs, seed=0):
    return np.mean([bool(mattering(audit)) for audit in audits(name, CLEAN[name], n, runs, seed)])


def outcomes(name, runs, seed=0):
    """The shares found, blamed on another assumption too, and (of those found) mended at once."""
    key, case, *also = FAULTS[name]
    found, wrong, mended = [], [], []
    for audit in audits(name, case, FAULT_ROWS, runs, seed):
        found.append(key in mattering(audit))
        wrong.append(bool(mattering(audit) - {key, *also}))
        if found[-1]:
            remedies = audit[key].remedies
            mended.append(bool(remedies) and key not in mattering(remedies[0].apply().audit()))
    return np.mean(found), np.mean(wrong), np.mean(mended) if mended else 0.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="a tenth as many at 100,000 rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES, help="of the clean designs")
    parser.add_argument("--table", choices=["alarms", "faults"], help="only this one")
    given = parser.parse_args()
    if given.table != "faults":
        print_alarms(given.rows, given.runs, given.seed)
    if given.table != "alarms":
        print_faults(given.runs, given.seed)


def print_alarms(sizes, runs, seed):
    print("| Clean design | " + " | ".join(f"n = {n:,}" for n in sizes) + " |")
    print("|---|" + "--:|" * len(sizes))
    table, counts = [], {n: runs if n < SIZES[-1] else max(runs // 10, 1) for n in sizes}
    for name in CLEAN:
        table.append([false_alarms(name, n, count, seed) for n, count in counts.items()])
        print(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in table[-1]) + " |", flush=True)
    print("| **all** | " + " | ".join(f"**{rate:.1%}**" for rate in np.mean(table, axis=0)) + " |")


def print_faults(runs, seed):
    print("\n| Assumption | Planted fault | Found | Another blamed | First remedy clears it |")
    print("|---|---|--:|--:|--:|")
    for name, (key, *_) in FAULTS.items():
        rates = " | ".join(f"{rate:.0%}" for rate in outcomes(name, runs, seed))
        print(f"| {key} | {name} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
