import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import sparse
from scipy.signal import lfilter
from statsmodels.tsa.arima_process import arma_acf

import olskit as ok
from olskit.models.gls import ar_likelihood as ar_errors
from tests.oracles.stored import close, table

SURVEY, PANEL = table("survey.csv"), table("panel.csv")
BANDED = sparse.diags_array([0.3, 0.5, 2.0, 0.5, 0.3], offsets=range(-2, 3), shape=(90, 90))
SIGMA = BANDED.toarray() + np.diag(SURVEY["w"])


def correlation(fit, first, second):
    """Of the errors in two sets of rows of the panel."""
    lags = np.abs(first["t"].to_numpy()[:, None] - second["t"].to_numpy())
    same = first["firm"].to_numpy()[:, None] == second["firm"].to_numpy()
    return arma_acf(np.append(1, -fit.ar_coef), [1], 60)[lags] * same


@pytest.mark.parametrize("form", [np.asarray, np.diag, sparse.diags_array])
def test_diagonal_sigma_is_wls(form):
    fit = ok.gls("y ~ x + g", SURVEY, sigma=form(1 / SURVEY["w"].to_numpy()))
    wls = ok.ols("y ~ x + g", SURVEY, weights="w", vcov="classical")
    for name in ("coef", "cov", "sigma", "r2", "f_stat", "loglik", "aic", "residuals", "leverage"):
        close(getattr(fit, name), getattr(wls, name))
    close(fit.with_vcov("HC3").se, wls.with_vcov("HC3").se)
    close(fit.predict(SURVEY, "prediction", weights="w"), wls.predict(SURVEY, "prediction"))
    close(list(fit.vif().values()), list(wls.vif().values()))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.coo_matrix])
def test_sigma_loses_the_rows_that_the_data_loses(form):
    data = SURVEY.with_columns(x=pl.when(pl.col("fold") > 1).then("x"))
    fit, kept = ok.gls("y ~ x + z", data, sigma=form(SIGMA)), (data["fold"] > 1).to_numpy()
    x = sm.add_constant(data["x", "z"].to_numpy()[kept])
    expected = sm.GLS(data["y"].to_numpy()[kept], x, SIGMA[kept][:, kept]).fit()
    close([fit.coef, fit.se], [expected.params, expected.bse])
    close([fit.loglik, fit.r2, fit.f_stat], [expected.llf, expected.rsquared, expected.fvalue])
    close(fit.residuals, expected.resid)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("sigma", "words"),
    [
        (SIGMA[1:, 1:], "90 rows"),
        (np.triu(SIGMA), "symmetric"),
        (np.where(SIGMA == 0.3, np.nan, SIGMA), "finite"),
        (SIGMA - 2.2 * np.eye(90), "positive definite"),
        (np.ones((90, 90)), "positive definite"),
        (-SIGMA, "positive definite"),
    ],
)
def test_bad_sigma_is_refused(form, sigma, words):
    with pytest.raises(ok.OlskitError, match=words):
        ok.gls("y ~ x", SURVEY, sigma=form(sigma))


