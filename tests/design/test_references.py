"""Which levels a factor has, and which of them is left out."""

import numpy as np
import pandas as pd
import pytest

import olskit as ok

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
EFFECT = np.array([1.0, 2, 0.5, 4, 7])


def panel():
    """Matched pairs share their noise, so differences in differences are exact."""
    unit, t = np.divmod(np.arange(60), 5)
    treat, noise = unit % 2, np.random.default_rng(0).normal(size=(6, 5))[unit // 2, t]
    data = {"unit": unit, "t": t, "treat": treat, "y": unit + t + treat * EFFECT[t] + noise}
    return pd.DataFrame(data).assign(arm=np.where(treat, "treated", "control"))


@pytest.mark.parametrize("ref", [None, 0, 2, 4])
@pytest.mark.parametrize("solver", ["auto", "qr"])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ treat:{} | unit + t",
        "y ~ {}:treat | unit + t",
        "y ~ arm:{} | unit + t",
        "y ~ {}:arm | unit + t",
        "y ~ C(unit) + C(t) + treat:{}",
    ],
)
def test_event_study_is_measured_from_the_reference(formula, solver, ref):
    factor = "C(period)" if ref is None else f"C(period, ref={ref})"
    fit = ok.ols(formula.format(factor), panel().eval("period = t"), vcov="HC1", solver=solver)
    found = [b for name, b in fit.coef.items() if "period" in name and not np.isnan(b)]
    np.testing.assert_allclose(found, np.delete(EFFECT - EFFECT[ref or 0], ref or 0), atol=1e-9)


def test_left_out_reference_equals_a_model_written_without_it(tmp_path):
    data = panel()
    data["y"] += np.random.default_rng(1).normal(size=60)
    fit = ok.ols("y ~ treat:C(t, ref=2) | unit + t", data)
    terms = " + ".join(f"I(treat * (t == {t}))" for t in (0, 1, 3, 4))
    plain = ok.ols(f"y ~ {terms} | unit + t", data)
    np.testing.assert_allclose(np.delete(fit.se, 2), plain.se)
    assert fit.f_p == pytest.approx(plain.f_p)
    assert "It is the reference" in fit.notes[0]
    fit.save(tmp_path / "fit.json")
    np.testing.assert_allclose(ok.load(tmp_path / "fit.json").predict(data), plain.fitted)


def test_named_reference_gives_way_to_a_later_term():
    fit = ok.ols("y ~ 0 + C(t, ref=2) + one", panel().assign(one=1.0))
    assert list(fit.aliased) == ["C(t, ref=2)[2]"]


def test_instruments_leave_out_their_reference():
    data = panel().assign(d=lambda d: d.y, y=np.random.default_rng(1).normal(size=60))
    stage = ok.iv("y ~ 1 | unit + t | d ~ treat:C(t, ref=2)", data).first_stage()["d"]
    np.testing.assert_allclose(stage.coef, [0.5, 1.5, np.nan, 3.5, 6.5])


def test_reference_that_is_not_needed_is_noted():
    assert "is not used" in ok.ols("y ~ treat:C(t, ref=2)", panel()).notes[0]
    assert not ok.ols("y ~ treat * C(t, ref=2)", panel()).notes


@pytest.mark.parametrize("rows", [30, 3000])
@pytest.mark.parametrize("level", ["A", "z"])
@pytest.mark.parametrize("lost", ["x", "y", "w"])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x * g", "y ~ x:C(g)", "y ~ x | g"])
def test_level_whose_rows_are_all_dropped_is_left_out(formula, lost, level, rows):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    data = pd.DataFrame({"x": x, "y": y, "w": 1.0, "g": np.resize(list("bcdefghij"), rows)})
    data.loc[rows - 1, ["g", lost]] = level, np.nan
    fit, rest = (ok.ols(formula, d, weights="w") for d in (data, data[:-1]))
    assert (fit.names, fit.nobs) == (rest.names, rows - 1)
    np.testing.assert_allclose(fit.coef, rest.coef, atol=1e-10)
