"""A warning points at the caller and is said once, and an error's advice can be followed."""

import numpy as np
import pytest

import olskit as ok

rng = np.random.default_rng(0)
DATA = {"x": rng.normal(size=40), "y": rng.uniform(1, 2, 40), "g": np.arange(40) % 8}


def test_a_methods_warning_points_at_the_callers_line():
    with pytest.warns(ok.OlskitWarning, match="far outside") as caught:
        ok.ols("y ~ x", DATA).predict({"x": [1e3]})
    assert [warning.filename for warning in caught] == [__file__]


def test_many_aliased_columns_give_one_warning():
    with pytest.warns(ok.OlskitWarning, match="6 more columns are aliased") as caught:
        ok.ols("y ~ x + C(g) + C(h)", DATA | {"h": DATA["g"]})
    assert len(caught) == 1


def test_an_absorbed_fit_is_not_advised_an_interval_that_it_refuses():
    with pytest.raises(ok.OlskitError, match="absorbed effects written as C"):
        ok.poisson("y ~ x | g", DATA).predict(DATA, interval="prediction")
    assert len(ok.poisson("y ~ x + C(g)", DATA).predict(DATA, interval="confidence")) == 40


def test_a_response_of_labels_is_shown_its_own_comparison():
    data = DATA | {"the arm": ["new", "old"] * 20}
    with pytest.raises(ok.OlskitError) as caught:
        ok.ols("`the arm` ~ x", data)
    assert ok.ols(f"{str(caught.value).split('as in ')[1][:-1]} ~ 1", data).nobs == 40


@pytest.mark.parametrize("term", ["lag(arm)", "lag(I(arm == 'new'))"])
def test_a_lag_of_text_is_not_advised_a_comparison_that_is_refused_too(term):
    with pytest.raises(ok.OlskitError, match="cannot be lagged"):
        ok.ols(f"y ~ {term}", DATA | {"arm": ["new", "old"] * 20}, time=ok.ROW_ORDER)
