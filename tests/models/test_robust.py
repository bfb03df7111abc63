"""What MM and Huber fits resist, and what they say when they cannot."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import olskit as ok
from olskit.models.robust import descent, fitting, scales

methods = pytest.mark.parametrize("method", ["mm", "huber"])


def rows(count=120, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, count))
    y = 1 + 2 * x - z + rng.lognormal(size=count)
    return {"x": x, "z": z, "y": y, "f": rng.integers(1, 4, count)}


@pytest.mark.parametrize(("count", "width"), [(200, 1), (5000, 10), (1500, 25)])
@pytest.mark.parametrize("far", [10, 1e9])
def test_mm_finds_the_slope_beside_a_far_clump(count, width, far):
    rng, bad = np.random.default_rng(1), int(0.3 * count)
    X = rng.normal(size=(count, width))
    y = X.sum(axis=1) + rng.normal(size=count)
    X[:bad], y[:bad] = far + X[:bad] / 3, y[:bad] - far * width
    fit = ok.robust(X, y)
    assert (np.abs(fit.coef[1:] - 1) < 4 * fit.se[1:]).all() and max(fit.se[1:]) < 0.1
    assert not fit.robust_weights[:bad].any()


def test_mm_finds_every_level_although_each_has_bad_rows():
    rng, g = np.random.default_rng(2), np.arange(300) % 25
    effects = 5 * rng.normal(size=25)
    data = {"g": g, "y": effects[g] + rng.normal(size=300) + 30 * (np.arange(300) < 50)}
    first, again, other = (ok.robust("y ~ 0 + C(g)", data, seed=seed) for seed in (0, 0, 1))
    assert list(first.coef) == list(again.coef)
    for fit in (first, other):
        assert np.abs(fit.coef - effects).max() < 1.5


def test_a_level_too_rare_for_an_even_sample_is_still_fitted():
    data = rows(30_000)
    data["d"] = 1.0 * (np.arange(30_000) < 5)
    data["y"] = data["y"] + 50 * data["d"] + 1000 * (np.arange(30_000) == 0)
    assert abs(ok.robust("y ~ x + z + d", data).coef["d"] - 50) < 2


@methods
@pytest.mark.parametrize("vcov", [None, "classical", "HC1"])
def test_an_exact_fit_is_returned_with_no_errors_and_a_note(method, vcov):
    x = np.arange(30.0)
    y = np.where(x % 10 == 4, 100, 0.1 + 0.3 * x)
    with pytest.warns(ok.OlskitWarning, match="27 of the 30 rows lie exactly"):
        fit = ok.robust("y ~ x", {"x": x, "y": y}, method=method, vcov=vcov)
    assert_allclose(fit.coef, [0.1, 0.3], 1e-10)
    assert fit.sigma == 0 and np.isnan(fit.se).all() and len(fit.notes) == 1
    assert list(fit.robust_weights) == list(1.0 * (y != 100))


def test_coefficients_of_zero_come_with_a_warning():
    data = {"d": np.arange(40) % 2, "y": np.where(np.arange(40) < 30, 0, np.arange(40))}
    with pytest.warns(ok.OlskitWarning, match="The others are ignored"):
        assert_allclose(ok.robust("y ~ d", data).coef, 0, atol=1e-10)


def test_a_level_loss_is_said_to_be_so():
    data = rows() | {"d": 1.0 * (np.arange(120) < 2)}
    data["y"][:2] = -100, 100
    with pytest.warns(ok.OlskitWarning, match="not unique"):
        ok.robust("y ~ x + d", data, method="huber")


@methods
def test_units_and_offsets_change_nothing(method):
    data = rows()
    data["x"] = np.round(data["x"] * 1024) / 1024
    plain = ok.robust("y ~ x + z", data, method=method)
    moved = data | {"x": data["x"] + 1e9, "z": data["z"] * 1e-9, "y": data["y"] * 1e6}
    fit = ok.robust("y ~ x + z", moved, method=method)
    assert_allclose(fit.coef[1:] / [1e6, 1e15], plain.coef[1:], 1e-8)
    assert_allclose(fit.se[1:] / [1e6, 1e15], plain.se[1:], 1e-7)


@methods
def test_how_wild_a_response_is_does_not_matter(method):
    data = rows()
    fits = [
        ok.robust("y ~ x", data | {"y": np.where(data["z"] > 1.5, wild, data["y"])}, method=method)
        for wild in (1e3, 1e30)
    ]
    assert_allclose([*fits[1].coef, *fits[1].se], [*fits[0].coef, *fits[0].se], 1e-7)


@methods
def test_counts_are_repeated_rows_and_sampling_weights_have_no_scale(method):
    data = rows()
    repeated = {name: np.repeat(values, data["f"]) for name, values in data.items()}
    counted = ok.robust("y ~ x + z", data, method=method, freq="f")
    expected = ok.robust("y ~ x + z", repeated, method=method)
    assert_allclose([*counted.coef, *counted.se], [*expected.coef, *expected.se], 1e-8)
    small, large = (
        ok.robust("y ~ x + z", data, method=method, sampling_weights=data["f"] * scale)
        for scale in (1e-3, 1e3)
    )
    assert_allclose([*small.coef, *small.se], [*large.coef, *large.se], 1e-8)
    # MM's scale counts the rows, which sampling weights do not repeat.
    assert_allclose(small.coef, counted.coef, 1e-8 if method == "huber" else 0.01)


@methods
def test_a_start_from_a_sample_of_files_ends_where_all_rows_do(method, monkeypatch, tmp_path):
    data = pl.DataFrame(rows(1800))
    whole = ok.robust("y ~ x + z", data, method=method, freq="f")
    for at, part in enumerate(data.iter_slices(700)):
        part.write_parquet(tmp_path / f"{at}.parquet")
    monkeypatch.setattr(fitting, "START_ROWS", 300)
    monkeypatch.setattr(scales, "KEPT_RESIDUALS", 20)
    fit = ok.robust("y ~ x + z", pl.scan_parquet(tmp_path / "*.parquet"), method=method, freq="f")
    assert_allclose([*fit.coef, *fit.se, fit.sigma], [*whole.coef, *whole.se, whole.sigma], 1e-6)


def test_prediction_intervals_are_for_rows_that_are_not_blunders():
    rng = np.random.default_rng(3)
    x, e = rng.normal(size=(2, 2000))
    fit = ok.robust("y ~ x", {"x": x, "y": x + e + 1e4 * (np.arange(2000) < 200)})
    assert_allclose(fit.predict({"x": [0.0]}, "prediction").row(0)[2:], [-1.96, 1.96], 0.1)


def test_failing_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(descent, "MOST_STEPS", 2)
    with pytest.raises(ok.OlskitError, match="did not converge"):
        ok.robust("y ~ x", rows(), method="huber")


@pytest.mark.parametrize(
    ("estimator", "name"), [(ok.robust, "Robust MM"), (ok.quantile, "Quantile")]
)
def test_what_holds_only_for_least_squares_is_refused_or_absent(estimator, name):
    fit = estimator("y ~ x + z", rows())
    assert np.isnan([fit.r2, fit.r2_adj, fit.rss, fit.tss, fit.loglik, fit.aic, fit.press]).all()
    assert fit.anova().columns == ["term", "df", "f", "p"]
    plots = [lambda kind=kind: fit.plot(kind) for kind in ("cooks", "sensitivity")]
    for call in (fit.influence, fit.pseudoinverse, lambda: fit.leverage, *plots):
        with pytest.raises(ok.OlskitError, match=name):
            call()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ok.robust("y ~ x", rows(), method="hubert"), "Did you mean `huber`"),
        (lambda: ok.robust("y ~ x", rows(), seed=-1), "seed must be"),
        (lambda: ok.robust("y ~ x", rows(2)), "more rows than coefficients"),
        (lambda: ok.robust(np.eye(600), np.ones(600)), "at most 500 columns"),
        (lambda: ok.ols("y ~ x", rows()).robust_weights, "Only robust"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ok.OlskitError, match=words):
        call()


def noisy(seed=3):
    rng = np.random.default_rng(seed)
    x = np.round(rng.lognormal(size=100) * 1024) / 1024
    return {"x": x, "y": x * rng.normal(size=100)}


def test_the_default_adds_the_distance_to_a_fit_that_keeps_noisy_rows():
    data = noisy()
    fit, y = ok.robust("y ~ x", data), data["y"]
    x, coef = np.column_stack([np.ones(100), data["x"]]), np.array(fit.coef)
    root = np.linalg.cholesky(x.T * fit.robust_weights @ x).T
    for _ in range(500):
        room = np.maximum(1 - ((y - x @ coef) / (4 * fit.sigma * 4.685061)) ** 2, 0)
        coef = np.linalg.solve(x.T * room**2 @ x, x.T * room**2 @ y)
    leverage = room**2 * (x @ np.linalg.inv(x.T * room**2 @ x) * x).sum(axis=1)
    scores = np.linalg.solve(x.T * room * (5 * room - 4) @ x, x.T * room**2 * (y - x @ coef))
    other = root @ scores / (1 - leverage)
    own = root @ np.array(fit.with_vcov("HC3").cov) @ root.T
    classical = root @ np.array(fit.with_vcov("classical").cov) @ root.T
    variances, directions = np.linalg.eigh(own)
    assert variances[0] < 1.5 * classical[0, 0] < variances[1]
    uneven = directions[:, 1]
    added = max(((uneven @ other) ** 2).sum() - variances[1], 0)
    added += (uneven @ root @ (coef - fit.coef)) ** 2
    assert_allclose(root @ np.array(fit.cov) @ root.T, own + added * np.outer(uneven, uneven), 1e-5)


def test_widened_errors_do_not_depend_on_units_and_are_saved(tmp_path):
    data = noisy()
    plain = ok.robust("y ~ x", data)
    assert "widened" in str(plain)
    moved = {"x": (data["x"] + 1e9) * 2.0**-30, "y": data["y"]}
    ok.robust("y ~ x", moved).save(tmp_path / "fit")
    assert_allclose(ok.load(tmp_path / "fit").se[1] * 2.0**-30, plain.se[1], 1e-6)


def test_real_outliers_do_not_widen_the_errors():
    data = noisy()
    data["y"][:30] += 12
    fit = ok.robust("y ~ x", data)
    assert_allclose(fit.se, fit.with_vcov("HC3").se)


def test_hubers_default_takes_the_slope_of_the_score_across_each_rows_interval():
    data = noisy()
    fit = ok.robust("y ~ x", data, method="huber")
    x = np.column_stack([np.ones(100), data["x"]])
    e, corner = data["y"] - x @ np.array(fit.coef), 1.345 * fit.sigma
    scores = x.T * e.clip(-corner, corner) / (1 - (x * np.linalg.pinv(x).T).sum(axis=1))

    def sandwich(slope):
        changes = np.linalg.solve(x.T * slope @ x, scores)
        return changes @ changes.T

    textbook = sandwich(np.abs(e) <= corner)
    reach = 2 * np.sqrt((x @ textbook * x).sum(axis=1))
    rise = (e + reach).clip(-corner, corner) - (e - reach).clip(-corner, corner)
    assert_allclose(fit.with_vcov("HC3").cov, textbook, 1e-7)
    assert_allclose(fit.cov, sandwich(rise / (2 * reach)), 1e-7)


def test_hubers_default_interval_holds_when_the_noisy_rows_have_high_leverage():
    fits = (ok.robust("y ~ x", noisy(seed), method="huber") for seed in range(400))
    assert np.mean([fit.p["x"] > 0.05 for fit in fits]) > 0.92
