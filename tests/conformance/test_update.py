"""`update` gives the fit to all the rows, or says why it cannot."""

import numpy as np
import pytest

import olskit as ok
from tests.conformance.answers import assert_agree
from tests.conformance.panel import PANEL, hold
from tests.exact import digits, exact_fit

ROWS = PANEL.reverse()  # so that the first rows have every level
MODEL = "y ~ x + log(v) + kind"
EXACT = [{"vcov": vcov} for vcov in ("classical", "HC0", "HC1", "HC2", "HC3")]
# By year, since one firm holds all of a level, and CR3 would be NaN.
EXACT += [{"vcov": vcov, "cluster": "year"} for vcov in ("CR1", "CR2", "CR3")]


@pytest.mark.parametrize("weights", [{}, {"weights": "w"}, {"freq": "count"}], ids=str)
@pytest.mark.parametrize("options", EXACT, ids=lambda options: options["vcov"])
def test_updates_give_the_fit_to_all_the_rows(options, weights):
    fit = ok.ols(MODEL, ROWS[:60], **options, **weights)
    updated = fit.update(ROWS[60:61]).update(ROWS[61:])
    assert_agree(updated, ok.ols(MODEL, ROWS, **options, **weights))
    assert_agree(fit, ok.ols(MODEL, ROWS[:60], **options, **weights))


@pytest.mark.parametrize("vcov", ["classical", "HC3"])
@pytest.mark.parametrize(("old", "new"), [("csv-7", "dask"), ("dask", "parquet-64")])
def test_new_rows_may_come_from_another_backend(request, old, new, vcov):
    fit = ok.ols(MODEL, hold(ROWS[:60], old, request), vcov=vcov)
    assert_agree(fit.update(hold(ROWS[60:], new, request)), ok.ols(MODEL, ROWS, vcov=vcov))


def test_classical_errors_need_no_earlier_rows(tmp_path):
    ok.ols(MODEL, ROWS[:60], vcov="classical").save(tmp_path / "model.json")
    updated = ok.load(tmp_path / "model.json").update(ROWS[60:])
    assert_agree(updated, ok.ols(MODEL, ROWS, vcov="classical"))


def test_robust_errors_are_refused_without_the_earlier_rows(tmp_path):
    ok.ols(MODEL, ROWS[:60]).save(tmp_path / "model.json")
    with pytest.raises(ok.OlskitError, match=r"HC3.*without the earlier rows.*classical"):
        ok.load(tmp_path / "model.json").update(ROWS[60:])


def test_the_design_stays_frozen():
    updated = ok.ols("y ~ center(x)", ROWS[:60]).update(ROWS[60:])
    by_hand = ok.ols("y ~ x", ROWS.with_columns(x=ROWS["x"] - ROWS["x"][:60].mean()))
    assert_agree(np.asarray(updated.coef), np.asarray(by_hand.coef))
    with pytest.raises(ok.OlskitError, match=r"`kind`.*'?a'?"):
        ok.ols(MODEL, PANEL[:60]).update(PANEL[60:])


def test_arrays_are_updated_with_their_vectors():
    x, y, w = ROWS.select("x", "d").to_numpy(), ROWS["y"].to_numpy(), ROWS["w"].to_numpy()
    fit = ok.ols(x[:60], y[:60], weights=w[:60])
    assert_agree(fit.update(x[60:], y[60:], weights=w[60:]), ok.ols(x, y, weights=w))
    with pytest.raises(ok.OlskitError, match="pass weights="):
        fit.update(x[60:], y[60:])


@pytest.mark.parametrize("vcov", ["classical", "HC3"])
@pytest.mark.parametrize("new", [ROWS[:0], ROWS.filter(ROWS["v"].is_null())], ids=len)
def test_a_batch_with_no_usable_rows_changes_no_estimate(new, vcov):
    fit = ok.ols(MODEL, ROWS, vcov=vcov)
    assert_agree(np.asarray(fit.update(new).se), np.asarray(fit.se))


@pytest.mark.parametrize("vcov", ["classical", "HC3"])
def test_later_rows_that_make_the_problem_hard_cost_no_digits(vcov):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    x[30:] += 1e6 * rng.normal(size=(30, 1))
    y = x @ [2.0, -1.0] + rng.normal(size=60)
    fit = ok.ols(x[:30], y[:30], vcov=vcov).update(x[30:], y[30:])
    coef, classical, hc3 = exact_fit(x, y)
    assert digits(fit.coef, coef) >= 10
    assert digits(fit.se, classical if vcov == "classical" else hc3) >= 8


@pytest.mark.parametrize(
    "fit",
    [
        lambda: ok.ols("y ~ x", ROWS, lags=2, time=ok.ROW_ORDER),
        lambda: ok.ols("y ~ x | firm", ROWS),
        lambda: ok.ols("y ~ lag(x)", ROWS, time=ok.ROW_ORDER),
        lambda: ok.ridge("y ~ x", ROWS),
        lambda: ok.iv("y ~ x | d ~ z", ROWS),
        lambda: ok.gls("y ~ x", ROWS, variance="x"),
    ],
)
def test_what_cannot_be_kept_exact_is_refused(fit):
    with pytest.raises(ok.OlskitError, match="update"):
        fit().update(ROWS)
