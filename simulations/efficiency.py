"""The variance of WLS and GLS slopes beside that of OLS, and how often their intervals cover.

Usage: python simulations/efficiency.py [replications]
"""

import sys

import numpy as np
from scipy.linalg import toeplitz

import olskit as ok

ROWS = 200
SERIAL = toeplitz(0.7 ** np.arange(ROWS))
ROOT = np.linalg.cholesky(SERIAL)


def unequal(rng):
    x, e = rng.normal(size=(2, ROWS))
    return {"x": x, "y": 1 + x + e * np.exp(x / 2), "w": np.exp(-x)}


def serial(rng):
    x, e = rng.normal(size=(2, ROWS)) @ ROOT.T
    return {"x": x, "y": 1 + x + e, "t": np.arange(ROWS)}


# Each setting, how to draw it, and the fits to compare. OLS comes first.
SETTINGS = {
    "Variance exp(x)": (
        unequal,
        {
            "OLS, HC3": (ok.ols, {}),
            "WLS, true weights": (ok.ols, {"weights": "w"}),
            "Feasible WLS": (ok.gls, {"variance": "x"}),
        },
    ),
    "AR(1), 0.7": (
        serial,
        {
            "OLS, HAC": (ok.ols, {"vcov": "HAC", "time": "t"}),
            "GLS, true sigma": (ok.gls, {"sigma": SERIAL}),
            "AR(1), ML": (ok.gls, {"ar": 1, "time": "t"}),
            "AR(1), REML": (ok.gls, {"ar": 1, "time": "t", "method": "reml"}),
            "Prais-Winsten": (ok.gls, {"ar": 1, "time": "t", "method": "prais"}),
        },
    ),
}


def efficiency(setting, replications):
    """Fit → its slope's mean squared error over that of OLS, and its intervals' coverage."""
    draw, fits = SETTINGS[setting]
    rng = np.random.default_rng(list(SETTINGS).index(setting))
    sums = np.zeros((len(fits), 2))
    for _ in range(replications):
        data = draw(rng)
        for at, (estimator, options) in enumerate(fits.values()):
            fit = estimator("y ~ x", data, **options)
            _, lower, upper = fit.conf_int().row(1)
            sums[at] += (fit.coef["x"] - 1) ** 2, lower < 1 < upper
    return dict(zip(fits, sums / [sums[0, 0], replications], strict=True))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2_000
    print("| Errors | Fit | Variance, OLS = 1 | Coverage |\n|---|---|---|---|")
    for name in SETTINGS:
        for method, (ratio, covered) in efficiency(name, count).items():
            print(f"| {name} | {method} | {ratio:.2f} | {covered:.1%} |", flush=True)
