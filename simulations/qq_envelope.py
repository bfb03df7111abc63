"""How often normal errors leave the Q-Q plot's envelope. Prints a Markdown table.

python simulations/qq_envelope.py [SAMPLES]
"""

import sys

import numpy as np

import olskit as ok
from olskit.report.views.input import PlotInput
from olskit.report.views.quantiles import envelope, normal_quantiles


def share_inside(rows, samples, seed=0):
    """Of fits with 3 regressors, the share whose every point is inside."""
    rng, inside, bounds = np.random.default_rng(seed), 0, None
    for _ in range(samples):
        fit = ok.ols(rng.normal(size=(rows, 3)), rng.normal(size=rows), vcov="classical")
        found = normal_quantiles(PlotInput(fit._result))
        if bounds is None or not np.array_equal(bounds[0], found.expected):
            bounds = found.expected, *envelope(found.expected, found.count)
        inside += bool(((bounds[1] <= found.observed) & (found.observed <= bounds[2])).all())
    return inside / samples


if __name__ == "__main__":
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| Rows | Samples wholly inside |\n|---|---|")
    for rows in (30, 300, 3_000, 30_000):
        print(f"| {rows:,} | {share_inside(rows, samples):.1%} |", flush=True)
