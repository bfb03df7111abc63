"""What is drawn, read back from the figures and checked against statsmodels and plain NumPy."""

import io
import pickle
import subprocess
import sys
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import olskit as ok
from olskit.data.opening import Streamed
from olskit.report.plots.kinds import KINDS
from olskit.report.views import scatters
from olskit.report.views.cloud import EVERY_ROW, clouds
from olskit.report.views.input import PlotInput
from olskit.report.views.quantiles import normal_quantiles
from olskit.report.views.smoother import span
from simulations.qq_envelope import share_inside

close = partial(assert_allclose, rtol=1e-8, atol=1e-9)


def simulated(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z, e, instrument = rng.normal(size=(4, n))
    data = pd.DataFrame({"x": x, "z": z + x / 2, "w": rng.uniform(0.5, 3, n), "t": np.arange(n)})
    return data.assign(
        g=rng.choice(list("abcd"), n),
        h=rng.integers(6, size=n),
        instrument=instrument,
        d=instrument + e,
        y=1 + x + x**2 / 2 - z + e * np.exp(x / 3),
    )


DATA = simulated(120)


def drawn(figure, gid="rows", panel=0):
    """The x and y of an artist."""
    (artist,) = [a for a in figure.axes[panel].get_children() if a.get_gid() == gid]
    return np.asarray(
        artist.get_offsets() if hasattr(artist, "get_offsets") else artist.get_xydata()
    ).T


def texts(figure):
    return [text.get_text() for ax in figure.axes for text in ax.texts]


@pytest.fixture(scope="module")
def fit():
    return ok.ols("y ~ x + z + g", DATA, time="t")


@pytest.fixture(scope="module")
def peer():
    return smf.ols("y ~ x + z + g", DATA).fit()


def test_the_four_panels_hold_statsmodels_values(fit, peer):
    figure, influence = fit.plot(), peer.get_influence()
    standard = influence.resid_studentized_internal
    close(drawn(figure, panel=0), [peer.fittedvalues, peer.resid])
    close(drawn(figure, panel=1), [stats.norm.ppf((np.arange(120) + 0.5) / 120), np.sort(standard)])
    close(drawn(figure, panel=2), [peer.fittedvalues, np.sqrt(np.abs(standard))])
    close(drawn(figure, panel=3), [influence.hat_matrix_diag, standard])
    close(drawn(fit.plot("cooks"))[1], influence.cooks_distance[0])


def test_the_smoother_is_lowess_without_robustness_steps(fit, peer):
    x, y = drawn(fit.plot("residuals"), "trend")
    close(y, sm.nonparametric.lowess(peer.resid, peer.fittedvalues, span(120), it=0, xvals=x))


def test_cooks_contours_are_at_a_half_and_one():
    data = DATA.assign(x=np.append(DATA.x[:-1], 9))
    ax = ok.ols("y ~ x", data).plot("leverage").axes[0]
    curves = [line.get_xydata().T for line in ax.lines if line.get_gid() == "cook"]
    assert {d for h, r in curves for d in np.round(r**2 * h / (1 - h) / 2, 9)} == {0.5, 1}


def test_partial_residuals_add_the_centred_term(fit, peer):
    share = peer.params["x"] * (DATA.x - DATA.x.mean())
    close(drawn(fit.plot("partial", term="x")), [DATA.x, share + peer.resid])
    effects = DATA.g.map(lambda level: peer.params.get(f"g[T.{level}]", 0))
    close(
        drawn(fit.plot("partial", term="g"), "trend")[1],
        (effects - effects.mean()).groupby(DATA.g).mean(),
    )


@pytest.mark.parametrize("terms", ["x + I(x^2)", "poly(x, 2)", "x + x:I(x)"])
def test_terms_in_one_variable_are_one_curve(terms):
    peer = smf.ols("y ~ x + I(x**2) + z", DATA).fit()
    share = peer.params.iloc[1] * DATA.x + peer.params.iloc[2] * DATA.x**2
    figure = ok.ols(f"y ~ {terms} + z", DATA).plot("partial")
    assert len(figure.axes) == 2
    close(drawn(figure), [DATA.x, share - share.mean() + peer.resid])


def test_weighted_added_variable_holds_the_residuals_of_two_regressions():
    own = [smf.wls(f"{name} ~ z + g", DATA, weights=DATA.w).fit().wresid for name in "xy"]
    close(drawn(ok.ols("y ~ x + z + g", DATA, weights="w").plot("added_variable", term="x")), own)


@pytest.mark.parametrize("kind", [None, "cooks", "added_variable", "partial"])
def test_absorbed_effects_plot_as_their_dummies_do(kind):
    options = {"term": "x"} if kind in ("added_variable", "partial") else {}
    one, other = (
        ok.ols(f"y ~ x + z {join} g", DATA, weights="w").plot(kind, **options) for join in "|+"
    )
    for panel in range(len(one.axes)):
        close(drawn(one, panel=panel), drawn(other, panel=panel))


def test_gls_plots_whitened_residuals_against_plain_fitted_values():
    fit = ok.gls("y ~ x", DATA, ar=1, time="t")
    sigma = fit.ar_coef[0] ** np.abs(np.subtract.outer(np.arange(120), np.arange(120)))
    peer = smf.gls("y ~ x", DATA, sigma=sigma).fit()
    close(drawn(fit.plot("residuals")), [peer.fittedvalues, peer.wresid])
    close(
        drawn(ok.gls("y ~ x", DATA, sigma=sigma).plot("residuals")),
        [peer.fittedvalues, peer.wresid],
    )


def test_the_acf_of_a_streamed_ar_fit_is_that_of_its_innovations():
    fit = ok.gls("y ~ x", Streamed(pl.from_pandas(DATA).lazy(), 25), ar=1, time="t")
    e, rho = fit.residuals, fit.ar_coef[0]
    innovations = np.append(e[0] * (1 - rho**2) ** 0.5, e[1:] - rho * e[:-1])
    close(drawn(fit.plot("acf", lags=4), "acf")[1], sm.tsa.acf(innovations, nlags=4)[1:])


def test_two_stage_residuals_are_plotted_against_what_the_instruments_fit():
    fit = ok.iv("y ~ x | d ~ instrument", DATA)
    b, first = fit.coef, smf.ols("d ~ x + instrument", DATA).fit().fittedvalues
    known = b["Intercept"] + b["x"] * DATA.x
    close(drawn(fit.plot("residuals")), [known + b["d"] * first, DATA.y - known - b["d"] * DATA.d])
    x, y = drawn(fit.plot("added_variable", term="d"))
    close(x @ y / (x @ x), b["d"])


def test_the_acf_follows_time_and_not_the_order_of_rows(peer):
    shuffled = ok.ols("y ~ x + z + g", DATA.sample(frac=1, random_state=0), time="t")
    close(drawn(shuffled.plot("acf", lags=9), "acf")[1], sm.tsa.acf(peer.resid, nlags=9)[1:])


def test_the_acf_keeps_gaps_and_stays_within_units():
    data = DATA.assign(unit=DATA.t // 40, t=DATA.t % 40).drop([3, 4, 50, 90])
    fit = ok.ols("y ~ x", data, time="t", unit="unit")
    e = data.assign(e=fit.residuals).pivot(index="t", columns="unit", values="e")
    expected = [(e * e.shift(k)).sum().sum() / (e**2).sum().sum() for k in range(1, 7)]
    close(drawn(fit.plot("acf", lags=6), "acf")[1], expected)


def test_dates_are_drawn_as_dates():
    days = pd.date_range("2001-01-01", periods=120, freq="MS")
    figure = ok.ols("y ~ x", DATA.assign(t=days), time="t").plot("time")
    close(drawn(figure)[0], matplotlib.dates.date2num(days))


def test_cluster_means_are_in_standard_errors(fit, peer):
    groups = peer.resid.groupby(DATA.h)
    expected = np.sort(groups.sum() / np.sqrt(groups.size() * peer.scale))
    close(drawn(fit.with_vcov(cluster="h").plot("clusters"), "clusters")[1], expected)


def test_intervals_are_those_of_the_fits_covariance(fit):
    peer = smf.ols("y ~ x + z + g", DATA).fit(cov_type="HC3", use_t=True)
    named, own = peer.conf_int(0.1).loc[["z", "x"]], np.array(fit.conf_int(0.9))[[2, 1], -2:]
    for each, expected in ((fit.with_vcov("HC3"), named), (fit, own.astype(float))):
        lines = each.plot("coefficients", term=["z", "x"], level=0.9).axes[0].collections[0]
        close(np.array(lines.get_segments())[:, :, 0], expected)
    standard = drawn(fit.plot("coefficients", term="z", standardize=True), "coef")[0]
    close(standard, peer.params["z"] * DATA.z.std(ddof=0))


def test_the_marked_confounder_would_erase_the_estimate():
    """Build a confounder of that strength, and fit with it."""
    share = drawn(ok.ols("y ~ x + z", DATA).plot("sensitivity", term="z"), "zero")[0, 0]
    parts = [smf.ols(f, DATA).fit().resid for f in ("z ~ x", "y ~ x + z", "w ~ x + z + y")]
    own, error, other = (part / np.linalg.norm(part) for part in parts)
    hidden = share**0.5 * own - (share * (1 - share)) ** 0.5 * error + (1 - share) * other
    close(smf.ols("y ~ x + z + hidden", DATA.assign(hidden=hidden)).fit().params["z"], 0)


def test_the_ridge_path_is_the_closed_form_on_standardised_columns():
    alphas, x = [100.0, 10.0, 1.0], stats.zscore(DATA[["x", "z"]].to_numpy())
    ax = ok.ridge("y ~ x + z", DATA, alpha=alphas).plot("path").axes[0]
    expected = np.array([np.linalg.solve(x.T @ x + a * np.eye(2), x.T @ DATA.y) for a in alphas]).T
    lines = [line.get_ydata() for line in ax.lines if line.get_gid() == "path"]
    close(lines, expected[np.argsort(-np.abs(expected).max(axis=1))])


def test_repeats_smooth_as_repeated_rows_do():
    data = DATA.assign(times=DATA.h + 1)
    counted = ok.ols("y ~ x", data, freq="times").plot("scale_location")
    repeated = ok.ols("y ~ x", data.loc[data.index.repeat(data.times)]).plot("scale_location")
    close(drawn(counted, "trend"), drawn(repeated, "trend"))


@pytest.mark.parametrize("rows", [50, 6_000])
@pytest.mark.parametrize(("terms", "groups"), [("1", 1), ("g", 4)])
def test_rounding_does_not_split_equal_fitted_values(rows, terms, groups):
    data = simulated(rows)
    figure = ok.ols(f"y ~ {terms}", data.assign(y=data.y - data.y.mean())).plot("residuals")
    close(drawn(figure, "trend")[1], np.zeros(groups))


@pytest.mark.parametrize("rows", [300, 9_000])
def test_a_far_row_is_drawn_at_the_edge_and_leaves_room_for_the_rest(rows):
    data = simulated(rows)
    fit = ok.ols("y ~ x + w", data.assign(w=data.w.mask(data.t == 9, 1234)))
    figure = fit.plot("residuals", term="w")
    assert 3 < figure.axes[0].get_xlim()[1] < 4
    close(drawn(figure, ">")[1], [fit.residuals[9]])
    assert figure.axes[0].get_xlabel().endswith("to 1,234 in all)")


def test_the_envelope_holds_most_normal_samples():
    assert 0.92 <= share_inside(60, 1000) <= 0.99


def test_rows_are_named_by_their_index_or_counted_from_one():
    data = DATA.assign(y=DATA.y + 50 * (DATA.t == 77), x=DATA.x.mask(DATA.t < 5))
    assert "case 77" in texts(ok.ols("y ~ x", data.rename(index="case {}".format)).plot("cooks"))
    assert "row 77" in texts(ok.ols("y ~ x", pl.from_pandas(data)).plot("cooks"))


def test_a_row_that_fits_itself_is_counted_and_not_drawn():
    figure = ok.ols("y ~ x + I(t == 3)", DATA, vcov="classical").plot("qq")
    assert drawn(figure).shape == (2, 119)
    assert "Not shown: 1 row with leverage 1" in texts(figure)


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 3, 200_000)
    y = x + np.sin(2 * x) + (0.2 + x / 3) * rng.normal(size=len(x))
    y[[7, 150_001]] += 14, -11
    return x, y, ok.ols(x[:, None], y)


def test_a_density_counts_every_row_and_keeps_the_outliers(large):
    subject = PlotInput(large[2]._result)
    (cloud,) = clouds(subject, [scatters.residuals(subject)])
    assert cloud.density.counts.sum() + len(cloud.points) == 200_000
    assert len(cloud.points) < EVERY_ROW
    assert_array_equal(cloud.notable.position[:2], [7, 150_001])
    assert {7, 150_001} <= set(cloud.points.position)
    close(cloud.points.y, large[2].residuals[cloud.points.position.astype(int)])


def test_the_binned_trend_and_band_recover_the_true_mean_and_spread(large):
    subject, (intercept, slope) = (
        PlotInput(large[2]._result),
        large[2].coef,
    )
    trend = clouds(subject, [scatters.residuals(subject)])[0].trend
    x = (trend.x - intercept) / slope
    assert_allclose(trend.mean, x + np.sin(2 * x) - trend.x, atol=0.05)
    assert_allclose(trend.spread, 0.2 + x / 3, rtol=0.05)


def test_binned_quantiles_are_exact_in_the_tails_and_close_between(large):
    x, y, fit = large
    exact = np.sort(sm.OLS(y, sm.add_constant(x)).fit().get_influence().resid_studentized_internal)
    found = normal_quantiles(PlotInput(fit._result))
    close(found.observed[:2500], exact[:2500])
    close(found.observed[-2500:], exact[-2500:])
    ranks = stats.norm.cdf(found.expected) * len(x) - 0.5
    assert_allclose(found.observed, np.interp(ranks, np.arange(len(x)), exact), atol=0.002)


def assert_same_plots(fit, other):
    for kind, gids in {None: ("rows",), "partial": ("rows", "trend"), "acf": ("acf",)}.items():
        one, two = fit.plot(kind), other.plot(kind)
        assert texts(one) == texts(two)
        for panel in range(len(one.axes)):
            for gid in gids:
                close(drawn(one, gid, panel), drawn(two, gid, panel))


@pytest.mark.parametrize(("rows", "chunk"), [(60, 7), (9_000, 1_300)])
def test_a_stream_plots_as_memory_does(rows, chunk):
    data = pl.from_pandas(simulated(rows))
    fits = (
        ok.ols("y ~ x + g", d, weights="w", time="t") for d in (data, Streamed(data.lazy(), chunk))
    )
    assert_same_plots(*fits)


def test_a_dask_frame_plots_as_memory_does(dask_client):
    import dask.dataframe as dd

    data = simulated(6_000)
    assert_same_plots(
        *(ok.ols("y ~ x", d, time="t") for d in (pl.from_pandas(data), dd.from_pandas(data, 3)))
    )


def test_a_spark_frame_plots_as_memory_does(spark):
    data = simulated(6_000)[["x", "y"]]
    one, two = (
        ok.ols("y ~ x", d).plot("residuals")
        for d in (pl.from_pandas(data), spark.createDataFrame(data))
    )
    assert texts(one) == texts(two)
    close(drawn(one), drawn(two))


LEVERAGE, PATHS = {"leverage", "cooks"}, {"path", "validation"}
UNSHRUNKEN = {"added_variable", "sensitivity", "clusters"}
X = DATA[["x", "z"]].to_numpy()
FITS = {
    "feasible": (partial(ok.gls, "y ~ x", DATA, variance="x", cluster="h"), PATHS),
    "ar": (partial(ok.gls, "y ~ x", DATA, ar=2), PATHS | {"clusters"}),
    "two-way": (partial(ok.ols, "y ~ x | g + h", DATA), PATHS | LEVERAGE | {"clusters"}),
    "iv": (
        partial(ok.iv, "y ~ x | g | d ~ instrument", DATA, cluster="h"),
        PATHS | LEVERAGE | {"sensitivity", "calibration"},
    ),
    "ridge": (partial(ok.ridge, "y ~ x + z", DATA), LEVERAGE | UNSHRUNKEN),
    "lasso": (partial(ok.lasso, "y ~ x * g", DATA), LEVERAGE | UNSHRUNKEN),
    "arrays": (partial(ok.ols, np.insert(X, 1, 2, axis=1), DATA.y, cluster=DATA.h), PATHS),
}


@pytest.mark.parametrize("name", FITS)
def test_every_estimator_has_each_plot_or_refuses_it(name):
    make, expected = FITS[name]
    fit, refused = make(time=ok.ROW_ORDER), set()
    for kind in (None, *KINDS):
        try:
            figure = fit.plot(kind)
        except ok.OlskitError:
            refused.add(kind)
        else:
            assert all(np.isfinite(ax.dataLim.bounds).all() for ax in figure.axes)
    assert refused == expected | {"event"}


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("residual", {}, "Did you mean `residuals`"),
        ("qq", {"term": "x"}, "no qq plot option `term`"),
        ("partial", {"term": "xx"}, "no term `xx`"),
        ("partial", {"term": 3}, "a name or a list"),
        ("acf", {}, "needs the order of the rows"),
        ("path", {}, "no penalty"),
        ("clusters", {}, "needs clusters"),
        (None, {"ax": Figure().subplots()}, "must be 4 matplotlib Axes"),
        (None, {"figsize": "big"}, "width and a height"),
    ],
)
def test_a_bad_request_names_its_mend(kind, options, message):
    with pytest.raises(ok.OlskitError, match=message):
        ok.ols("y ~ x", DATA).plot(kind, **options)


