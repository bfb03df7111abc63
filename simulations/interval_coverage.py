"""How often each covariance's 95% interval holds the true slope, in the setting it is meant for.

Usage: python simulations/interval_coverage.py [replications]
"""

import sys
from functools import partial

import numpy as np
from scipy.signal import lfilter

import olskit as ok

BURN_IN = 100


def independent(rng, rows, unequal):
    x = rng.normal(size=rows)
    return {"x": x, "e": rng.normal(size=rows) * (0.5 + np.abs(x) if unequal else 1)}


def clustered(rng, sizes):
    group = np.repeat(np.arange(len(sizes)), sizes)
    x, e = rng.normal(size=(2, len(group))) + rng.normal(size=(2, len(sizes)))[:, group]
    return {"x": x, "e": e, "unit": group}


def autoregressive(rng, shape, rho=0.5):
    """Series of unit variance along the last axis."""
    shocks = rng.normal(size=(*shape[:-1], BURN_IN + shape[-1])) * np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks)[..., BURN_IN:]


def panel(rng, units, periods, by_unit=False, by_period=None):
    """x and e are alike: AR(1) within units, or noise plus shocks that units or periods share."""
    if by_period is None:
        values = autoregressive(rng, (2, units, periods))
    else:
        values = rng.normal(size=(2, units, periods)) + by_unit * rng.normal(size=(2, units, 1))
        values += autoregressive(rng, (2, 1, periods), by_period)
    unit, time = np.divmod(np.arange(units * periods), periods)
    return {"x": values[0].ravel(), "e": values[1].ravel(), "unit": unit, "time": time}


# Each setting, how to draw it, and the covariances to try there beside the classical one.
SETTINGS = {
    "Equal variances, 50 rows": (partial(independent, rows=50, unequal=False), [{"vcov": "HC3"}]),
    "Unequal variances, 500 rows": (
        partial(independent, rows=500, unequal=True),
        [{"vcov": f"HC{j}"} for j in range(4)],
    ),
    "Unequal variances, 50 rows": (
        partial(independent, rows=50, unequal=True),
        [{"vcov": f"HC{j}"} for j in range(4)],
    ),
    "100 clusters of 10 rows": (
        partial(clustered, sizes=[10] * 100),
        [{"vcov": "CR1", "cluster": "unit"}],
    ),
    "12 clusters of 5 to 38 rows": (
        partial(clustered, sizes=range(5, 39, 3)),
        [{"vcov": f"CR{j}", "cluster": "unit"} for j in (1, 2, 3)],
    ),
    "Shocks to 50 units and 50 periods, clustered both ways": (
        partial(panel, units=50, periods=50, by_unit=True, by_period=0.0),
        [{"vcov": "CR1", "cluster": ["unit", "time"]}],
    ),
    "AR(1), 1,000 periods": (
        partial(panel, units=1, periods=1_000),
        [{"vcov": "HAC", "time": "time"}],
    ),
    "AR(1), 100 periods": (partial(panel, units=1, periods=100), [{"vcov": "HAC", "time": "time"}]),
    "AR(1) within 20 units, 50 periods": (
        partial(panel, units=20, periods=50),
        [{"vcov": "HAC", "time": "time", "unit": "unit"}],
    ),
    "AR(1) shocks shared by 10 units, 200 periods": (
        partial(panel, units=10, periods=200, by_period=0.5),
        [{"vcov": "DK", "time": "time"}],
    ),
}


def coverage(setting, replications):
    """Covariance → the share of its intervals that cover."""
    draw, choices = SETTINGS[setting]
    rng = np.random.default_rng(list(SETTINGS).index(setting))
    covered = np.zeros(1 + len(choices))
    for _ in range(replications):
        data = draw(rng)
        plain = ok.ols("y ~ x", data | {"y": 1 + data["x"] + data["e"]}, vcov="classical")
        for at, fit in enumerate([plain, *(plain.with_vcov(**choice) for choice in choices)]):
            _, lower, upper = fit.conf_int().row(1)
            covered[at] += lower < 1 < upper
    kinds = ["classical", *(choice["vcov"] for choice in choices)]
    return dict(zip(kinds, covered / replications, strict=True))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2_000
    print("| Setting | Classical | Robust |\n|---|---|---|")
    for name in SETTINGS:
        (_, classical), *robust = coverage(name, count).items()
        shares = ", ".join(f"{kind} {share:.1%}" for kind, share in robust)
        print(f"| {name} | {classical:.1%} | {shares} |", flush=True)
