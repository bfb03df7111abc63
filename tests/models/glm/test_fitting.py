"""A GLM's answer depends on neither units nor the form of its response, and bad input is named."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

import olskit as ok
from olskit.models.glm import approach, newton

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning", "error::RuntimeWarning")
CLASSICAL = {"vcov": "classical"}


@cache
def outcomes(rows=400):
    rng = np.random.default_rng(1)
    x, z = np.round(rng.normal(size=(2, rows)) * 1024) / 1024  # exact even beside 1e9
    mean, m = np.exp(0.5 + 0.6 * x - 0.3 * z), rng.integers(1, 7, rows)
    return pl.DataFrame(
        {"x": x, "z": z, "m": m, "yes": rng.random(rows) < expit(x - z), "count": rng.poisson(mean)}
        | {"events": rng.binomial(m, expit(x)), "amount": rng.gamma(2, mean / 2)}
        | {"spread": rng.poisson(mean * rng.gamma(2, 0.5, rows))}
        | {name: rng.integers(0, 9, rows) for name in "abcd"}
    )


def numbers(fit, name="x"):
    return [fit.coef[name], fit.se[name]]


@pytest.mark.parametrize("vcov", ["classical", None])
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (0, 1e9)])
@pytest.mark.parametrize("rest", ["z", "0 + C(a)", "z | a + b"])
def test_a_logit_keeps_nine_digits_whatever_a_columns_units(offset, scale, vcov, rest):
    moved = outcomes().with_columns(pl.col("x") * scale + offset)
    fit, plain = (ok.logit(f"yes ~ x + {rest}", d, vcov=vcov) for d in (moved, outcomes()))
    assert np.multiply(numbers(fit), scale) == approx(numbers(plain), rel=1e-9)
    assert fit.deviance == approx(plain.deviance, rel=1e-9)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
@pytest.mark.parametrize("formula", ["count ~ x + z", "count ~ x | a + b"])
def test_a_poisson_fit_ignores_the_responses_units(formula, scale):
    scaled = ok.poisson(formula, outcomes().with_columns(pl.col("count") * scale))
    assert numbers(scaled) == approx(numbers(ok.poisson(formula, outcomes())), rel=1e-8)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
@pytest.mark.parametrize("effects", ["+ C(a)", "| a + b"])
def test_the_score_is_zero_though_the_response_spans_many_orders(family, effects):
    noise = np.random.default_rng(2).normal(size=400) * 3
    data = outcomes().with_columns(y=(4 * pl.col("x") + pl.col("a") + noise).exp())
    fit, y = ok.glm(f"y ~ x {effects}", data, family=family), data["y"].to_numpy()
    weight = 1 / fit.fitted if family == "gamma" else 1
    for column in (data["x"].to_numpy(), *(data["a"].to_numpy() == level for level in range(9))):
        assert abs(column @ (fit.residuals * weight)) < 1e-9 * (np.abs(column) @ (y * weight))


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_a_row_far_on_the_wrong_side_does_not_stop_a_link_that_is_not_canonical(link):
    data = pl.concat([outcomes(), outcomes()[:1].with_columns(x=40.0, yes=False)])
    fit = ok.glm("yes ~ x", data, family="binomial", link=link)
    curve, sign = stats.norm if link == "probit" else stats.gumbel_l, data["yes"].to_numpy()

    def loglik(b):
        linear = b[0] + b[1] * data["x"].to_numpy()
        return np.where(sign, curve.logcdf(linear), curve.logsf(linear)).sum()

    best = np.array(fit.coef)
    assert fit.loglik == approx(loglik(best), rel=1e-12)
    assert all(
        loglik(best + step) < fit.loglik for step in np.vstack([np.eye(2), -np.eye(2)]) / 1e5
    )


def test_failing_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(approach, "MOST_PASSES", 0)
    monkeypatch.setattr(newton.maximise, "__defaults__", (None, None, None, 2))
    with pytest.raises(ok.OlskitError, match="did not converge in 2 steps"):
        ok.logit("yes ~ x", outcomes())


def test_a_regressor_that_four_factors_absorb_stays_aliased():
    a, b, c, d = map(pl.col, "abcd")
    data = outcomes().with_columns(r=a.sqrt() + b.sin() - c / 7 + d.exp())
    fit, rest = (ok.poisson(f"count ~ {terms} | a + b + c + d", data) for terms in ("r + x", "x"))
    assert list(fit.aliased) == ["r"] and numbers(fit) == approx(numbers(rest), rel=1e-8)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gamma"])
def test_absorbing_gives_the_fit_with_dummies(family):
    y = {"binomial": "yes", "gamma": "amount"}.get(family, "spread")
    absorbed, dummies = (
        ok.glm(f"{y} ~ x {effects}", outcomes(), family=family, **CLASSICAL)
        for effects in ("| a + b", "+ C(a) + C(b)")
    )
    assert numbers(absorbed) == approx(numbers(dummies), rel=1e-8)
    assert absorbed.predict(outcomes()) == approx(dummies.fitted, rel=1e-8)
    assert absorbed.aic == approx(dummies.aic, rel=1e-10)


def test_a_start_from_some_of_the_rows_changes_nothing(monkeypatch):
    data = outcomes(20_000)
    plain = ok.logit("yes ~ x + z", data)
    monkeypatch.setattr(newton, "MANY_ROWS", 1)
    monkeypatch.setattr(newton, "first_step", calls := Counting(newton.first_step))
    quick = ok.logit("yes ~ x + z", data)
    assert calls.rows == [0] and numbers(quick) == approx(numbers(plain), rel=1e-7)


@pytest.mark.parametrize("held", [0, 1 << 23])
@pytest.mark.parametrize(
    ("y", "family", "link"),
    [
        ("yes", "binomial", "logit"),
        ("yes", "binomial", "probit"),
        ("count", "poisson", None),
        ("amount", "gamma", None),
    ],
)
def test_passes_for_the_score_alone_save_newton_steps_and_change_nothing(
    y, family, link, held, monkeypatch
):
    def fit():
        return ok.glm(
            f"{y} ~ x + C(a) + offset(z)", outcomes(4_000), family=family, link=link, weights="m"
        )

    monkeypatch.setattr(newton, "step_from", calls := Counting(newton.step_from))
    monkeypatch.setattr(approach, "HELD_CELLS", held)
    monkeypatch.setattr(newton, "is_worthwhile", lambda _: False)
    plain, steps = fit(), len(calls.rows)
    monkeypatch.setattr(newton, "is_worthwhile", lambda _: True)
    assert numbers(fit()) == approx(numbers(plain), rel=1e-9)
    assert len(calls.rows) - steps < steps


class Counting:
    def __init__(self, function):
        self.function, self.rows = function, []

    def __call__(self, likelihood, *rest, **options):
        self.rows.append(likelihood.totals.nobs)
        return self.function(likelihood, *rest, **options)


def test_counts_shares_weights_and_single_trials_agree():
    data = outcomes().with_columns(share=pl.col("events") / pl.col("m"))
    single = data.with_columns(turn=pl.int_ranges("m")).explode("turn")
    single = single.with_columns(y=pl.col("turn") < pl.col("events"))
    counted = ok.logit("events ~ x + offset(z)", data, trials="m", **CLASSICAL)
    for other in (
        ok.logit("share ~ x + offset(z)", data, trials="m", **CLASSICAL),
        ok.logit("share ~ x + offset(z)", data, weights="m", **CLASSICAL),
        ok.logit("y ~ x + offset(z)", single, **CLASSICAL),
    ):
        assert numbers(other) == approx(numbers(counted), rel=1e-9)
        gain = other.null_deviance - other.deviance
        assert gain == approx(counted.null_deviance - counted.deviance)
    assert "chance in one trial" in str(counted)
    assert counted.residuals == approx(data["share"].to_numpy() - counted.fitted)
    with pytest.raises(ok.OlskitError, match="new rows' trials"):
        counted.predict(data.drop("m"), "prediction")


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_frequencies_repeat_rows(family):
    repeated = outcomes().with_columns(turn=pl.int_ranges("m")).explode("turn")
    formula = "amount ~ x" if family == "gamma" else "spread ~ x"
    fit, plain = (
        ok.glm(formula, outcomes(), family=family, freq="m"),
        ok.glm(formula, repeated, family=family),
    )
    assert [*numbers(fit), fit.bic, fit.r2] == approx(
        [*numbers(plain), plain.bic, plain.r2], rel=1e-8
    )


def test_the_later_of_two_labels_is_the_event(tmp_path):
    data = outcomes().with_columns(said=pl.when("yes").then(pl.lit("yes")).otherwise(pl.lit("no")))
    fit = ok.logit("said ~ x", data)
    assert numbers(fit) == approx(numbers(ok.logit("yes ~ x", data)))
    assert "said is 'yes', not 'no'" in str(fit)
    fit.save(tmp_path / "m.json")
    assert ok.load(tmp_path / "m.json").score(data) == approx(ok.logit("yes ~ x", data).score(data))
    arrays = ok.logit(data.select("x", "z").to_numpy(), data["said"].to_numpy())
    assert list(arrays.coef) == approx(list(ok.logit("said ~ x + z", data).coef))


def test_a_saved_offset_is_evaluated_on_new_rows(tmp_path):
    ok.poisson("count ~ x + offset(log(m))", outcomes()).save(tmp_path / "m.json")
    fit, new = ok.load(tmp_path / "m.json"), {"x": [0.0, 0.0], "m": [1, 5]}
    assert fit.predict(new) == approx(np.exp(fit.coef["Intercept"]) * np.array([1, 5]))
    assert fit.predict(new, scale="link") == approx(np.log(fit.predict(new)))
    with pytest.raises(ok.OlskitError, match="`m`"):
        fit.predict({"x": [0.0]})


def test_counts_that_vary_less_than_a_poissons_give_the_poisson_fit():
    fit = ok.glm("events ~ x", outcomes().filter(m=3), family="negative_binomial")
    assert fit.theta == np.inf and "this is the Poisson fit" in " ".join(fit.notes)
    assert numbers(fit) == approx(numbers(ok.poisson("events ~ x", outcomes().filter(m=3))))


def test_theta_is_printed_with_its_meaning():
    text = str(ok.glm("spread ~ x", outcomes(), family="negative_binomial"))
    assert "mean + mean²/theta" in text and "taken as known" in text


def test_classical_errors_of_overdispersed_counts_are_warned_of():
    with pytest.warns(ok.OlskitWarning, match="classical errors are too small"):
        ok.poisson("spread ~ x", outcomes(), **CLASSICAL)


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        ([0, 1, 2, 0], {"family": "binomial"}, "`y` is 2 in row 3.*trials="),
        ([0, 1, 4, 0], {"family": "binomial", "trials": "m"}, "here 3.*`y` is 4 in row 3"),
        ([0, 1, 1, 0], {"family": "binomial", "trials": "x"}, "`x` is 2.5 in row 2"),
        ([0, -1, 2, 0], {"family": "poisson"}, "`y` is -1 in row 2"),
        ([1, 1, 2, 0], {"family": "gamma"}, "`y` is 0 in row 4"),
        ([0, 0, 0, 0], {"family": "poisson"}, "never has an event"),
        (list("abca"), {"family": "binomial"}, "has 3: 'a', 'b' and 'c'"),
        (list("abba"), {"family": "poisson"}, "holds text"),
        ([1, 1, 2, 3], {"family": "gamma", "link": "inverse"}, "`log`"),
        ([1, 1, 2, 3], {"family": "poisson", "trials": "m"}, "offset"),
        ([1, 1, 2, 3], {}, "needs family="),
    ],
)
def test_bad_input_is_named(y, options, words):
    with pytest.raises(ok.OlskitError, match=words):
        ok.glm("y ~ x", {"y": y, "x": [1, 2.5, 3, 4], "m": [3, 3, 3, 3]}, **options)
