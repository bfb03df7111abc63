"""HAC and Driscoll-Kraay without `lags`, against the same estimate made with n × n matrices."""

import numpy as np
import polars as pl
import pytest
from scipy import linalg, signal

import olskit as ok
from olskit.inference.vcov.cosines import meat
from olskit.inference.vcov.cosines.shocks import ShockCovariance
from olskit.inference.vcov.cosines.working import WorkingCovariance


def autoregressive(rng, rho, *shape, lag=1):
    shocks = rng.normal(size=(*shape[:-1], shape[-1] + 300))
    return signal.lfilter([1], np.r_[1, np.zeros(lag - 1), -rho], shocks)[..., 300:]


def series(periods, units=1, rho=0.6, seed=0, lag=1):
    rng = np.random.default_rng(seed)
    x, z, y = autoregressive(rng, rho, 3, units, periods, lag=lag).reshape(3, -1)
    unit, t = np.divmod(np.arange(units * periods), periods)
    w = rng.uniform(0.5, 2, len(t))
    return pl.DataFrame({"unit": unit, "t": t, "x": x, "z": z, "y": y, "w": w})


@pytest.fixture
def fitted(monkeypatch):
    """The working models that fits make."""
    found, fit = [], meat.fit_working
    monkeypatch.setattr(meat, "fit_working", lambda *a: found.append(fit(*a)) or found[-1])
    return found


def dense(x, y, omega, waves):
    """The covariance and each coefficient's df. `waves` is row × cosine."""
    q, r = np.linalg.qr(x)
    free = np.eye(len(y)) - q @ q.T
    e, seen = free @ y, free @ omega @ free
    root = linalg.sqrtm(q.T @ (waves @ waves.T * seen) @ q)
    unbias = linalg.inv(root) @ linalg.sqrtm(root @ q.T @ omega @ q @ root) @ linalg.inv(root)
    weights = q @ unbias @ linalg.inv(r).T
    sums = waves.T @ (weights * e[:, None])
    b = [(waves * u[:, None]).T @ seen @ (waves * u[:, None]) for u in weights.T]
    return sums.T @ sums, [each.trace() ** 2 / (each**2).sum() for each in b]


@pytest.mark.parametrize("weights", [None, "weights", "sampling_weights"])
@pytest.mark.parametrize(("periods", "units"), [(60, 1), (30, 4), (180, 1)])
def test_estimate_and_df_are_those_of_the_dense_formula(periods, units, weights, monkeypatch):
    data = series(periods, units).filter(pl.col("t") % 7 != 3, pl.col("x") < 2.5)
    t, root = data["t"].to_numpy(), np.sqrt(data["w"].to_numpy()) if weights else np.ones(len(data))
    noise = 0.0 if units == 1 else 0.7

    def known(cells, positions, *_):
        return WorkingCovariance(ShockCovariance(positions, cells.size, rho=0.5), noise)

    monkeypatch.setattr(meat, "fit_working", known)
    fit = ok.ols("y ~ x + z", data, time="t", vcov="DK", **({weights: "w"} if weights else {}))
    distinct, rank = np.unique(t, return_inverse=True)
    orders = np.arange(1, round(0.4 * len(distinct) ** (2 / 3)) + 1)
    waves = np.cos(np.pi * np.outer(rank + 0.5, orders) / len(distinct))
    load = root / np.sqrt(np.mean(root**2)) if weights == "sampling_weights" else np.ones(len(t))
    omega = 0.5 ** abs(t[:, None] - t) * np.outer(load, load) + noise * np.eye(len(t))
    x = np.column_stack([np.ones(len(t)), data["x"], data["z"]]) * root[:, None]
    cov, df = dense(x, data["y"].to_numpy() * root, omega, waves)
    np.testing.assert_allclose(fit.cov, cov, 1e-7)
    np.testing.assert_allclose(fit.df, df, 1e-7)


@pytest.mark.parametrize("runs", [20, 200])
def test_shocks_act_as_their_dense_covariance_does(runs):
    rng = np.random.default_rng(0)
    positions, (size, means) = rng.integers(1, 4, runs).cumsum(), rng.random((2, 3, runs))
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    centre = np.eye(runs) - means[:, :, None] * means[:, None]
    omega = 2 * (-0.8) ** abs(positions[:, None] - positions) * size[:, :, None] * size[:, None]
    omega, shocks = (
        centre @ omega @ centre,
        ShockCovariance(positions, size, means, -0.8, variance=2),
    )
    columns, at = rng.normal(size=(3, runs, 2)), np.arange(runs - 1)
    np.testing.assert_allclose(shocks @ columns, omega @ columns, atol=1e-12)
    assert shocks.total(at, at + 1) == pytest.approx(omega[:, at, at + 1].sum())


