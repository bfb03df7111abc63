"""Absorbed effects and QR against exact rational arithmetic, where float64 loses digits."""

from fractions import Fraction

import numpy as np
import pytest

import olskit as ok

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
ROWS = 24
rational = np.vectorize(Fraction, otypes=[object])


def awkward(kind):
    x, z, e = np.random.default_rng(1).normal(size=(3, ROWS))
    g, h, w = np.arange(ROWS) % 3, np.arange(ROWS) // 6, np.ones(ROWS)
    effect = g + h * 0.0
    match kind:
        case "far row":
            x[0] = 3e10
        case "heavy row":
            w[0] = 1e16
        case "heavy rows":
            w[[0, 7]] = 1e12, 1e9
        case "huge effects":
            effect = 1e11 * g
        case "little variation within":
            x = x + 1e11 * g
        case "nearly exact":
            e = e * 1e-11
    y = (2 * x if kind != "little variation within" else 0) - z + effect + e
    return {"x": x, "z": z, "g": g, "h": h, "w": w, "y": y}


def inverse(matrix):
    both = np.hstack([matrix, rational(np.eye(len(matrix)))])
    for j in range(len(matrix)):
        both[j] = both[j] / both[j, j]
        for i in set(range(len(matrix))) - {j}:
            both[i] = both[i] - both[i, j] * both[j]
    return both[:, len(matrix) :]


def exactly(data, two_way):
    dummies = [np.eye(3)[data["g"]], np.eye(4)[data["h"]][:, 1:]][: 1 + two_way]
    x = rational(np.column_stack([data["x"], data["z"], *dummies]))
    y, w = rational(data["y"]), rational(data["w"])
    bread = inverse((x.T * w) @ x)
    reach = bread @ (x.T * w)
    e = y - x @ (reach @ y)
    rss, tss = w @ e**2, w @ (y - w @ y / w.sum()) ** 2
    found = {
        "coef": reach @ y,
        "classical": bread.diagonal() * rss / (ROWS - x.shape[1]),
        "HC3": ((reach * e / (1 - (x * reach.T).sum(axis=1))) ** 2).sum(axis=1),
    }
    return {key: value[:2].astype(float) for key, value in found.items()} | {"tss": float(tss)}


KINDS = ["far row", "heavy row", "heavy rows", "huge effects", "little variation within"]


@pytest.mark.parametrize("kind", [*KINDS, "nearly exact"])
@pytest.mark.parametrize(
    ("formula", "solver", "vcov"),
    [
        ("y ~ x + z | g", "auto", "classical"),
        ("y ~ x + z | g", "auto", "HC3"),
        ("y ~ x + z | g", "qr", "HC3"),
        ("y ~ x + z | g + h", "auto", "classical"),
        ("y ~ x + z + C(g)", "auto", "HC3"),
        ("y ~ x + z + C(g)", "qr", "HC3"),
        ("y ~ x + z + C(g)", "svd", "classical"),
    ],
)
def test_every_route_keeps_the_digits(kind, formula, solver, vcov):
    data = awkward(kind)
    expected = exactly(data, "h" in formula)
    fit = ok.ols(formula, data, weights="w", vcov=vcov, solver=solver)
    np.testing.assert_allclose(fit.coef[["x", "z"]], expected["coef"], rtol=1e-8)
    np.testing.assert_allclose(fit.se[["x", "z"]] ** 2, expected[vcov], rtol=1e-6)
    assert fit.tss == pytest.approx(expected["tss"], rel=1e-8)


@pytest.mark.parametrize("absorbed", ["g", "g + h"])
def test_exact_fit_and_dependent_columns_are_still_seen(absorbed):
    data = awkward("plain")
    data |= {"y": 2 * data["x"] + data["g"] / 3, "v": data["x"] / 3 + np.sqrt(data["g"])}
    fit = ok.ols(f"y ~ x + v + sqrt(g) | {absorbed}", data)
    assert (fit.rss, list(fit.aliased)) == (0, ["v", "sqrt(g)"])


@pytest.mark.parametrize("absorbed", ["g", "g + h"])
def test_refined_fit_serves_every_later_question(absorbed):
    data = awkward("huge effects")
    plain = data | {"y": data["y"] - 1e11 * data["g"]}  # exact, as the two are so near
    found, expected = (ok.ols(f"y ~ x + z | {absorbed}", d) for d in (data, plain))
    np.testing.assert_allclose(found.residuals, expected.residuals, atol=1e-10)
    np.testing.assert_allclose(found.se, expected.se, rtol=1e-10)
    np.testing.assert_allclose(found.with_vcov("HC1").se, expected.with_vcov("HC1").se, rtol=1e-10)
    np.testing.assert_allclose(found.predict(data), found.fitted, atol=1e-3)
    assert found.audit()["normality"].status == expected.audit()["normality"].status
    found, expected = (ok.iv(f"y ~ 1 | {absorbed} | x ~ z", d) for d in (data, plain))
    np.testing.assert_allclose(found.se, expected.se, rtol=1e-9)
