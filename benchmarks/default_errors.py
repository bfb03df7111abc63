"""What the default covariance costs beside the named ones, and CR2 beside CR3, in CPU time.

Usage: python -m benchmarks.default_errors [flights.parquet]
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import polars as pl

import olskit as ok

ROWS = 1_000_000
FLIGHTS = "arr_delay ~ dep_delay + distance + carrier + origin + dest + C(month)"


def compare(name, fit, vcov, baseline, target, repeats=7):
    """The quickest of some alternating runs, each as far as the p-values."""
    best = dict.fromkeys((vcov, baseline), np.inf)
    for kind in [vcov, baseline] * repeats:
        began = time.process_time()
        _ = fit(vcov=kind).p
        best[kind] = min(best[kind], time.process_time() - began)
    times = " | ".join(f"{kind} {1000 * took:.3g} ms" for kind, took in best.items())
    print(f"| {name} | {times} | {best[vcov] / best[baseline]:.2f} | {target} |", flush=True)


def main(flights=None):
    warnings.simplefilter("ignore", ok.OlskitWarning)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(10, ROWS)).T, rng.normal(size=ROWS)
    print("| Work | Time | Beside | Ratio | At most |\n|---|--:|--:|--:|--:|")
    compare("100 × 5", partial(ok.ols, x[:100, :5].copy(), y[:100]), "auto", "HC3", "", 300)
    compare("1M × 10", partial(ok.ols, x, y), "auto", "HC3", 1.15)
    if flights:
        compare("Flights", partial(ok.ols, FLIGHTS, pl.read_parquet(flights)), "auto", "HC3", 1.15)
    for count, target in ((100_000, 1.3), (50, "")):
        fit = partial(ok.ols, x, y, cluster=rng.integers(count, size=ROWS))
        compare(f"1M × 10, {count:,} clusters", fit, "auto", "CR1", target)
    pairs = np.arange(400_000) // 2
    fit = partial(ok.ols, rng.normal(size=(400_000, 200)), y[:400_000], cluster=pairs)
    compare("400,000 × 200, 200,000 clusters", fit, "CR2", "CR3", 4, repeats=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