def test_an_exact_fit_has_no_residuals_to_plot():
    with pytest.warns(ok.OlskitWarning):
        fit = ok.ols("y ~ x", {"x": [1, 2], "y": [3, 5]})
    with pytest.raises(ok.OlskitError, match="fits every row exactly"):
        fit.plot()


def test_a_fit_without_its_data_plots_only_its_estimates(fit):
    bare = pickle.loads(pickle.dumps(fit))
    close(drawn(bare.plot("coefficients", term="x"), "coef")[0], fit.coef["x"])
    with pytest.raises(ok.OlskitError, match="needs the data's rows"):
        bare.plot()


def test_changed_data_is_refused():
    x = X.copy()
    fit = ok.ols(x, DATA.y)
    x[5] += 1
    with pytest.raises(ok.OlskitError, match="has changed"):
        fit.plot()


@pytest.mark.parametrize("kind", ["partial", "added_variable", "coefficients", "vif", "path"])
def test_names_stay_text(kind):
    from xml.etree import ElementTree

    names = ["<script>", r"$\nope{$", "[red]_a"]
    estimator = ok.ridge if kind == "path" else ok.ols
    figure, image = estimator(DATA[["x", "z", "w"]], DATA.y, names=names).plot(kind), io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image, format="svg")
    shown = "".join(ElementTree.fromstring(image.getvalue()).itertext())
    assert all(name in shown for name in names)


def test_a_plot_can_go_on_the_users_axes(fit, peer):
    figure = Figure()
    assert fit.plot("residuals", term="z", ax=figure.subplots()) is figure
    close(drawn(figure), [DATA.z, peer.resid])


def test_a_notebook_shows_a_plot_and_matplotlibs_state_is_untouched():
    script = """
import sys, olskit as ok
assert "matplotlib" not in sys.modules
import matplotlib
before = dict(dict.items(matplotlib.rcParams))
figure = ok.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}).plot()
assert figure._repr_png_().startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules
assert dict(dict.items(matplotlib.rcParams)) == before
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
