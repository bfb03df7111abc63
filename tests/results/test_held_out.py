"""Held-out errors, against fits made by hand and scikit-learn's measures."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn import metrics

import olskit as ok
from olskit.inference import losses
from olskit.results.validation import linear_folds
from olskit.results.validation.held_out import cross_validate, on_test_rows
from tests.generated.shortcuts import streamed


def draw(n=360, seed=0):
    rng = np.random.default_rng(seed)
    x, z, at = rng.normal(size=n), rng.normal(size=n), rng.permutation(n)
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "gappy": np.where(rng.random(n) < 0.1, np.nan, z),
            "g": rng.choice(list("abc"), n),
            "rare": np.where(at == 7, "lone", np.where(z > 0, "up", "down")),
            "firm": at % 12,
            "year": 1990 + at // 12,
            "w": rng.integers(1, 4, n),
            "y": np.exp(1 + 0.5 * x + 0.3 * z + 0.4 * rng.normal(size=n)),
            "event": (rng.random(n) < expit(x + z)).astype(int),
        }
    )


DATA = draw()


def validate(*fits, count=5):
    return cross_validate([fit._result for fit in fits], count)


@pytest.mark.parametrize(
    ("estimator", "formula", "options"),
    [
        (ok.ols, "y ~ x + g + offset(z)", {"weights": "w"}),
        (ok.ols, "y ~ poly(x, 2) + gappy + rare", {}),
        (ok.ols, "y ~ center(x):z", {}),
        (ok.ols, "y ~ x + C(firm, min_count=25)", {}),
        (ok.ols, "log(y) ~ ns(x, df=3) + impute(gappy)", {}),
        (ok.ols, "sqrt(y) ~ x | firm", {}),
        (ok.ols, "y ~ x", {"cluster": "firm", "freq": "w"}),
        (ok.ols, "y ~ x + g", {"time": "year", "unit": "firm"}),
        (ok.ols, "log(y) ~ x", {"time": "year", "unit": "firm", "where": "z > -1"}),
        (ok.ridge, "y ~ x + z + g", {}),
        (ok.iv, "y ~ g | gappy ~ z + x", {}),
        (ok.poisson, "w ~ x", {}),
        (ok.logit, "event ~ x + g", {}),
    ],
)
@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
def test_each_fold_is_predicted_by_a_fit_to_the_other_rows(estimator, formula, options):
    held = validate(estimator(formula, DATA, **options))
    of_row = held.folds.of_row
    assert held.tested.sum() > 200
    for fold in range(5):
        seen = of_row < fold if "time" in options else of_row != fold
        fit = estimator(formula, DATA.filter(seen), **options)
        wanted = fit.predict(DATA, scale="original", unseen="nan")
        at = (of_row == fold) & (DATA["z"].to_numpy() > -1 if "where" in options else True)
        assert_allclose(held.predictions[0][at], wanted[at], rtol=1e-7)


def test_linear_models_are_not_refitted_and_agree_with_refits(monkeypatch):
    fits = [ok.ols(f, DATA) for f in ("y ~ x * g", "y ~ scale(x) + z + I(2 * z)")]
    with monkeypatch.context() as patch:
        patch.delattr("olskit.results.validation.refitted_folds._refitted")
        quick = validate(*fits)
    monkeypatch.setattr(linear_folds, "applies", lambda *_: False)
    assert_allclose(quick.predictions, validate(*fits).predictions, rtol=1e-9)


def test_folds_keep_clusters_together_and_times_in_order():
    clustered = validate(ok.ols("y ~ x", DATA), ok.ols("y ~ z", DATA, cluster="firm"))
    rows = DATA.with_columns(fold=clustered.folds.of_row)
    assert rows.select("firm", "fold").n_unique() == 12
    assert rows["fold"].n_unique() == 5
    timed = validate(ok.ols("y ~ lag(y)", DATA, time="year", unit="firm"))
    rows = DATA.with_columns(fold=timed.folds.of_row).sort("year")
    assert rows["fold"].is_sorted()
    assert rows.select("year", "fold").n_unique() == 30
    assert not timed.tested[timed.folds.of_row < 0].any()


@pytest.mark.parametrize("formula", ["y ~ x | firm + year", "y ~ x + C(firm) + C(year)"])
def test_folds_split_what_a_model_has_an_effect_for_and_say_so(formula):
    fit = ok.ols(formula, DATA, time="year", unit="firm", cluster="firm")
    assert validate(fit, count=9).tested.all()
    assert "new rows of a known firm" in " ".join(ok.compare(fit, cv=9).notes)


@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"time": "year", "unit": "firm"}])
def test_chunks_and_backends_change_nothing(options, tmp_path):
    DATA.write_csv(tmp_path / "rows.csv")
    found = [
        ok.compare(*(ok.ols(f, data, **options) for f in ("y ~ gappy", "log(y) ~ x")), cv=3)
        for data in (DATA, DATA.to_pandas(), streamed(tmp_path / "rows.csv", 70))
    ]
    for other in found[1:]:
        for column in ("value", "se"):
            assert_allclose(other.held_out[column], found[0].held_out[column], rtol=1e-8)


@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"sampling_weights": "w"}])
def test_a_difference_has_the_error_of_a_mean_of_pairs(options):
    new = draw(seed=1)
    fits = [ok.ols(f, DATA, **options) for f in ("y ~ x", "log(y) ~ x + gappy")]
    found = ok.compare(*fits, test=new).held_out
    new = new.drop_nans()
    weight = new["w"].to_numpy() if "sampling_weights" in options else np.ones(len(new))
    y, predictions = new["y"].to_numpy(), [fit.predict(new, scale="original") for fit in fits]
    scorers = (metrics.root_mean_squared_error, metrics.mean_absolute_error)
    wanted = [score(y, p, sample_weight=weight) for score in scorers for p in predictions]
    assert_allclose(found["value"], wanted)
    groups = new["firm"].to_numpy() if "cluster" in options else np.arange(len(y))
    gain = np.abs(y - predictions[1]) - np.abs(y - predictions[0])
    mean = sm.WLS(gain, np.ones(len(y)), weight).fit(
        cov_type="cluster", cov_kwds={"groups": groups}
    )
    assert_allclose(found.row(3)[3:], [mean.params[0], mean.bse[0]])


def test_a_yes_or_no_response_gets_its_own_measures():
    new, fits = draw(seed=1), [ok.logit(f, DATA) for f in ("event ~ g", "event ~ x + z")]
    found = on_test_rows([fit._result for fit in fits], new).measures
    y, predictions = new["event"].to_numpy(), [fit.predict(new) for fit in fits]
    scorers = {
        "log_loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
        "auc": metrics.roc_auc_score,
        "calibration_gap": lambda y, p: y.mean() - p.mean(),
        "calibration_slope": lambda y, p: sm.Logit(y, sm.add_constant(logit(p))).fit().params[1],
    }
    for name, score in scorers.items():
        assert_allclose(found[name].value, [score(y, p) for p in predictions], rtol=1e-6)
    # DeLong's variance, from every pair of an event and a non-event.
    one, other = (np.sign(p[y == 1, None] - p[y == 0]) / 2 for p in predictions)
    delong = sum((one - other).mean(a).var(ddof=1) / one.shape[1 - a] for a in (0, 1))
    assert found["auc"].se[0, 1] == pytest.approx(delong**0.5, rel=0.005)


def test_predictions_that_differ_only_by_rounding_tie_in_the_auc():
    y, chances = np.array([0.0, 1, 0, 1]), np.array([0.3, 0.1 + 0.2, 0.2, 0.7])
    assert losses._auc(losses.Outcomes(y), chances)[0] == pytest.approx(3.5 / 4)


def test_a_linear_chance_beyond_1_has_a_finite_loss_and_a_note():
    table = ok.compare(ok.ols("event ~ x + z", DATA), ok.logit("event ~ x + z", DATA), cv=5)
    assert np.isfinite(table.held_out["value"].to_numpy()).all()
    assert "Some predictions of (1) are at or beyond" in " ".join(table.notes)


def test_frequencies_count_as_repeated_test_rows():
    fits, new = [ok.ols(f, DATA, freq="w") for f in ("y ~ x", "y ~ z")], draw(seed=1)
    repeated = new[np.repeat(np.arange(len(new)), new["w"])].drop("w")
    one, other = (ok.compare(*fits, test=rows).held_out["value", "se"] for rows in (new, repeated))
    assert_allclose(one, other)


def test_arrays_give_what_a_formula_gives():
    x, y = DATA["x", "z"].to_numpy(), DATA["y"].to_numpy()
    for estimator in (ok.ols, ok.ridge):
        held = validate(estimator(x, y), estimator("y ~ x + z", DATA))
        assert_allclose(*held.predictions)
    found = ok.compare(ok.ols(x, y), test=(x, y)).held_out["value"][0]
    assert found == pytest.approx(np.sqrt(sm.OLS(y, sm.add_constant(x)).fit().ssr / len(y)))


def test_dropped_rows_stay_out_of_every_fold():
    held = validate(ok.ols("y ~ bs(x, df=4)", DATA, drop_rows=[3, 5]), ok.ols("y ~ x", DATA))
    assert_array_equal(np.flatnonzero(~held.tested), [3, 5])


@pytest.mark.parametrize(
    ("formula", "data", "options", "words"),
    [
        ("z ~ x", DATA, {"cv": 5}, "predicts `y` and another `z`"),
        ("y ~ x", DATA.reverse(), {"cv": 5}, "rows differ"),
        ("y ~ x", DATA.head(100), {"cv": 5}, "rows differ"),
        ("y ~ z", DATA, {"cv": 1}, "number of folds"),
        ("y ~ z", DATA, {"cv": 1000}, "too few"),
        ("y ~ z", DATA, {"cv": 5, "test": DATA}, "not both"),
        ("y ~ z", DATA, {"test": DATA.drop("y")}, "column"),
        ("y ~ z", DATA, {"test": DATA.head(0)}, "no row"),
    ],
)
def test_what_cannot_be_compared_is_refused(formula, data, options, words):
    with pytest.raises(ok.OlskitError, match=words):
        ok.compare(ok.ols("y ~ x", DATA), ok.ols(formula, data), **options)


@pytest.mark.parametrize("role", ["sampling_weights", "freq"])
def test_a_test_set_that_lacks_the_fits_weights_is_not_scored_in_silence(role):
    fit = ok.ols("y ~ x", draw(), **{role: "w"})
    with pytest.warns(ok.OlskitWarning, match="`w`, which test= lacks"):
        ok.compare(fit, test=draw(seed=1).drop("w"))
