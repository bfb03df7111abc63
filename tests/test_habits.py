"""Each habit from another tool gets olskit's spelling, and that spelling runs."""

import re

import numpy as np
import pytest

import olskit as ok
from olskit.habits import HABITS

rng = np.random.default_rng(0)
G, T = np.divmod(np.arange(120), 12)
Z = rng.normal(size=120)
DATA = {"g": G, "t": T, "z": Z, "x": Z + rng.normal(size=120), "w": rng.uniform(1, 2, 120)}
DATA |= {"y": DATA["x"] + rng.normal(size=120), "count": rng.negative_binomial(2, 0.4, 120)}
DATA |= {"event": rng.integers(0, 2, 120), "net sales": rng.normal(size=120)}
PANEL = {"time": "t", "unit": "g"}

# For the habits whose patterns are not plain words.
TYPED = {
    "attribute": ["intercept_", "pvalues", "resid", "t_test"],
    "estimator": ["Probit"],
    "attribute of several fits": ["params"],
    "keyword of a method": [],
    "keyword of rolling": [],
    "option": [],
    "vcov": ["{'CRV1': 'g+t'}", "{'CRV3': 'g'}", "~g", "NW", "driscoll_kraay"],
    "family": ["quasipoisson", "nb"],
    "column": [
        "i.g",
        "ib2.g",
        "c.x",
        "L.x",
        "L2.x",
        "F.x",
        "F2.x",
        "D.x",
        "D2.x",
        "S3.x",
        "LD.x",
        "g+t",
        "~g",
    ],
    "formula function": ["as.character", "is.na"],
    "syntax": [
        *("x + (1|g)", "(1 + x|g)", "c.x#i.g", "L(0/2).x", "df$x", "(x = z)"),
        *("x, robust", "x, vce(cluster g)", '"net sales"'),
    ],
}


def examples():
    for place, habits in HABITS.items():
        words = (habit.typed.removeprefix("(?i)").split("|")[0] for habit in habits)
        yield from ((place, word) for word in words if word.isidentifier())
        yield from ((place, typed) for typed in TYPED[place])


def refusal(place, typed):
    def attempt():
        if place == "attribute":
            getattr(ok.ols("y ~ x", DATA), typed)
        elif place == "attribute of several fits":
            getattr(ok.ols("y ~ x", DATA, by="g"), typed)
        elif place == "keyword of a method":
            ok.ols("y ~ x", DATA).predict(**{typed: 1})
        elif place == "keyword of rolling":
            ok.rolling("y ~ x", DATA, window=6, **PANEL, **{typed: 1})
        elif place == "estimator":
            getattr(ok, typed)
        elif place == "option":
            ok.ols("y ~ x", DATA, **{typed: "w"})
        elif place == "vcov":
            ok.ols("y ~ x", DATA, vcov=typed)
        elif place == "family":
            ok.glm("count ~ x", DATA, family=typed)
        elif place == "column" and "." not in typed:
            ok.ols("y ~ x", DATA, cluster=typed)
        else:
            ok.ols(f"y ~ {typed}" + "(x)" * (place == "formula function"), DATA)

    with pytest.raises((ok.OlskitError, AttributeError, TypeError)) as caught:
        attempt()
    return str(caught.value)


def spelling(message):
    return re.search(r"In olskit, write (.*?)\.( [A-Z]| scikit|$)", message)[1]


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize(("place", "typed"), list(examples()))
def test_the_suggested_spelling_runs(place, typed):
    code, data = spelling(refusal(place, typed)), DATA
    if code == 'freq="w"':
        data = DATA | {"w": DATA["count"]}
    if place == "keyword of rolling":
        code = f"ok.rolling(formula, data, **(dict(window=6, **PANEL) | dict({code})))"
    elif code.startswith("level="):
        code = f"fit.conf_int({code})"
    elif code.startswith("fits."):
        code = code.replace("fits", "ok.ols(formula, data, by='g')")
    elif code.startswith("family="):
        code = f"ok.glm('event ~ x', data, {code})"
    elif re.match(r"\w+=", code):
        needs = ", time='t', unit='g'" * code.startswith("lags") + ", unit='g'" * ("HAC" in code)
        code = f"ok.ols(formula, data, {code}{needs})"
    elif code.startswith('"'):
        code = f"ok.ols({code}, data)" if "~" in code else f"ok.ols(formula, data, cluster={code})"
    elif code.startswith("|"):
        code = f"ok.iv('y ~ w {code}', data)"
    elif not code.startswith(("fit.", "ok.")):
        code = f"ok.ols({'y ~ ' + code!r}, data, **PANEL)"
    fit = ok.ols("y ~ x | g" if "fixed_effects" in code else "y ~ x", data)
    if "alpha" in code:
        fit = ok.ridge("y ~ x", data)
    names = {"ok": ok, "fit": fit, "other": fit, "data": data, "new": data, "PANEL": PANEL}
    assert eval(code, names | {"formula": "y ~ x", "X": Z, "y": DATA["y"]}) is not None


