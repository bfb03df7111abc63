"""A summary reads well at any scale, and for every estimator."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest

import olskit as ok
from olskit.report.numbers import number, share
from olskit.report.text import on_the_point, width

rng = np.random.default_rng(0)
DATA = {name: rng.uniform(1, 2, 40) for name in ("y", "x", "z", "w")} | {"g": np.arange(40) % 4}


def test_a_small_fit_is_shown_in_full():
    data = {"x": [1, 2, 3, 4, None], "y": [3, 5, 7, 10, 1]}
    assert str(ok.ols("y ~ x", data, vcov="classical")).splitlines() == [
        "OLS: y ~ x",
        "",
        "Rows:            4 used, 1 dropped (1 missing x)",
        "Standard errors: classical",
        "",
        "            coef     se      t      p      2.5%   97.5%",
        "-------------------------------------------------------",
        "Intercept  0.5000  0.4743   1.05  0.4024  -1.541  2.541",
        "x          2.300   0.1732  13.28  0.0056   1.555  3.045",
        "-------------------------------------------------------",
        "R² 0.9888, adjusted 0.9832; residual sd 0.3873 on 2 df",
        "F = 176.3 on 1 and 2 df, p = 0.0056",
        "Log-likelihood -0.5, AIC 7.0, BIC 5.1",
        "",
        "Notes",
        "- Missing values cost 1 row (20%): 1 for `x`. To keep them, write impute(x).",
    ]


@pytest.mark.parametrize("scale", [1e-30, 1e-7, 1e-3, 1, 1e5, 1e9, 1e30])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_printed_numbers_are_right_to_a_tenth_of_the_standard_error(scale, offset):
    fit = ok.ols("y ~ x", DATA | {"y": (DATA["y"] + offset) * scale})
    for name, coef, se, *_ in fit.summary().table[1:]:
        assert abs(float(coef.replace(",", "")) - fit.coef[name]) < fit.se[name] / 10
        assert float(se.replace(",", "")) == pytest.approx(fit.se[name], rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.99996, "1.000"),
        (-0.0, "0"),
        (1234567.8, "1,234,568"),
        (1e-5, "1.000e-05"),
        (math.nan, "-"),
    ],
)
def test_number_keeps_four_digits(value, text):
    assert number(value) == text


def test_r2_is_not_rounded_up_to_one_or_down_to_minus_zero():
    assert [share(0.9999994), share(-1e-9), share(-1e9)] == ["0.99999940", "0.0000", "-1.000e+09"]


def test_points_are_in_line():
    assert on_the_point(["-1,200", "0.25", "(3.5)"]) == ["-1,200   ", "     0.25", "    (3.5)"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ok.ols("y ~ x", DATA, weights="w"), "Weights: w"),
        (lambda: ok.ols("y ~ x | g", DATA), "Absorbed: g (4 levels)"),
        (lambda: ok.ols("y ~ 1 | g", DATA), "(4 clusters) R²"),
        (lambda: ok.ols("y ~ 0 + x", DATA), "Uncentred R²"),
        (lambda: ok.iv("y ~ 1 | x ~ z + w", DATA), "First stage of x: F ="),
        (lambda: ok.gls("y ~ x", DATA, sigma=DATA["w"]), "covariance as given"),
        (lambda: ok.gls("y ~ x", DATA, variance="log(w)"), "Log variance: constant"),
        (lambda: ok.gls("y ~ x", DATA, ar=1, time=ok.ROW_ORDER, method="reml"), "Restricted log"),
        (lambda: ok.ridge("y ~ x + z", DATA), "chosen by leave-one-out"),
        (lambda: ok.lasso("y ~ x + z", DATA, alpha=9), "0 of 2 slopes kept"),
    ],
)
def test_each_estimator_says_what_is_particular_to_it(make, words):
    fit = make()
    assert words in " ".join(str(fit).split())
    assert max(map(len, str(fit).splitlines())) <= 88
    assert fit.method in "".join(ElementTree.fromstring(fit._repr_html_()).itertext())


def test_wide_characters_keep_the_columns_straight():
    lines = str(ok.ols("y ~ 温度 + e\u0301", DATA | {"温度": DATA["x"], "e\u0301": DATA["z"]}))
    rows = lines.split("-\n")[1].splitlines()[:3]
    assert len({width(row[: row.index(".")]) for row in rows}) == 1


def test_names_stay_text():
    name = "<script>$a$\x1b[2J"
    fit = ok.ols(f"y ~ `{name}`", DATA | {name: DATA["x"]})
    assert "\x1b" not in str(fit)
    assert "<script>" not in fit._repr_html_()
    assert "$a$" not in fit._repr_html_()