def test_probes_give_the_df_of_the_whole_matrix(monkeypatch):
    data = series(3000).with_columns(late=pl.col("t") > 2700)
    probed = ok.ols("y ~ x + late", data, time="t").df
    monkeypatch.setattr("olskit.inference.vcov.cosines.moments.PROBES", 1000)
    np.testing.assert_allclose(probed, ok.ols("y ~ x + late", data, time="t").df, 0.15)


@pytest.mark.parametrize(("rho", "lag"), [(0.7, 1), (-0.6, 1), (0.6, 12)])
def test_working_model_finds_the_autoregression(rho, lag, fitted):
    ok.ols("y ~ x", series(1000, rho=rho, lag=lag), time="t")
    shocks = (fitted[0].shocks @ np.eye(1000, 1)[None]).ravel()
    assert shocks[lag] / shocks[0] == pytest.approx(rho, abs=0.07)
    assert shocks[0] == pytest.approx(1 / (1 - rho**2), rel=0.2)


def test_a_short_spell_in_a_long_series_has_a_standard_error():
    data = series(20_000).with_columns(spell=pl.col("t").is_between(7_003, 7_032).cast(int))
    assert np.isfinite(ok.ols("y ~ x + spell", data, time="t").se["spell"])


def test_a_long_series_has_the_long_run_variance():
    """Var(b) is (1 + ρ²)/(1 − ρ²)/T when x and the errors are alike."""
    fit = ok.ols("y ~ x", series(200_000, rho=0.8), time="t")
    assert fit.se["x"] == pytest.approx(np.sqrt(1.64 / 0.36 / 200_000), rel=0.1)
    assert fit.df["x"] > 400


def test_persistent_series_are_covered():
    missed = sum(
        ok.ols("y ~ x", series(100, rho=0.8, seed=seed), time="t").p["x"] < 0.05
        for seed in range(300)
    )
    assert 3 <= missed <= 24


@pytest.mark.parametrize(("vcov", "units"), [(None, 1), ("HAC", 5), ("DK", 5), ("HAC", 300)])
def test_order_storage_and_scale_change_nothing(vcov, units, tmp_path):
    data = series(40, units).filter(pl.col("x") < 2)
    options = {"time": "t", "unit": "unit" if units > 1 else None, "vcov": vcov}
    fit = ok.ols("y ~ x + z", data, **options)
    data.sample(fraction=1, shuffle=True, seed=0).write_parquet(
        tmp_path / "rows.parquet", row_group_size=len(data) // 3
    )
    other = ok.ols("y ~ I(1000 * x + 5) + z", ok.scan(tmp_path / "rows.parquet"), **options)
    np.testing.assert_allclose(other.p[1:], fit.p[1:], 1e-6)
    fit.save(tmp_path / "model.json")
    assert ok.load(tmp_path / "model.json").test("x = z").p == fit.test("x = z").p
    assert fit.vcov == (vcov or "HAC")


def test_a_distributed_frame_gives_the_same(dask_client):
    import dask.dataframe as dd

    data, options = series(40, 5), {"time": "t", "unit": "unit", "vcov": "DK"}
    there = ok.ols("y ~ x", dd.from_pandas(data.to_pandas(), npartitions=3), **options)
    np.testing.assert_allclose(there.p, ok.ols("y ~ x", data, **options).p, 1e-8)


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize("vcov", ["HAC", "DK"])
def test_every_regressor_may_be_absorbed(vcov):
    fit = ok.ols("y ~ I(2 * unit) | unit", series(30, 4), time="t", unit="unit", vcov=vcov)
    assert np.isnan(fit.p).all()


def test_too_few_periods_give_no_error_and_a_way_forward():
    with pytest.warns(ok.OlskitWarning, match='8 periods cannot show.*vcov="HC3"'):
        fit = ok.ols("y ~ x", series(8), time="t")
    assert np.isnan(fit.se).all()


@pytest.mark.parametrize("periods", [50, 5000])
def test_a_dummy_for_one_period_has_no_error(periods):
    data = series(periods).with_columns(once=1.0 * (pl.col("t") == 20))
    with pytest.warns(ok.OlskitWarning, match="`once`.*too few periods"):
        fit = ok.ols("y ~ x + once", data, time="t")
    assert np.isnan(fit.se).tolist() == [False, False, True]


@pytest.mark.parametrize("options", [{"time": "t"}, {"cluster": "block"}, {}])
@pytest.mark.parametrize("instruments", ["z", "z + w"])
def test_anderson_rubin_ends_where_the_reduced_form_rejects(instruments, options):
    data = series(300).with_columns(d=pl.col("x") + pl.col("z") + pl.col("y") / 2)
    data = data.with_columns(block=pl.col("t") // 20)
    ((lower, upper),) = ok.iv(f"y ~ 1 | d ~ {instruments}", data, **options).anderson_rubin(0.9)
    for end in (lower, upper):
        form = ok.ols(f"I(y - ({end!r}) * d) ~ {instruments}", data, **options)
        assert form.f_p == pytest.approx(0.1, rel=1e-4)
