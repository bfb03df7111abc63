"""Effects and means against differences of `predict`, and however the model is written."""

import pickle

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import olskit as ok
from tests.kinds import KINDS, faulty
from tests.oracles.stored import close

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
NUMBERS = ["estimate", "se", "p", "lower", "upper"]


def table(seed=0, n=300):
    rng = np.random.default_rng(seed)
    x, z, t = rng.normal(size=n), rng.uniform(1, 3, n), rng.integers(0, 2, n)
    g = rng.choice(list("abc"), n)
    linear = 0.4 * x - 0.1 * x**2 + 0.3 * z * t + 0.3 * (g == "b") - 0.5
    columns = {
        "x": x,
        "z": z,
        "t": t,
        "g": g,
        "firm": np.arange(n) % 15,
        "w": rng.integers(1, 4, n),
    }
    columns |= {
        "y": np.exp(linear + 0.2 * z * rng.normal(size=n)),
        "yes": 1 * (linear + rng.logistic(size=n) > 0),
        "count": rng.poisson(np.exp(linear)),
        "gappy": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
        "day": np.datetime64("2020-01-01") + rng.integers(0, 1500, n),
    }
    return pl.DataFrame(columns)


DATA = table()


def same(first, second, rtol=1e-7):
    close(first.select(NUMBERS), second.select(NUMBERS), rtol, 1e-12)


def mean_prediction(fit, data=DATA, scale="response", **columns):
    return fit.predict(data.with_columns(**columns), scale=scale).mean()


def slope_of(fit, name, data=DATA, scale="response", step=1e-6):
    up, down = (
        mean_prediction(fit, data, scale, **{name: pl.col(name) + h}) for h in (step, -step)
    )
    return (up - down) / (2 * step)


@pytest.mark.parametrize(
    "terms",
    [
        "log(z) + log2(z + x^2) + log10(3 * z^z) + log1p(z):x",
        "exp(-z) + sqrt(z):abs(z - 2) + sin(pi * z) * cos(z)",
        "asinh(z * x) + I(x / z) + I(1 / z / z - 2^z) + I((z > 2) * (z - 2))",
        "scale(z):center(log(z)) + poly(z, 3):g",
        "poly(z, 3, raw=True) * t + ns(log(z), df=3):x",
        "bs(z, df=5) + ns(z, df=2, bounds=[1.5, 2.5]):C(g, Sum)",
        "z * C(firm) + i(g, z, ref='a')",
        "x + z + offset(log(z))",
    ],
)
def test_a_slope_is_that_of_the_predictions(terms):
    fit = ok.poisson(f"count ~ {terms}", DATA)
    close(fit.effects("z")["estimate"], [slope_of(fit, "z")], 1e-6)


@pytest.mark.parametrize("name", [n for n in KINDS if n not in ("mean", "effects alone")])
def test_every_kind_of_fit_has_the_slopes_of_its_predictions(name):
    kind, data = KINDS[name], faulty()
    fit = kind.fit(data)
    found = fit.effects(scale="link")
    lines = zip(found["variable"], found["contrast"], found["estimate"], strict=True)
    plain = [(v, e) for v, contrast, e in lines if contrast == "slope"]
    alone = [(v, e) for v, e in plain if v in fit.names and sum(v in n for n in fit.names) == 1]
    assert len(found)
    close([e for _, e in alone], [fit.coef[v] for v, _ in alone], 1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": "firm"},
        {"vcov": "CR2", "cluster": "firm"},
        {"vcov": "HC1"},
        {"time": ok.ROW_ORDER},
    ],
)
@pytest.mark.parametrize("estimator", [ok.ols, ok.poisson])
def test_the_effects_of_plain_columns_are_their_coefficients(estimator, options):
    fit = estimator("count ~ x + t + g", DATA, **options)
    expected = fit.tidy().rename({"coef": "estimate"})[1:]
    same(fit.effects(scale="link"), expected)
    same(fit.estimate(fit.names[1:]), expected)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from("abc"), st.sampled_from(["y", "yes", "count"]))
