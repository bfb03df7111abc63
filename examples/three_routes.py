"""Three routes to least squares: where they agree, where they part, and what they all compute.

python examples/three_routes.py [--figures FOLDER]
"""

import argparse
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import olskit as ok

ROUTES = {"normal": "#d9560f", "qr": "#00916a", "svd": "#b85c94", "auto": "#2f6db0"}
POINTS = {"x": [1.0, 2.0, 3.0], "y": [2.0, 2.0, 4.0]}


def conditioned(rng, condition, rows=60, columns=5):
    """X with this condition number, and a y that it fits almost exactly."""
    left = np.linalg.qr(rng.normal(size=(rows, columns)))[0]
    right = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    x = left * np.geomspace(1, 1 / condition, columns) @ right
    return x, x @ np.arange(1.0, columns + 1)


def exact_solution(x, y):
    """The normal equations in fractions, so with no rounding at all."""
    rows = np.vectorize(Fraction)(np.column_stack([x, y]))
    system = rows[:, :-1].T @ rows
    for i in range(len(system)):
        system[i] /= system[i, i]
        for j in range(len(system)):
            if j != i:
                system[j] -= system[j, i] * system[i]
    return system[:, -1].astype(float)


def correct_digits(x, y, solver, truth):
    """NaN if the route refuses, or drops a column."""
    try:
        with warnings.catch_warnings(action="ignore", category=ok.OlskitWarning):
            coef = np.asarray(ok.ols(x, y, intercept=False, solver=solver, vcov="classical").coef)
    except ok.OlskitError:
        return np.nan
    return -np.log10(np.maximum(np.linalg.norm(coef - truth) / np.linalg.norm(truth), 1e-16))


def routes():
    rng, conditions = np.random.default_rng(0), 10.0 ** np.arange(13)
    digits = {solver: [] for solver in ROUTES}
    for condition in conditions:
        x, y = conditioned(rng, condition)
        truth = exact_solution(x, y)
        for solver, found in digits.items():
            found.append(correct_digits(x, y, solver, truth))
    return conditions, {solver: np.array(found) for solver, found in digits.items()}


def study():
    twice = POINTS | {"copy": POINTS["x"]}
    with warnings.catch_warnings(action="ignore", category=ok.OlskitWarning):
        aliased = ok.ols("y ~ 0 + x + copy", twice)
        shortest = ok.ols("y ~ 0 + x + copy", twice, solver="svd")
    conditions, digits = routes()
    return {
        "line": ok.ols("y ~ 0 + x", POINTS),
        "aliased": aliased,
        "shortest": shortest,
        "conditions": conditions,
        "digits": digits,
    }


def describe(found):
    line, digits = found["line"], found["digits"]
    slope = Fraction(line.coef["x"]).limit_denominator(1000)
    print(f"Through the origin, (1, 2), (2, 2) and (3, 4) give the slope {slope}.")
    print(f"Its residuals are at right angles to x: x·e = {line.residuals @ POINTS['x']:.0e}.")
    print(f"The projection onto x, times 14:\n{(14 * line.projection.to_dense()).round(12)}")
    print(f"\nWith x twice, the later column is aliased: {found['aliased'].coef.to_dict()}")
    print(f"The SVD gives the shortest answer instead: {found['shortest'].coef.to_dict()}")
    print("\nCorrect digits, against exact arithmetic")
    print("condition" + "".join(f"{solver:>9}" for solver in digits))
    for condition, *row in zip(found["conditions"], *digits.values(), strict=True):
        cells = ("refused" if np.isnan(value) else f"{value:.1f}" for value in row)
        print(f"{condition:>9.0e}" + "".join(f"{cell:>9}" for cell in cells))


def draw_digits(ax, found):
    for solver, digits in found["digits"].items():
        marker = "x--" if solver == "svd" else "o-"
        ax.semilogx(found["conditions"], digits, marker, color=ROUTES[solver], ms=4, label=solver)
    last = np.flatnonzero(np.isfinite(found["digits"]["normal"]))[-1]
    end = found["conditions"][last], found["digits"]["normal"][last]
    ax.annotate("then refuses", end, (7, -3), textcoords="offset points", color=ROUTES["normal"])
    ax.set(xlabel="Condition number of X", ylabel="Correct digits", ylim=(0, 17))
    ax.legend(frameon=False, loc="lower left")


def draw_projection(ax, line):
    """The plane that holds x and y, with x along the page."""
    length, fitted = np.linalg.norm(POINTS["x"]), np.linalg.norm(line.fitted)
    height = np.linalg.norm(line.residuals)
    ax.axhline(0, color="#aab4bf", linewidth=1, zorder=0)
    for start, end, colour in (
        ((0, 0), (fitted, height), "#1c2733"),
        ((0, 0), (fitted, 0), "#2f6db0"),
        ((fitted, 0), (fitted, height), "#d9560f"),
    ):
        arrow = {"arrowstyle": "-|>", "color": colour, "lw": 2, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", end, start, arrowprops=arrow)
    ax.plot(fitted - np.array([0.25, 0.25, 0]), np.array([0, 0.09, 0.09]), color="#5d6b7a", lw=0.8)
    ax.plot(length, 0, "o", color="#1c2733", ms=4)
    ax.text(length, 0.05, "x = (1, 2, 3)", ha="center")
    ax.text(fitted / 2, height / 2 + 0.06, "y = (2, 2, 4)", ha="right")
    ax.text(fitted, -0.14, "Py = 9/7 · x", ha="right", color="#2f6db0")
    ax.text(fitted + 0.12, height / 2, "e = y − Py", color="#d9560f")
    ax.text(-0.4, -0.14, "all multiples of x", color="#5d6b7a")
    ax.set(xlim=(-0.5, 6.4), ylim=(-0.4, 1.3))
    ax.axis("off")


def draw_shortest(ax, found):
    slope, shortest = found["line"].coef["x"], np.asarray(found["shortest"].coef)
    angles = np.linspace(0, 2 * np.pi, 200)
    radius = np.linalg.norm(shortest)
    ax.plot(radius * np.cos(angles), radius * np.sin(angles), color="#aab4bf", ls="--", lw=1)
    ax.axline((slope, 0), (0, slope), color="#2f6db0")
    ax.plot(*shortest, "o", color="#d9560f")
    ax.plot(slope, 0, "o", color="#1c2733")
    ax.plot(0, 0, "+", color="#5d6b7a")
    ax.text(*(shortest + 0.05), "svd: 9/14 each", color="#d9560f")
    ax.text(slope + 0.06, 0.04, "auto: 9/7, aliased")
    ax.text(0.1, 1.3, "all of these fit equally well", color="#2f6db0")
    ax.set(xlim=(-0.3, 2.3), ylim=(-0.3, 1.6), aspect="equal", anchor="N")
    ax.set(xlabel="Coefficient of x", ylabel="Coefficient of its copy")


def draw(found):
    figure = Figure(figsize=(13, 3.7), layout="constrained")
    axes = figure.subplots(1, 3)
    draw_digits(axes[0], found)
    draw_shortest(axes[1], found)
    draw_projection(axes[2], found["line"])
    titles = ("The routes part", "A duplicated column", "The fit is a projection")
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, loc="left", size=11, weight="bold")
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=8.5)
    return figure


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--figures", type=Path, metavar="FOLDER")
    options = parser.parse_args(arguments)
    found = study()
    describe(found)
    if options.figures:
        options.figures.mkdir(parents=True, exist_ok=True)
        draw(found).savefig(options.figures / "three-routes.png", dpi=100)
    return found


if __name__ == "__main__":
    main()
