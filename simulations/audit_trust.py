"""Whether the audit finds a clump of bad rows, and whether intervals hold where it reassures.

    python -m simulations.audit_trust clumps [--runs 40] [--seed 0]
    python -m simulations.audit_trust coverage [--runs 200] [--seed 0]

Neither depends on the remedies, so they are not tried.
"""

import argparse
import warnings
import zlib
from functools import partial

import numpy as np

import olskit as ok
from olskit.audit.auditing import untried
from simulations.interval_coverage import DESIGNS, Design, autoregressive, clusters, interval, panel

SHARES, SIZES = (0.02, 0.1, 0.3), (200, 2_000)
REASSURING = {"ok", "minor", "handled"}
#: Name → what becomes of the bad rows' x and y. The errors' sd is 1, and so is the slope.
CLUMPS = {
    "x coded −99": lambda rng, x, y: (0 * x - 99, y),
    "y coded 999": lambda rng, x, y: (x, 0 * y + 999),
    "x in other units (× 100)": lambda rng, x, y: (100 * x, y),
    "a far cluster, off the line": lambda rng, x, y: (6 + 0.3 * x, 0.3 * y - 4),
    "y too high by 10": lambda rng, x, y: (x, y + 10),
    "y with 30 times the noise": lambda rng, x, y: (x, y + 30 * rng.normal(size=len(y))),
}


def generator(*keys):
    return np.random.default_rng(zlib.crc32(repr(keys).encode()))


def clump_found(name, share, n, runs, seed=0):
    """The share of audits in which influence matters, and most rows named are bad, and most bad
    rows named."""
    rng, count, found = generator(name, share, n, seed), round(share * n), []
    for _ in range(runs):
        x, z, w, e = rng.normal(size=(4, n))
        y = x + z - w + e
        x[:count], y[:count] = CLUMPS[name](rng, x[:count], y[:count])
        fit = ok.ols("y ~ x + z + w", {"x": x, "y": y, "z": z, "w": w})
        verdict = untried(fit._result, None)[1]["influence"]
        right = sum(row < count for row in verdict.rows)
        found.append(verdict.status == "matters" and 2 * right >= max(count, len(verdict.rows)))
    return np.mean(found)


def nested(rng, shock):
    data = clusters(rng, 200, 5)
    state = data["unit"] // 10
    x, y = rng.normal(size=(2, 20))[:, state]
    return {"x": data["x"] + x, "y": data["y"] + shock * y, "unit": data["unit"], "state": state}


def by_period(rng, shock, rho=0.0, periods=20):
    data = panel(rng, 50, periods, by_unit=1)
    x, y = autoregressive(rng, (2, periods), rho)[:, data["time"]]
    return data | {"x": data["x"] + x, "y": data["y"] + shock * y}


def overlapping(rng, rho):
    x, e = autoregressive(rng, (212,), rho), rng.normal(size=212)
    return {"x": x[:200], "y": np.convolve(e, np.ones(13), "valid"), "time": np.arange(200)}


def short_panel(rng):
    y = autoregressive(rng, (100, 6), 0.5) + rng.normal(size=(100, 1))
    unit, time = np.divmod(np.arange(600), 6)
    return {"y": y.ravel(), "unit": unit, "time": time}


def weak(rng):
    z, u, v = rng.normal(size=(3, 200))
    return {"z": z, "x": 0.1 * z + u, "y": u + 0.3 * v}


PANEL = {"unit": "unit", "time": "time"}
TRAPS = [
    Design("Shocks to periods, clustered by unit", partial(by_period, shock=1), PANEL),
    Design("The same, small shocks", partial(by_period, shock=0.2), PANEL),
    Design(
        "Lasting shocks to periods, clustered both ways",
        partial(by_period, shock=1, rho=0.8, periods=40),
        {"time": "time", "cluster": ["unit", "time"]},
    ),
    Design("Shocks to 20 states, clustered by unit", partial(nested, shock=1), {"cluster": "unit"}),
    Design("The same, small shocks to states", partial(nested, shock=0.3), {"cluster": "unit"}),
    Design("Overlapping horizons, white x", partial(overlapping, rho=0), {"time": "time"}),
    Design("Overlapping horizons, x AR(1) 0.9", partial(overlapping, rho=0.9), {"time": "time"}),
    Design("A lagged response, 5 periods", short_panel, PANEL, "y ~ lag(y) | unit", truth=0.5),
    Design("A weak instrument", weak, {}, "y ~ 1 | x ~ z", ok.iv),
]


def reassured(design, runs, seed=0):
    """The share of audits that reassure about the errors, and the coverage among those."""
    rng, covered = generator(design.name, seed), []
    for _ in range(runs):
        fit = design.estimator(design.formula, data := design.draw(rng), **design.options)
        name = "x" if "x" in fit.names else fit.names[-1]
        found = untried(fit._result, None if design.read else name)[1]
        statuses = {found[key].status for key in ("homoscedasticity", "independence", "exogeneity")}
        if statuses <= REASSURING | {"not_checked", "untestable"}:
            if design.read:
                lower, upper = interval(design, fit, data)
            else:
                lower, upper = fit.conf_int().row(fit.names.index(name))[1:]
            covered.append(lower < design.truth < upper)
    return len(covered) / runs, np.mean(covered) if covered else np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["clumps", "coverage"])
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore", ok.OlskitWarning)
    if given.table == "clumps":
        cells = [(share, n) for n in SIZES for share in SHARES]
        print("| Bad rows | " + " | ".join(f"{share:.0%} of {n:,}" for share, n in cells) + " |")
        print("|---|" + "--:|" * len(cells))
        for name in CLUMPS:
            rates = (clump_found(name, *cell, given.runs, given.seed) for cell in cells)
            print(f"| {name} | " + " | ".join(f"{rate:.0%}" for rate in rates) + " |", flush=True)
        return
    print("| Design | Reassured | Coverage then |\n|---|--:|--:|")
    for design in (*TRAPS, *DESIGNS):
        share, coverage = reassured(design, given.runs, given.seed)
        held = f"{coverage:.0%}" if share else ""
        print(f"| {design.name} | {share:.0%} | {held} |", flush=True)


if __name__ == "__main__":
    main()
