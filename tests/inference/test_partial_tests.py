"""What can be tested is tested, and whatever cannot be says why."""

import numpy as np
import pandas as pd
import pytest

import olskit as ok

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


def with_lone_rows(count):
    rng = np.random.default_rng(0)
    g = np.array([*"abc" * 40, *"uv"[:count]])
    x, e = rng.normal(size=(2, len(g)))
    data = {"x": x, "g": g, "y": x / 5 + (g == "b") / 3 + e, "w": rng.uniform(1, 3, len(g))}
    return pd.DataFrame(data).assign(school=np.arange(len(g)) % 20)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("options", [{}, {"vcov": "HC2"}, {"weights": "w"}])
def test_f_test_with_lone_rows_is_that_of_the_other_rows(count, options):
    data = with_lone_rows(count)
    fit, rest = (ok.ols("y ~ x + g", rows, **options) for rows in (data, data[:120]))
    assert [fit.f_stat, fit.f_p] == pytest.approx([rest.f_stat, rest.f_p], rel=1e-9)
    assert any(f"only 3 of {3 + count} constraints" in note for note in fit.notes)
    nested, expected = (f.test(f.refit("y ~ x")) for f in (fit, rest))
    assert (nested.df, nested.p) == (2, pytest.approx(expected.p, rel=1e-9))


def test_cluster_jackknife_tests_what_no_single_cluster_holds():
    data = with_lone_rows(1)
    fit, rest = (ok.ols("y ~ x + g", d, cluster="school", vcov="CR3") for d in (data, data[:120]))
    assert fit.f_p == pytest.approx(rest.f_p, rel=1e-8)


def test_a_lone_row_alone_cannot_be_tested():
    test = ok.ols("y ~ x + g", with_lone_rows(1)).test("g[T.u] = 0")
    assert np.isnan(test.p) and "leverage 1" in test.note


@pytest.mark.parametrize("interval", ["confidence", "prediction"])
def test_missing_interval_says_why(interval):
    fit = ok.ols("y ~ x + g", with_lone_rows(1))
    with pytest.warns(ok.OlskitWarning, match="no interval.*leverage 1"):
        found = fit.predict({"x": [0, 0], "g": ["a", "u"]}, "confidence")
    assert np.isnan(found["lower"]).tolist() == [False, True]
    with pytest.warns(ok.OlskitWarning, match="no residual degrees of freedom"):
        saturated = ok.ols("y ~ x", {"x": [1, 2], "y": [1, 3]})
    with pytest.warns(ok.OlskitWarning, match="no interval.*degrees of freedom"):
        saturated.predict({"x": [0]}, interval)


def instrumented(apart):
    a, b, c, x, u, v, e = np.random.default_rng(0).normal(size=(7, 500))
    p, q = a + b + c + u, a + b + (1 - apart) * c + v
    return {
        "a": a,
        "b": b,
        "c": c,
        "x": x,
        "p": p,
        "q": q,
        "y": u - v + e,
        "g": np.arange(500) % 50,
    }


@pytest.mark.parametrize("options", [{}, {"vcov": "classical"}, {"cluster": "g"}])
@pytest.mark.parametrize("apart", [0, 2])
def test_joint_weakness_is_noted_only_when_it_is_there(apart, options, tmp_path):
    fit = ok.iv("y ~ x | p + q ~ a + b + c", instrumented(apart), **options)
    fit.save(tmp_path / "fit.json")
    assert ("jointly weak" in str(ok.load(tmp_path / "fit.json"))) == (not apart)


def test_conditional_f_is_sanderson_and_windmeijers():
    d = instrumented(0.3)
    own = np.c_[np.ones(500), d["x"]]
    z = np.c_[own, d["a"], d["b"], d["c"]]

    def fitted(x, y):
        return x @ np.linalg.lstsq(x, y)[0]

    delta = np.linalg.lstsq(np.c_[own, fitted(z, d["q"])], d["p"])[0]
    left = d["p"] - np.c_[own, d["q"]] @ delta
    full, short = (((left - fitted(x, left)) ** 2).sum() for x in (z, own))
    fit = ok.iv("y ~ x | p + q ~ a + b + c", d, vcov="classical")
    found = fit.to_dict()["first_stage"]["p"]["conditional_f"]
    assert found == pytest.approx((short - full) / 2 / (full / 495), rel=1e-9)


@pytest.mark.parametrize("kind", [2, 3])
def test_anova_tests_the_levels_that_it_can_and_says_so(kind):
    data = with_lone_rows(1)
    with pytest.warns(ok.OlskitWarning, match="`g` is partial: only 2 of 3"):
        table = ok.ols("y ~ x + g", data).anova(kind)
    np.testing.assert_allclose(table["p"], ok.ols("y ~ x + g", data[:120]).anova(kind)["p"])


def test_missing_anova_entry_says_why():
    fit = ok.ols("y ~ x + g", with_lone_rows(0).assign(half=np.arange(120) // 60), cluster="half")
    with pytest.warns(ok.OlskitWarning, match="`g` is unavailable: 2 clusters"):
        assert np.isnan(fit.anova()["p"][1])


def test_missing_influence_and_press_say_why():
    fit = ok.ols("y ~ x + g", with_lone_rows(2))
    with pytest.warns(ok.OlskitWarning, match="undefined for 2 rows"):
        assert fit.influence()["cooks_d"].isna().sum() == 2
    with pytest.warns(ok.OlskitWarning, match="PRESS is undefined"):
        assert np.isnan(fit.press)
