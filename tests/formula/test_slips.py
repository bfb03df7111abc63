"""Formulas that cannot be what was meant are refused with their mend, and their neighbours fit."""

import re

import numpy as np
import pytest

import olskit as ok
from olskit.formula.terms import parse

DATA = dict(zip("yxzevw", np.random.default_rng(0).uniform(1, 2, (6, 60)), strict=True))
DATA["g"] = np.arange(60) % 3


@pytest.mark.parametrize(
    "term",
    [
        "1/x",
        "x/1",
        "1*x",
        "x:1",
        "x*x",
        "x/x",
        "x*z*x",
        "1/(x+z)",
        "1/x/z",
        "x/(1+z)",
        "(1+x)/z",
        "(x+1)^2",
        "x*(1+x)",
        "(x-1)*z",
        "1/log(x)",
        "log(x)*log(x)",
    ],
)
def test_arithmetic_outside_i_is_refused_with_a_mend_that_fits(term):
    mend = f"I({term.replace(':', '*')})"
    with pytest.raises(ok.OlskitError, match=re.escape(f"Write {mend}")):
        ok.ols(f"y ~ v + {term}", DATA)
    assert len(ok.ols(f"y ~ v + {mend}", DATA, solver="svd").names) == 3


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ . - X", "no column `X`. Did you mean `x`"),
        ("y ~ . - (x + Z)", "no column `Z`"),
        ("y ~ .^2 - x:Z", "no column `Z`"),
        ("y ~ x - z", "not there"),
        ("y ~ 1 - x", "not there"),
        ("y ~ . - log(x)", "not there"),
        ("y ~ x + C(g) - g", "Spell it as it was added"),
        ("y ~ x + z - x:z", "not there"),
        ("y ~ -z + x + z", "left to right"),
        ("y ~ x + z + (v - z)", "left to right"),
    ],
)
def test_removing_what_is_not_there_is_refused(formula, message):
    with pytest.raises(ok.OlskitError, match=message):
        ok.ridge(formula, DATA)


@pytest.mark.parametrize(
    ("formula", "count"),
    [
        ("y ~ . - w - y", 6),
        ("y ~ . - g | g", 4),
        ("y ~ x*z - z:x", 3),
        ("y ~ 0 + x - 1", 1),
        ("y ~ C(g)/x", 6),
        ("y ~ (1 + x):z", 3),
        ("y ~ x*(x + z)", 4),
    ],
)
def test_sound_algebra_still_fits(formula, count):
    assert len(ok.ols(formula, DATA, weights="w").names) == count


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + e:x | e ~ z", "its own instrument"),
        ("y ~ I(e^2) | e ~ z", "its own instrument"),
        ("y ~ e | log(e) ~ z", "its own instrument"),
        ("y ~ diff(e) | e ~ z", "its own instrument"),
        ("y ~ x | e ~ z + e:z", "cannot be an instrument"),
        ("y ~ x | e ~ log(e)", "cannot be an instrument"),
        ("y ~ x | e ~ 1/z", r"I\(1/z\)"),
        ("y ~ x | e ~ z - v", "not there"),
    ],
)
def test_endogenous_column_cannot_instrument_itself(formula, message):
    with pytest.raises(ok.OlskitError, match=message):
        ok.iv(formula, DATA, time=ok.ROW_ORDER)


@pytest.mark.parametrize(
    "formula", ["y ~ x | e + e:x ~ z + z:x", "y ~ x | e ~ lag(e)", "y ~ x | diff(e) ~ lag(e, 2)"]
)
def test_lags_and_exogenous_parts_may_instrument(formula):
    assert ok.iv(formula, DATA, time=ok.ROW_ORDER).method == "2SLS"


def test_variance_formula_is_checked_too():
    with pytest.raises(ok.OlskitError, match=r"I\(1/x\)"):
        ok.gls("y ~ x", DATA, variance="1/x")


def test_formula_of_a_saved_model_is_read_as_it_was_fitted():
    assert parse("y ~ 1/x - z").terms == parse("y ~ x").terms
