"""Digits, against NIST's certified values and against exact arithmetic."""

import json

import numpy as np
import pytest

import olskit as ok
from olskit.data.opening import Streamed
from tests.exact import digits, exact_fit
from tests.reference import reference

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{j}" for j in range(1, 6)]


def fit_nist(name, chunk_rows=None):
    certified = json.loads(reference("nist/certified.json").read_text())[name]
    terms = f"poly(x, {certified['degree']}, raw=True)" if "degree" in certified else "."
    data = reference(f"nist/{name}.csv")
    data = data if chunk_rows is None else Streamed(data, chunk_rows)
    formula = f"y ~ {int(certified['intercept'])} + {terms}"
    return ok.ols(formula, data, vcov="classical"), certified


@pytest.mark.parametrize("chunk_rows", [None, 7])
@pytest.mark.parametrize("name", NIST)
def test_nist_set_keeps_its_digits(name, chunk_rows):
    fit, certified = fit_nist(name, chunk_rows)
    assert digits(fit.coef, certified["coef"]) >= 12
    assert digits(fit.se, certified["se"]) >= 11
    assert digits(fit.sigma, certified["sigma"]) >= 11
    assert digits(fit.r2, certified["r2"]) >= 12


def test_nist_mean_of_worst_coefficients():
    fits = map(fit_nist, NIST)
    assert np.mean([digits(fit.coef, certified["coef"]) for fit, certified in fits]) >= 13.5


def ill_conditioned(rng, size):
    left, right = (np.linalg.qr(rng.normal(size=shape))[0] for shape in ((40, 5), (5, 5)))
    return left * np.geomspace(1, 1 / size, 5) @ right


def offset(rng, size):
    return rng.normal(size=(40, 5)) + size * rng.uniform(0.1, 1, 5) * rng.choice([-1, 1], 5)


def scaled(rng, size):
    return rng.normal(size=(40, 5)) * rng.permutation(np.geomspace(1 / size, size, 5))


FAMILIES = [(ill_conditioned, 10.0**j) for j in range(1, 11)]
FAMILIES += [(family, 10.0**j) for family in (offset, scaled) for j in range(0, 13, 2)]


@pytest.mark.parametrize("noise", [1, 1e-7])
@pytest.mark.parametrize(("family", "size"), FAMILIES)
def test_generated_design_agrees_with_exact_arithmetic(family, size, noise):
    rng = np.random.default_rng(int(np.log10(size)))
    x = family(rng, size)
    y = 3 + x @ (rng.normal(size=5) / x.std(axis=0)) + noise * rng.normal(size=40)
    coef, classical, hc3 = exact_fit(x, y)
    fit = ok.ols(x, y)
    assert digits(fit.coef, coef) >= 10
    assert digits(fit.se, hc3) >= 8
    assert digits(fit.with_vcov("classical").se, classical) >= 10


@pytest.mark.parametrize("solver", ["auto", "normal", "qr", "svd"])
def test_every_solver_agrees_on_a_tame_design(solver):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 5)), rng.normal(size=40)
    coef, _, hc3 = exact_fit(x, y)
    fit = ok.ols(x, y, solver=solver)
    assert min(digits(fit.coef, coef), digits(fit.se, hc3)) >= 12


def test_california_housing_has_its_known_answer():
    fit = ok.ols("MedHouseVal ~ .", reference("california/california.csv"))
    assert digits([fit.r2, fit.coef["Intercept"]], [0.606232685199805, -36.94192020718444]) >= 12


@pytest.mark.parametrize("blur", [0, 1e-9])
@pytest.mark.parametrize("size", [10**4, 10**6, 10**9])
def test_whole_numbers_keep_their_digits_whether_or_not_their_sums_are_exact(size, blur):
    rng = np.random.default_rng(0)
    base = rng.integers(-size, size, 40)
    x = np.column_stack([base, base + rng.integers(0, 2, 40)]).astype(float)
    x[-1, 0] += blur * size
    y = rng.integers(0, 9, 40)
    coef, classical, _ = exact_fit(x, y)
    fit = ok.ols(x, y, vcov="classical")
    assert min(digits(fit.coef, coef), digits(fit.se, classical)) >= 11


def test_hac_with_no_lags_is_hc1_on_an_ill_conditioned_design():
    t = np.arange(12_000)
    data = {"x": 1.7e9 + t, "t": t, "y": np.cos(t)}
    hac = ok.ols("y ~ poly(x, 2, raw=True)", data, time="t", lags=0)
    assert digits(hac.se, hac.with_vcov("HC1").se) >= 10


@pytest.mark.parametrize("code", [1e3, 1e5, 999_999, 99_999_999])
def test_hc3_keeps_its_digits_beside_a_missing_value_code(code):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 2)), rng.normal(size=60)
    x[-1, 0] = code
    assert digits(ok.ols(x, y).se, exact_fit(x, y)[2]) >= 7


def test_hc3_beside_a_missing_value_code_is_the_same_with_weights_and_absorbed_effects():
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=60) for name in "xyz"}
    data |= {"g": np.arange(60) % 5, "w": rng.uniform(1, 3, 60)}
    data["x"][-1] = 999_999
    full = ok.ols("y ~ x + z + C(g)", data, weights="w")
    without = [full.refit(drop_rows=[row], vcov="classical").coef for row in range(60)]
    jackknife = np.linalg.norm(np.subtract(without, full.coef), axis=0)
    assert digits(full.se, jackknife) >= 7
    assert digits(ok.ols("y ~ x + z | g", data, weights="w", vcov="HC3").se, jackknife[1:3]) >= 7