@pytest.mark.parametrize("weights", [None, "w"])
def test_feasible_wls_weights_by_the_fit_of_log_squared_residuals(weights):
    y, x = SURVEY["y"].to_numpy(), sm.add_constant(SURVEY["x", "e1"].to_numpy())
    z, w = sm.add_constant(np.log(SURVEY["z"].to_numpy())), SURVEY["w"].to_numpy() ** bool(weights)
    logs = sm.OLS(np.log(sm.WLS(y, x, w).fit().wresid ** 2), z).fit()
    precision = w / np.exp(logs.fittedvalues)
    expected = sm.WLS(y, x, precision).fit()
    fit = ok.gls("y ~ x + e1", SURVEY, variance="log(z)", weights=weights)
    close([fit.coef, fit.se], [expected.params, expected.HC3_se])
    close([fit.variance_coef["log(z)"], fit.loglik], [logs.params[1], expected.llf])
    found = fit.with_vcov("classical").predict(SURVEY, "prediction")["lower", "upper"]
    close(found, expected.get_prediction(x, weights=precision).conf_int(obs=True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("variance", ["poly(pre, 2)", "poly(pre, 3) + t"])
def test_far_rows_cannot_take_over_feasible_wls(variance, seed, tmp_path):
    rng = np.random.default_rng(seed)
    pre, t = rng.lognormal(3, 1, 20_000), rng.integers(0, 2, 20_000)
    y = (rng.random(20_000) < 0.3) * pre * rng.lognormal(0, 0.7, 20_000) * (1 + 0.1 * t)
    data = pl.DataFrame({"y": y, "pre": pre, "t": t})
    plain = ok.ols("y ~ t * center(pre)", data)
    fit = ok.gls(plain.formula, data, variance=variance)
    assert fit.se["t"] < plain.se["t"]
    assert abs(fit.coef["t"] - 0.03 * np.exp(3.5 + 0.7**2 / 2)) < 3 * fit.se["t"]
    assert any("lie far" in note for note in fit.notes)
    fit.save(tmp_path / "model.json")
    far, loaded = data.top_k(3, by="pre"), ok.load(tmp_path / "model.json")
    assert loaded.predict(far, "prediction").equals(fit.predict(far, "prediction"))


@pytest.mark.parametrize("order", [1, 3])
def test_ar_fit_is_gls_with_its_own_correlations(order):
    fit = ok.gls("y ~ x + g", PANEL, ar=order, time="t", unit="firm")
    known = ok.gls(fit.formula, PANEL, sigma=correlation(fit, PANEL, PANEL))
    for name in ("coef", "se", "sigma", "r2", "loglik", "residuals", "fitted"):
        close(getattr(fit, name), getattr(known, name))
    close(list(fit.vif().values()), list(known.vif().values()))


@pytest.mark.parametrize("order", [1, 3])
def test_forecast_is_the_conditional_mean_given_all_residuals(order):
    fit = ok.gls("y ~ x", PANEL, ar=order, time="t", unit="firm", vcov="classical")
    new = pl.DataFrame({"firm": [2, 1, 2, 5, 6, 99], "t": [33, 31, 31, 32, 40, 31], "x": range(6)})
    across = correlation(fit, new, PANEL)
    gain = across @ np.linalg.inv(correlation(fit, PANEL, PANEL))
    whole, mean = (fit.predict(new, interval) for interval in ("prediction", "confidence"))
    close(whole["fit"], fit.coef[0] + fit.coef[1] * np.arange(6) + gain @ fit.residuals)
    close(whole["se"] ** 2 - mean["se"] ** 2, fit.sigma**2 * (1 - (gain * across).sum(axis=1)))


def test_weighted_forecast_needs_weights_and_ignores_their_scale():
    options, new = {"ar": 1, "time": "t", "unit": "firm"}, {"firm": 1, "t": 31, "x": 0}
    fit, scaled = (ok.gls("y ~ x", PANEL, weights=PANEL["w"] * s, **options) for s in (1, 100))
    close(fit.predict(new, weights=[2]), scaled.predict(new, weights=200))
    with pytest.raises(ok.OlskitError, match="forecast needs the new rows' weights"):
        fit.predict(new)


@pytest.mark.parametrize("time", ["t", ok.ROW_ORDER])
def test_the_fits_own_rows_are_not_forecast(time):
    fit = ok.gls("y ~ x", PANEL.sort("t"), ar=1, time=time, unit="firm")
    close(fit.predict(), fit.fitted)


def test_prais_winsten_is_the_fixed_point_of_its_two_steps():
    data = table("real/LakeHuron.csv")
    y, x, rho = data["level"].to_numpy(), sm.add_constant(data["year"].to_numpy() - 1920.0), 0
    for _ in range(50):
        whiten = np.eye(len(y)) - rho * np.eye(len(y), k=-1)
        whiten[0, 0] = np.sqrt(1 - rho**2)
        expected = sm.OLS(whiten @ y, whiten @ x).fit()
        e = y - x @ expected.params
        rho = e[1:] @ e[:-1] / (e[:-1] @ e[:-1])
    fit = ok.gls("level ~ I(year - 1920)", data, ar=1, method="prais", time="year")
    close([*fit.ar_coef, *fit.coef, *fit.se], [rho, *expected.params, *expected.bse])


@pytest.mark.parametrize("method", ["ml", "reml", "prais"])
@pytest.mark.parametrize("growth", [1.0, 1.05, -1.05])
@pytest.mark.filterwarnings("error::olskit.OlskitWarning")
def test_errors_that_are_not_stationary_never_pass_as_a_normal_fit(method, growth):
    x, shocks = np.random.default_rng(1).normal(size=(2, 200))
    y = x + np.convolve(shocks, growth ** np.arange(200))[:200]
    with pytest.raises((ok.OlskitError, ok.OlskitWarning), match=r"unit (root|circle)"):
        ok.gls(x, y, ar=1, method=method, time=ok.ROW_ORDER)


def test_iteration_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(ar_errors, "PRAIS_STEPS", 2)
    with pytest.raises(ok.OlskitError, match="did not converge"):
        ok.gls("y ~ x", PANEL, ar=1, method="prais", time="t", unit="firm")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ar": 1}, "time="),
        ({"ar": 1, "time": "t"}, "repeated"),
        ({"ar": 0}, "whole number"),
        ({"ar": 2, "method": "prais"}, "ar=1"),
        ({"ar": 1, "time": (PANEL["t"] + 2) ** 2, "unit": "firm"}, "consecutive periods"),
        ({"ar": 1, "variance": "x"}, "exactly one"),
        ({}, "exactly one"),
        ({"variance": "xx"}, "no column `xx`"),
    ],
)
def test_bad_description_of_the_errors_is_refused(options, words):
    with pytest.raises(ok.OlskitError, match=words):
        ok.gls("y ~ x", PANEL, **options)