def test_each_habit_has_an_example():
    for place, habits in HABITS.items():
        match = re.search if place == "syntax" else re.fullmatch
        typed = [text for where, text in examples() if where == place]
        assert [h.typed for h in habits if not any(match(h.typed, t) for t in typed)] == []


@pytest.mark.parametrize(
    ("place", "typed", "written"),
    [
        ("column", "i.g", "C(g)"),
        ("column", "D2.x", "diff(diff(x))"),
        ("column", "g+t", 'cluster=["g", "t"]'),
        ("syntax", "g#t", "C(g):C(t)"),
        ("syntax", "i.g##c.x", "C(g)*x"),
        ("syntax", "c.x##c.x", "x + I(x^2)"),
        ("syntax", "c.x#c.x", "I(x^2)"),
        ("option", "pweights", 'sampling_weights="w"'),
        ("option", "sample_weight", 'weights="w"'),
        ("vcov", "robust", 'vcov="HC1"'),
    ],
)
def test_the_spelling_means_what_was_typed(place, typed, written):
    assert spelling(refusal(place, typed)) == written


@pytest.mark.parametrize(
    ("place", "typed"),
    [
        *(("formula function", name) for name in ("sinh", "arcsin", "expm1", "log5")),
        *(("syntax", name) for name in ("log_count", "count2", "lcount", "i.coutn2")),
        ("vcov", "HC4"),
        ("family", "inverse_gamma"),
    ],
)
def test_no_guess_leads_to_another_model(place, typed):
    assert "Did you mean" not in refusal(place, typed)


def test_a_slip_of_the_fingers_still_gets_a_guess():
    assert "Did you mean `log`?" in refusal("formula function", "lgo")
    assert "Did you mean `count`?" in refusal("syntax", "counts")


def test_a_quoted_response_gets_backticks():
    with pytest.raises(ok.OlskitError, match="write `net sales`"):
        ok.ols('"net sales" ~ x', DATA)


def test_coefficients_keep_their_names_in_pandas_and_are_numbers_elsewhere():
    import pandas as pd

    coef = ok.ols("y ~ x + z", DATA).coef
    numbers = [coef[name] for name in ("Intercept", "x", "z")]
    assert pd.Series(coef).to_dict() == dict(zip(("Intercept", "x", "z"), numbers, strict=True))
    assert list(coef) == coef.values.tolist() == numbers
    assert {type(v) for v in (np.asarray(coef), coef * 2, coef[1:], coef.values + 1)} == {
        np.ndarray
    }
    assert ok.ols("b ~ 1", {"b": coef}).coef[0] == pytest.approx(np.mean(numbers))


def test_an_alpha_in_place_of_the_level_is_refused():
    with pytest.raises(ok.OlskitError, match=r"write conf_int\(0.95\)"):
        ok.ols("y ~ x", DATA).conf_int(0.05)


def test_what_only_one_fit_has_is_asked_of_one_fit():
    with pytest.raises(AttributeError, match=r"fits\[key\].audit"):
        ok.ols("y ~ x", DATA, by="g").audit()


def test_the_projection_takes_the_textbooks_arithmetic():
    fit = ok.ols("y ~ x", DATA)
    hat, mean = fit.projection, ok.ols("y ~ 1", DATA).projection
    np.testing.assert_allclose((np.eye(120) - hat) @ DATA["y"], fit.residuals, atol=1e-12)
    assert [np.trace(m) for m in (hat - mean, hat + mean, 3 * hat)] == pytest.approx([1, 3, 6])
