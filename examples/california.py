"""California Housing: a funnel, a near-duplicate column, and what ridge does about it.

python examples/california.py [california.csv] [--figures FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import olskit as ok

FORMULA = "MedHouseVal ~ ."
RESAMPLES = 200
ALPHA = 1.0


def load(path=None):
    if path is not None:
        return pl.read_csv(path, infer_schema_length=None)
    from sklearn.datasets import fetch_california_housing

    found = fetch_california_housing()
    columns = dict(zip(found.feature_names, found.data.T, strict=True))
    return pl.DataFrame(columns | {"MedHouseVal": found.target})


def with_near_copy(homes, rng):
    noise = rng.normal(0, 0.001, len(homes))
    return homes.with_columns(MedInc2=2 * homes["MedInc"] + noise)


def resample(homes, copied, rng, resamples):
    """MedInc's coefficient in bootstrap resamples. `freq` says how often each row was drawn."""
    draws = {"OLS": [], "OLS with the copy": [], "Ridge with the copy": []}
    combined = []
    for _ in range(resamples):
        freq = np.bincount(rng.integers(len(homes), size=len(homes)), minlength=len(homes))
        fits = (
            ok.ols(FORMULA, homes, freq=freq, vcov="classical"),
            ok.ols(FORMULA, copied, freq=freq, vcov="classical"),
            ok.ridge(FORMULA, copied, freq=freq, alpha=ALPHA),
        )
        for values, fit in zip(draws.values(), fits, strict=True):
            values.append(fit.coef["MedInc"])
        combined.append([fit.coef["MedInc"] + 2 * fit.coef["MedInc2"] for fit in fits[1:]])
    return {name: np.array(values) for name, values in draws.items()}, np.array(combined).T


def study(path=None, resamples=RESAMPLES):
    rng, homes = np.random.default_rng(0), load(path)
    copied = with_near_copy(homes, rng)
    fit = ok.ols(FORMULA, homes)
    draws, combined = resample(homes, copied, rng, resamples)
    thirds = np.array_split(fit.residuals[np.argsort(fit.fitted)], 3)
    return {
        "fit": fit,
        "spread": [third.std() for third in thirds],
        "inflated": ok.ols(FORMULA, copied),
        "draws": draws,
        "combined": combined,
    }


def describe(found):
    fit, inflated = found["fit"], found["inflated"]
    print(fit)
    spreads = ", ".join(f"{value:.2f}" for value in found["spread"])
    print(f"\nThe funnel: residual sd in the low, middle and high thirds of the fit is {spreads}.")
    before, after = fit.vif(), inflated.vif()
    print(f"\n{'VIF':<12}{'as it is':>10}{'with 2 × MedInc + noise':>26}")
    for term, value in after.items():
        print(f"{term:<12}{f'{before[term]:.2f}' if term in before else '':>10}{value:>26,.2f}")
    print(f"\n{'MedInc across resamples':<26}{'mean':>9}{'sd':>9}")
    for name, values in found["draws"].items():
        print(f"{name:<26}{values.mean():>9.3f}{values.std(ddof=1):>9.3f}")
    for name, values in zip(("OLS", "Ridge"), found["combined"], strict=True):
        print(f"{name + ', MedInc + 2·MedInc2':<26}{values.mean():>9.3f}{values.std(ddof=1):>9.3f}")
    print("\nRidge is steady because it splits the effect evenly, not because it found the split.")


def draw(found):
    figure = Figure(figsize=(13, 3.9), layout="constrained")
    funnel, inflation, spread = figure.subplots(1, 3)
    found["fit"].plot("residuals", ax=funnel)
    found["inflated"].plot("vif", ax=inflation)
    rng = np.random.default_rng(0)
    colours = ("#2f6db0", "#d9560f", "#00916a")
    for row, (name, values) in enumerate(found["draws"].items()):
        heights = row + rng.uniform(-0.14, 0.14, len(values))
        spread.scatter(values, heights, 9, colours[row], alpha=0.5, linewidths=0)
        label = f"{name}: sd {values.std(ddof=1):.2g}"
        spread.text(0.02, row - 0.24, label, size=9.5, transform=spread.get_yaxis_transform())
    spread.set(ylim=(2.4, -0.5), yticks=[], xlabel="MedInc's coefficient")
    spread.set_title("Across resamples", loc="left", size=11, weight="bold", pad=19)
    spread.spines[["top", "right", "left"]].set_visible(False)
    spread.tick_params(labelsize=8.5)
    return figure


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv", nargs="?", help="scikit-learn's columns, with MedHouseVal")
    parser.add_argument("--resamples", type=int, default=RESAMPLES)
    parser.add_argument("--figures", type=Path, metavar="FOLDER")
    options = parser.parse_args(arguments)
    try:
        found = study(options.csv, options.resamples)
    except (ImportError, OSError) as error:
        parser.error(
            f"could not get the data ({error}). Give the path of a CSV with scikit-learn's "
            "columns and MedHouseVal, or install scikit-learn and go online to download it."
        )
    describe(found)
    if options.figures:
        options.figures.mkdir(parents=True, exist_ok=True)
        draw(found).savefig(options.figures / "california.png", dpi=100)
    return found


if __name__ == "__main__":
    main()
