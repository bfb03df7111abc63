"""The plain sentences, whose numbers are checked against statsmodels."""

import re

import numpy as np
import pytest
import statsmodels.formula.api as smf

import olskit as ok
from olskit.report.sentences import answer_text
from olskit.report.views.answer import MOST_VARIABLES, answer
from olskit.report.views.input import PlotInput
from tests import kinds
from tests.report.test_effect_plots import DATA


def said(fit):
    return " ".join(answer_text(answer(PlotInput(fit._result))).split())


def numbers(pattern, text):
    found = re.search(pattern.replace("#", r"([-+]?[\d,.]*\d)"), text)
    assert found, text
    return pytest.approx([float(each.replace(",", "")) for each in found.groups()], rel=6e-3)


def test_a_slope_is_given_for_a_round_step_with_its_interval():
    data = DATA.assign(z=DATA.z * 3000)
    peer, text = smf.ols("y ~ x + z", data).fit(), said(ok.ols("y ~ x + z", data, vcov="classical"))
    expected = -1000 * np.array([peer.params["z"], *peer.conf_int().loc["z"][::-1]])
    assert expected == numbers(
        r"rise of 1,000 in `z` goes with a fall of # in `y` \(95% interval # to #", text
    )


def test_an_interval_that_holds_zero_is_no_clear_change():
    assert "`w` goes with no clear change in `y`" in said(ok.ols("y ~ x + z + w", DATA))


def test_a_curve_that_turns_is_not_said_to_be_flat():
    data = DATA.assign(y=DATA.x**2 + DATA.w / 9)
    peer, text = smf.ols("y ~ x + I(x**2)", data).fit(), said(ok.ols("y ~ x + I(x^2)", data))
    for word, sign in (("fall", -1), ("rise", 1)):
        end, start, size = numbers(
            f"`x` being #, and not #, goes with a {word} of #", text
        ).expected
        heights = peer.predict(data[:2].assign(x=[start, end]))
        assert sign * size == pytest.approx(heights[1] - heights[0], rel=6e-3)


def test_a_chance_is_in_percentage_points_of_the_named_event():
    data = DATA.assign(sold=np.where(DATA.hit, "yes", "no"))
    slope = smf.logit("hit ~ x + z", data).fit(disp=0).get_margeff().margeff[0]
    pattern = (
        "of # in `x` goes with a rise of # percentage points in the chance that `sold` is `yes`"
    )
    step, size = numbers(pattern, said(ok.logit("sold ~ x + z", data))).expected
    assert size == pytest.approx(100 * slope * step, rel=6e-3)


def test_a_logged_response_with_absorbed_effects_is_in_per_cent_and_dates_in_years():
    data = DATA.assign(price=np.exp(DATA.t / 200 + DATA.x / 9), days=7 * DATA.t)
    slope = smf.ols("np.log(price) ~ days + C(h)", data).fit().params["days"]
    text = said(ok.ols("log(price) ~ day | h", data))
    assert [100 * np.expm1(365 * slope)] == numbers(
        "one year later goes with a rise of #% in `price`", text
    )


def test_of_many_variables_the_clearest_are_told():
    x = np.random.default_rng(0).normal(size=(200, 31))
    text = said(ok.ols(x[:, :30], x[:, 29] + x[:, 30], names=[f"v{j}" for j in range(30)]))
    assert "`v29`" in text and f"{30 - MOST_VARIABLES} more variables" in text


@pytest.mark.parametrize("name", kinds.KINDS)
def test_every_kind_of_fit_has_its_sentences(name):
    text = said(kinds.fit(name))
    assert ("goes with" in text) == (name not in ("mean", "effects alone"))
    assert not re.search(r"\b(nan|inf|None|causes?)\b", text)
