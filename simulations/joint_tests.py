"""How often the default F test of all slopes rejects at 5%, with no effect and with one.

python simulations/joint_tests.py [DRAWS]
"""

import sys
import warnings
from functools import partial

import numpy as np

import olskit as ok

LARGE = [50] * 4


def factor(sizes, rng, effect, formula="y ~ C(g)", small_sd=1, cluster_rows=None):
    g = np.repeat(np.arange(len(sizes)), sizes)
    errors = rng.normal(size=len(g)) * np.where(np.array(sizes) < 10, small_sd, 1)[g]
    clusters = cluster_rows and np.arange(len(g)) // cluster_rows
    errors += rng.normal(size=len(g))[clusters] if cluster_rows else 0
    y = effect * rng.normal(size=len(sizes))[g] + errors
    return ok.ols(formula, {"y": y, "g": g, "x": rng.normal(size=len(g))}, cluster=clusters)


def numbers(rows, width, rng, effect):
    x = rng.normal(size=(rows, width))
    return ok.ols(x, effect * x[:, 0] + rng.normal(size=rows))


def clustered(count, width, rng, effect):
    cluster = np.repeat(np.arange(count), 20)
    x = rng.normal(size=(len(cluster), width)) / 2 + rng.normal(size=(count, width))[cluster]
    errors = rng.normal(size=len(cluster)) + rng.normal(size=count)[cluster] / 2
    return ok.ols(x, effect * x[:, 0] + errors, cluster=cluster)


DESIGNS = {
    "4 levels of 50 rows, 5 of 2": partial(factor, LARGE + [2] * 5),
    "The same, with 3 times the noise in the small": partial(factor, LARGE + [2] * 5, small_sd=3),
    "4 of 50, 5 of 3": partial(factor, LARGE + [3] * 5),
    "4 of 50, 4 of 3, each with a slope": partial(factor, LARGE + [3] * 4, formula="y ~ C(g) * x"),
    "2 of 50, 5 of 6": partial(factor, [50] * 2 + [6] * 5),
    "20 of 9, 8 of 4": partial(factor, [9] * 20 + [4] * 8),
    "20 of 20, 20 of 7": partial(factor, [20] * 20 + [7] * 20),
    "30 of 3": partial(factor, [3] * 30),
    "60 levels of 200/rank rows": partial(factor, 200 // np.arange(1, 61)),
    "4 levels of 20 clusters, 5 of 2": partial(factor, [100] * 4 + [10] * 5, cluster_rows=5),
    "20 rows, 3 regressors": partial(numbers, 20, 3),
    "100 rows, 10 regressors": partial(numbers, 100, 10),
    "100 rows, 20 regressors": partial(numbers, 100, 20),
    "8 clusters, 3 regressors": partial(clustered, 8, 3),
    "50 clusters, 18 regressors": partial(clustered, 50, 18),
}


def main(draws=1000):
    warnings.simplefilter("ignore", ok.OlskitWarning)
    print("| Design | No effect | An effect |\n|---|--:|--:|")
    for name, design in DESIGNS.items():
        rng = np.random.default_rng(0)
        size, power = (
            np.mean([design(rng, effect).f_p < 0.05 for _ in range(count)])
            for effect, count in ((0, draws), (1, draws // 5))
        )
        print(f"| {name} | {size:.1%} | {power:.0%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
