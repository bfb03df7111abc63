"""The Gauss-Markov theorem by simulation, and how OLS fails as each assumption is broken.

python examples/gauss_markov.py [--samples 1000] [--figures FOLDER]
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import lfilter

import olskit as ok

SAMPLES = 1000
ROWS, SLOPE, SIGMA = 100, 2.0, 1.0
X = np.linspace(0, 4, ROWS)  # the same in every sample, and also the order in time
WAVE = np.cos(np.arange(ROWS))  # a second regressor, almost unrelated to x
LINE = 1 + SLOPE * X


@dataclass(frozen=True)
class Draws:
    """Estimates of the slope in many samples, with their classical 95% intervals."""

    slopes: np.ndarray
    se: np.ndarray
    covered: np.ndarray
    rival: np.ndarray  # what another estimator made of the same samples


def noise(rng):
    return rng.normal(0, SIGMA, ROWS)


def halves(data):
    """The slope between the means of the two halves: linear in y and unbiased, but not OLS."""
    (x0, x1), (y0, y1) = (data[name].reshape(2, -1).mean(axis=1) for name in "xy")
    return (y1 - y0) / (x1 - x0)


def all_hold(rng):
    data = {"x": X, "z": WAVE, "y": LINE + noise(rng)}
    return data, halves(data)


def bent(rng):
    """The slope is 2 where x is 0, and grows."""
    data = {"x": X, "z": WAVE, "y": LINE + 0.15 * X**2 + noise(rng)}
    return data, slope(ok.ols("y ~ x + I(x^2) + z", data, vcov="classical"))


def confounded(rng):
    hidden = 0.4 * X + 0.5 * noise(rng)
    data = {"x": X, "z": WAVE, "hidden": hidden, "y": LINE + hidden + 0.87 * noise(rng)}
    return data, slope(ok.ols("y ~ x + z + hidden", data, vcov="classical"))


def collinear(rng):
    data = {"x": X, "z": X + 0.3 * WAVE, "y": LINE + noise(rng)}
    return data, np.nan  # no unbiased linear estimator does better


def heteroscedastic(rng):
    sd = np.exp(1.1 * X)
    sd /= np.sqrt(np.mean(sd**2))
    data = {"x": X, "z": WAVE, "y": LINE + sd * noise(rng)}
    return data, slope(ok.ols("y ~ x + z", data, weights=sd**-2, vcov="classical"))


def autocorrelated(rng, rho=0.8):
    shocks = noise(rng) * np.append(1, np.full(ROWS - 1, np.sqrt(1 - rho**2)))
    data = {"x": X, "z": WAVE, "y": LINE + lfilter([1], [1, -rho], shocks)}
    sigma = rho ** np.abs(np.subtract.outer(np.arange(ROWS), np.arange(ROWS)))
    return data, slope(ok.gls("y ~ x + z", data, sigma=sigma))


#: Each world, and the rival that OLS meets in it.
WORLDS = {
    "All five hold": (all_hold, "two halves"),
    "Not linear": (bent, "with x²"),
    "Not exogenous": (confounded, "with the confounder"),
    "Nearly collinear": (collinear, None),
    "Unequal variances": (heteroscedastic, "WLS"),
    "Correlated errors": (autocorrelated, "GLS"),
}


def slope(fit):
    return fit.coef["x"]


def simulate(world, rng, samples):
    found = []
    for _ in range(samples):
        data, rival = world(rng)
        fit = ok.ols("y ~ x + z", data, vcov="classical")
        found.append((slope(fit), fit.se["x"], fit.test(f"x = {SLOPE}").p > 0.05, rival))
    return Draws(*np.array(found).T)


def junk(rng, samples, counts=(0, 10, 20, 40, 60)):
    """Mean R² and adjusted R² as columns of pure noise join the model."""
    found = []
    for _ in range(samples):
        columns = np.column_stack([X, rng.normal(size=(ROWS, max(counts)))])
        y = LINE + 2.5 * noise(rng)
        fits = [ok.ols(columns[:, : 1 + count], y, vcov="classical") for count in counts]
        found.append([(fit.r2, fit.r2_adj) for fit in fits])
    return np.array(counts), *np.mean(found, axis=0).T


def study(samples=SAMPLES):
    rng, design = np.random.default_rng(0), np.column_stack([np.ones(ROWS), X, WAVE])
    return {
        "theory": SIGMA * np.sqrt(np.linalg.inv(design.T @ design)[1, 1]),
        "draws": {name: simulate(world, rng, samples) for name, (world, _) in WORLDS.items()},
        "junk": junk(rng, max(samples // 10, 1)),
    }


def describe(found):
    print(f"The true slope is {SLOPE:g}, and σ²(XᵀX)⁻¹ makes its sd {found['theory']:.3f}.\n")
    print(f"{'':<18}{'mean':>7}{'sd':>7}{'its se':>8}{'covers':>8}   rival: mean, sd")
    for name, draws in found["draws"].items():
        own = f"{draws.slopes.mean():>7.3f}{draws.slopes.std():>7.3f}{draws.se.mean():>8.3f}"
        rival = WORLDS[name][1]
        other = f"{rival}: {draws.rival.mean():.3f}, {draws.rival.std():.3f}" if rival else ""
        print(f"{name:<18}{own}{draws.covered.mean():>8.0%}   {other}".rstrip())
    print("\nnoise columns     R²  adjusted")
    for count, r2, adjusted in zip(*found["junk"], strict=True):
        print(f"{count:>13}{r2:>7.3f}{adjusted:>10.3f}")


def draw_world(ax, name, draws):
    edges, rival = np.linspace(0.8, 3.2, 73), WORLDS[name][1]
    ax.hist(draws.slopes, edges, density=True, color="#2f6db0", alpha=0.75, label="OLS")
    if rival:
        ax.hist(draws.rival, edges, density=True, histtype="step", color="#d9560f", label=rival)
    across, se = np.linspace(edges[0], edges[-1], 400), draws.se.mean()
    claimed = np.exp(-(((across - draws.slopes.mean()) / se) ** 2) / 2) / se / np.sqrt(2 * np.pi)
    ax.plot(across, claimed, color="#1c2733", lw=1, ls="--", label="what its se claims")
    ax.axvline(SLOPE, color="#5d6b7a", linewidth=0.8)
    ax.set_title(f"{name}: {draws.covered.mean():.0%} cover", loc="left", size=10.5, weight="bold")
    ax.set(yticks=[], xlim=edges[[0, -1]], ylim=(0, max(ax.get_ylim()[1], 5.5)))
    ax.set_xlabel("Estimated slope", size=9.5)
    ax.spines["left"].set_visible(False)
    ax.legend(frameon=False, fontsize=8.5, loc="upper left", handlelength=1.3, borderaxespad=0)


def draw(found):
    figure = Figure(figsize=(13, 5.4), layout="constrained")
    grid = figure.add_gridspec(2, 4)
    for at, (name, draws) in enumerate(found["draws"].items()):
        draw_world(figure.add_subplot(grid[divmod(at, 3)]), name, draws)
    ax, (counts, r2, adjusted) = figure.add_subplot(grid[:, 3]), found["junk"]
    ax.plot(counts, r2, "o-", color="#d9560f", label="R²")
    ax.plot(counts, adjusted, "o-", color="#2f6db0", label="adjusted R²")
    ax.set(xlabel="Columns of noise", ylim=(0, 1))
    ax.set_title("R² rewards noise", loc="left", size=10.5, weight="bold")
    ax.legend(frameon=False, loc="upper left")
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=8.5)
    return figure


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=SAMPLES)
    parser.add_argument("--figures", type=Path, metavar="FOLDER")
    options = parser.parse_args(arguments)
    found = study(options.samples)
    describe(found)
    if options.figures:
        options.figures.mkdir(parents=True, exist_ok=True)
        draw(found).savefig(options.figures / "gauss-markov.png", dpi=100)
    return found


if __name__ == "__main__":
    main()