def test_effects_do_not_depend_on_how_the_model_is_written(seed, reference, response):
    data, estimator = table(seed), {"y": ok.ols, "yes": ok.logit, "count": ok.poisson}[response]
    first, *others = (
        estimator(f"{response} ~ {terms}", data, weights="w")
        for terms in (
            "x + I(x^2) + z * g",
            f"poly(x, 2) + center(z) * C(g, ref='{reference}')",
            "poly(x, 2, raw=True) + scale(z) * C(g, Sum)",
            "0 + g + g:z + I(x - 3) + I((x + 1) * x)",
        )
    )
    for other in others:
        same(other.effects(["x", "z"], by="g"), first.effects(["x", "z"], by="g"), 1e-6)
        same(other.means("g", pairwise=True), first.means("g", pairwise=True), 1e-6)
    for other in others[:2]:
        close(*(fit.importance().drop("variable") for fit in (other, first)), 1e-6, 1e-12)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(-9, 9), st.sampled_from([0, 2000]))
def test_effects_follow_the_units(power, origin):
    unit, formula = 10.0**power, "yes ~ x * z + I(x^2) + g"
    fit = ok.logit(formula, DATA)
    other = ok.logit(formula, DATA.with_columns(x=(pl.col("x") + origin) * unit))
    close(
        other.effects("x").select("estimate", "se") * unit,
        fit.effects("x").select("estimate", "se"),
        1e-6,
    )
    same(other.effects(["z", "g"]), fit.effects(["z", "g"]), 1e-6)
    if not origin:
        same(other.effects(kind="elasticity"), fit.effects(kind="elasticity"), 1e-6)


@pytest.mark.parametrize("terms", ["x + C(firm)", "g:x + C(firm) * z", "ns(x, 3) + C(firm, Sum)"])
def test_means_are_the_fits_own_predictions_with_a_column_set(terms):
    fit = ok.logit(f"yes ~ {terms}", DATA)
    close(fit.means("firm")["estimate"], [mean_prediction(fit, firm=k) for k in range(15)])
    for row in range(3):
        at = {"x": DATA["x"][row], "firm": DATA["firm"][row]}
        close(fit.means("x", at=at, data=DATA[row])["estimate"], [fit.fitted[row]])


def test_the_short_cuts_agree_with_the_plain_path(monkeypatch):
    fit = ok.logit("yes ~ x + t + C(firm) + poly(z, 2)", DATA, weights="w")
    quick = fit.effects(by="g"), fit.means(["t", "z"])
    monkeypatch.setattr("olskit.results.effects.variables.ByVariable.is_additive", lambda *_: False)
    same(fit.effects(by="g"), quick[0])
    same(fit.means(["t", "z"]), quick[1])


def test_weights_and_trials_count_as_repeated_rows():
    repeated = DATA[np.repeat(np.arange(len(DATA)), DATA["w"])]
    expected = ok.logit("yes ~ x * g", repeated, vcov="classical").effects()
    for role in ("freq", "weights", "trials"):
        data = DATA.with_columns(yes=pl.col("yes") * pl.col("w")) if role == "trials" else DATA
        same(
            ok.logit("yes ~ x * g", data, vcov="classical", **{role: "w"}).effects(), expected, 1e-6
        )
    sampled = ok.logit("yes ~ x * g", DATA, sampling_weights="w").effects()
    close(sampled["estimate"], expected["estimate"], 1e-6)


def test_by_and_where_choose_among_the_fits_rows():
    data = DATA.with_columns(side=pl.when(pl.col("z") > 1.2).then(pl.col("t")))
    fit = ok.ols("y ~ x * z + gappy", data, where="firm > 2")
    rows = data[fit.rows]
    found = fit.effects("x", by="side", where="g != 'a'")
    assert found["side"].to_list() == [0, 1]
    for side in (0, 1):
        same(found[side], fit.effects("x", data=rows.filter(pl.col("g") != "a", side=side)))
    same(fit.effects("x", by="z > 2")[1], fit.effects("x", where="z > 2"))


def test_an_imputed_column_has_its_slope_where_it_is_known():
    fit = ok.ols("y ~ x + impute(gappy)", DATA)
    assert fit.effects()["variable"].to_list() == ["x", "gappy"]
    close(fit.effects("gappy")["estimate"], [fit.coef["impute(gappy)"]])
    close(fit.means("gappy", at={"gappy": 1})["estimate"], [mean_prediction(fit, gappy=1.0)])