@pytest.mark.parametrize("seed", range(12))
def test_ar_errors_with_gaps_reach_the_higher_of_two_maxima(seed):
    """Nearly all rows are two periods apart, so ρ and −ρ are nearly as likely as each other."""
    rng = np.random.default_rng(seed)
    t = np.union1d(np.arange(0, 120, 2), [31, 77])
    y = lfilter([1], [1, -0.7], rng.normal(size=120))[t] + rng.normal(size=len(t)) / 2

    def loglik(rho):
        root = np.linalg.cholesky(rho ** np.abs(t[:, None] - t))
        one, white = np.linalg.solve(root, np.column_stack([np.ones(len(t)), y])).T
        rss = white @ white - (one @ white) ** 2 / (one @ one)
        return -len(t) * (np.log(2 * np.pi * rss / len(t)) + 1) / 2 - np.log(root.diagonal()).sum()

    fit = ok.gls("y ~ 1", {"y": y, "t": t}, ar=1, time="t")
    assert fit.loglik >= max(map(loglik, np.linspace(-0.95, 0.95, 39))) - 1e-9


@pytest.mark.parametrize(("order", "method"), [(1, "ml"), (2, "reml"), (5, "ml")])
@pytest.mark.parametrize("share", [0.1, 0.4])
def test_bridged_gaps_give_the_dense_likelihood_and_the_filters_fit(
    monkeypatch, order, method, share
):
    rng = np.random.default_rng(order)
    unit, t = np.divmod(np.arange(450), 150)
    x, y = rng.normal(size=450), lfilter([1], [1, -0.6], rng.normal(size=450))
    kept = (rng.random(450) > share) & ((t < 60) | (t > 90) | (unit != 1))
    data = pl.DataFrame({"unit": unit, "t": t, "x": x, "y": x + y}).filter(kept)
    options = {"ar": order, "time": "t", "unit": "unit", "method": method, "vcov": "classical"}
    fit = ok.gls("y ~ x", data, **options)
    if method == "ml":
        acf, unit, t = arma_acf(np.append(1, -fit.ar_coef), [1], 150), unit[kept], t[kept]
        sigma = acf[np.abs(t[:, None] - t)] * (unit[:, None] == unit)
        dense = sm.GLS(data["y"].to_numpy(), sm.add_constant(x[kept]), sigma).fit()
        assert fit.loglik == pytest.approx(dense.llf, rel=1e-11)
    monkeypatch.setattr(ar_errors, "bridgeable", lambda gaps, at, order: np.zeros(len(at), bool))
    assert fit.ar_coef == pytest.approx(ok.gls("y ~ x", data, **options).ar_coef, abs=1e-9)