def test_steps_and_lags_are_variables_of_their_own():
    fit = ok.ols(
        "y ~ x * I(x > 0) + weekday(day) + year(day) + lag(z, 0:1)", DATA, time=ok.ROW_ORDER
    )
    found = fit.effects(at={"x": 0}).filter(pl.col("variable") != "x")
    names = ["I(x > 0)", *(n for n in fit.names if "(day" in n), "z", "lag(z, 1)"]
    expected = [next(fit.coef[n] for n in fit.names if n.startswith(name)) for name in names]
    close(found["estimate"], expected)
    fit = ok.ols("y ~ x * I(x > 0) + month(day) + day", DATA)
    close(
        fit.means("x", at={"x": [-1, 1]})["estimate"], [mean_prediction(fit, x=v) for v in (-1, 1)]
    )
    found = fit.means("day", at={"day": "2021-03-04"})
    close(found["estimate"], [mean_prediction(fit, day=pl.date(2021, 3, 4))])


def test_a_loaded_model_needs_rows_and_then_agrees(tmp_path):
    fit = ok.logit("yes ~ ns(x, 3) * t + z + g", DATA, weights="w")
    fit.save(tmp_path / "model.json")
    for loaded in (ok.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        with pytest.raises(ok.OlskitError, match="data="):
            loaded.effects()
        same(loaded.effects(data=DATA.drop("yes")), fit.effects())
        # Whether a variable is 0/1 is the fit's to say, and not the new rows'.
        one = {"x": 0.0, "z": 1.0, "t": 1, "g": "a", "w": 1}
        assert loaded.effects(data=one)["contrast"].to_list() == fit.effects()["contrast"].to_list()
    with pytest.warns(ok.OlskitWarning, match="weighted by `w`"):
        fit.effects(data=DATA.drop("w"))


@pytest.mark.parametrize("hold", [np.asarray, scipy.sparse.csr_array])
def test_the_columns_of_an_array_are_variables(hold):
    x = hold(DATA.select("x", "t").to_numpy())
    fit, named = ok.logit(x, DATA["yes"]), ok.logit("yes ~ x + t", DATA)
    same(fit.effects(by="x2"), named.effects(by="t"))
    same(fit.effects(data=x[:50]), named.effects(data=DATA[:50]))


@pytest.mark.parametrize("response", ["log(y)", "sqrt(y)", "asinh(y)"])
def test_effects_on_the_original_scale_are_those_of_its_predictions(response):
    data = table(n=3000)
    fit = ok.ols(f"{response} ~ poly(x, 2) + z * t + g", data)
    changed = [mean_prediction(fit, data, "original", g=pl.lit(g)) for g in "abc"]
    expected = [
        slope_of(fit, "z", data, "original"),
        changed[1] - changed[0],
        changed[2] - changed[0],
    ]
    close(fit.effects(["z", "g"], scale="original")["estimate"], expected, 1e-4)


def test_ratios_and_elasticities_of_a_logged_response_are_those_of_y():
    fit = ok.ols("log(y) ~ log(z) + t | firm", DATA)
    close(fit.effects(kind="elasticity")["estimate"], fit.coef)
    close(fit.effects("t", kind="ratio")["lower"], np.exp(fit.conf_int()["lower"][1:]))
    with pytest.raises(ok.OlskitError, match='scale="original"'):
        ok.ols("sqrt(y) ~ z", DATA).effects(kind="elasticity")


def test_what_does_not_depend_on_absorbed_effects_is_as_with_dummies():
    for estimator, options in ((ok.ols, {}), (ok.poisson, {"kind": "ratio"})):
        terms = "x * t + g" if estimator is ok.ols else "x + t + g"
        absorbed = estimator(f"count ~ {terms} | firm", DATA, vcov="classical")
        dummies = estimator(f"count ~ {terms} + C(firm)", DATA, vcov="classical")
        same(absorbed.effects(**options), dummies.effects(["x", "t", "g"], **options), 1e-6)
        same(*(f.means("g", pairwise=True, scale="link") for f in (absorbed, dummies)), 1e-6)


@pytest.mark.parametrize(
    ("estimator", "formula", "ask"),
    [
        (ok.ols, "y ~ g | firm", lambda fit: fit.means("g")),
        (ok.ols, "y ~ z | firm", lambda fit: fit.effects(kind="elasticity")),
        (ok.ols, "y ~ x:C(firm) | firm", lambda fit: fit.effects("firm")),
        (ok.ols, "log(y) ~ x | firm", lambda fit: fit.effects(scale="original")),
        (ok.logit, "yes ~ x | firm", lambda fit: fit.effects()),
        (ok.poisson, "count ~ x | firm", lambda fit: fit.effects()),
        (ok.poisson, "count ~ x * t | firm", lambda fit: fit.effects("t", kind="ratio")),
    ],
)
def test_what_depends_on_absorbed_effects_is_refused(estimator, formula, ask):
    with pytest.raises(ok.OlskitError, match="absorbed effects"):
        ask(estimator(formula, DATA))


def test_what_the_data_does_not_determine_has_no_number():
    data = DATA.filter((pl.col("g") != "c") | (pl.col("t") == 0))
    fit = ok.ols("y ~ g * t + x", data)
    with pytest.warns(ok.OlskitWarning, match="does not determine the effect of `g` .c - a."):
        assert fit.effects()["estimate"].is_nan().to_list() == [False, True, True, False]
    with pytest.raises(ok.OlskitError, match="does not determine"):
        fit.effects("t")
    assert fit.effects("t", where="g != 'c'")["se"][0] > 0
    twins = ok.logit("yes ~ x + z + total + t", DATA.with_columns(total=pl.col("x") + pl.col("z")))
    assert twins.effects()["estimate"].is_nan().to_list() == [True, True, True, False]
    steady = ok.ols("y ~ x + half | firm", DATA.with_columns(half=pl.col("firm") / 2))
    assert steady.effects()["estimate"].is_nan().to_list() == [False, True]
    separated = ok.poisson("count ~ x + t", DATA.with_columns(count=pl.col("count") * pl.col("t")))
    with pytest.raises(ok.OlskitError, match="does not determine"):
        separated.effects("t")


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: fit.effects("xx"), "variable"),
        (lambda fit: fit.effects(3), "takes a name"),
        (lambda fit: fit.effects(by="nowhere"), "nowhere"),
        (lambda fit: fit.effects(where="x > 99"), "No row meets"),
        (lambda fit: fit.effects(at={"g": "d"}), "level"),
        (lambda fit: fit.effects(at={"x": "high"}), "holds numbers"),
        (lambda fit: fit.effects(at={"x": np.nan}), "cannot be set"),
        (lambda fit: fit.effects(at={"x": []}), "no value"),
        (lambda fit: fit.effects(at={"x": range(200), "z": range(200)}), "combinations"),
        (lambda fit: fit.effects(kind="odds"), "kind"),
        (lambda fit: fit.effects(level=95), "level"),
        (lambda fit: fit.effects("x", kind="elasticity", at={"x": -50}), "above zero"),
        (lambda fit: fit.effects("z", at={"z": 0}), "infinite"),
        (lambda fit: fit.effects("x", data=DATA.with_columns(g=pl.lit("d"))), "did not see"),
        (lambda fit: fit.means("x", at={"x": 1}, pairwise=True), "two or more"),
        (lambda fit: fit.estimate("x / nothing"), "coefficient"),
        (lambda fit: fit.estimate("x = 1"), "one expression"),
        (lambda fit: fit.estimate("log(-x^2)"), "no value"),
        (lambda fit: fit.pretrend_test(), "event study"),
    ],
)
def test_a_bad_question_is_refused_by_name(ask, words):
    with pytest.raises(ok.OlskitError, match=words):
        ask(ok.ols("y ~ x + sqrt(z) + g", DATA))


@pytest.mark.parametrize("treated", [pl.col("firm") < 4, (pl.col("firm") < 4).cast(int)])
def test_an_event_studys_effects_are_not_diluted_by_the_rows_never_treated(treated):
    data = faulty().with_columns(ever=treated, since=pl.col("t") // 10 - 1)
    fit = ok.ols("y ~ i(since, ever, ref=-1) | firm + t", data)
    path = fit.effects()
    assert path["since"].to_list() == [-1, 0, 1]
    close(path["estimate"], [0, *np.asarray(fit.coef)], atol=1e-12)
    assert fit.refit(". ~ . + a").effects()["variable"].to_list() == ["a"]


@pytest.mark.parametrize("response", ["I(100 * log(y))", "I(scale(y) + 9)"])
def test_a_response_with_an_arbitrary_zero_has_no_elasticity(response):
    with pytest.raises(ok.OlskitError, match="zero is arbitrary"):
        ok.ols(f"{response} ~ a", faulty()).effects(kind="elasticity")
    scaled, plain = (ok.ols(f"{y} ~ a", faulty()) for y in ("I(y / 100)", "y"))
    close(*(fit.effects(kind="elasticity")["estimate"] for fit in (scaled, plain)))
