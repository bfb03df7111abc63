"""The fit, effect, event and calibration plots, read back and checked against statsmodels."""

import io
from functools import partial
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import olskit as ok
from olskit.data.opening import Streamed
from tests import kinds
from tests.report.test_plots import drawn, simulated, texts

close = partial(assert_allclose, rtol=1e-7, atol=1e-8)
DATA = simulated(200).assign(
    hit=lambda d: (d.y > 1.5) * 1,
    count=lambda d: np.floor(np.exp(d.y / 3)),
    day=pd.date_range("2020-01-01", periods=200, freq="7D"),
)


def artist(figure, gid):
    return next(a for a in figure.axes[0].get_children() if a.get_gid() == gid)


def band(figure, x):
    points = artist(figure, "band").get_paths()[0].vertices
    return np.array([[f(points[points[:, 0] == at, 1]) for f in (min, max)] for at in x])


def bars(figure):
    return np.array(artist(figure, "intervals").get_segments())[:, :, 1]


def ticks(figure):
    figure.draw_without_rendering()
    return [label.get_text() for label in figure.axes[0].get_xticklabels()]


def test_the_fit_is_the_data_with_the_line_and_its_confidence_band():
    figure = ok.ols("y ~ x + I(x^2)", DATA, vcov="classical").plot("fit", level=0.9)
    x, line = drawn(figure, "model")
    peer = smf.ols("y ~ x + I(x**2)", DATA).fit().get_prediction(pd.DataFrame({"x": x}))
    close(drawn(figure), DATA[["x", "y"]].T)
    close(x[[0, -1]], [DATA.x.min(), DATA.x.max()])
    close(line, peer.predicted_mean)
    close(band(figure, x), peer.conf_int(alpha=0.1))


def test_the_band_has_the_default_covariances_own_degrees_of_freedom():
    fit = ok.ols("y ~ x", DATA, cluster="h")
    figure = fit.plot("fit")
    x = drawn(figure, "model")[0][[0, -1]]
    expected = fit.predict({"x": x}, interval="confidence")
    close(band(figure, x), np.column_stack([expected["lower"], expected["upper"]]))


def test_rows_are_net_of_the_other_variables():
    peer = smf.ols("y ~ x + z", DATA).fit()
    expected = DATA.y - peer.params["z"] * (DATA.z - DATA.z.mean())
    close(drawn(ok.ols("y ~ x + z", DATA).plot("fit", term="x"))[1], expected)


@pytest.mark.parametrize(("name", "response"), [("logit", "hit"), ("poisson", "count")])
def test_an_effect_is_the_average_prediction_with_the_variable_set(name, response):
    formula = f"{response} ~ x * g + z"
    peer = getattr(smf, name)(formula, DATA).fit(disp=0, tol=1e-12)
    fit = getattr(ok, name)(formula, DATA)
    x, curve = drawn(fit.plot("effect", term="x"), "model")[:, ::10]
    close(curve, [peer.predict(DATA.assign(x=at)).mean() for at in x], rtol=1e-6)
    levels = drawn(fit.plot("effect", term="g"), "model")[0]
    close(levels, [peer.predict(DATA.assign(g=level)).mean() for level in "abcd"], rtol=1e-6)
    x, curve = fit.plot("effect", term="x", by="g").axes[0].lines[2].get_xydata()[::20].T
    close(curve, [peer.predict(DATA.assign(x=at, g="c")).mean() for at in x], rtol=1e-6)


def test_with_absorbed_effects_the_curve_is_the_change_from_the_median():
    figure = ok.ols("y ~ x | h", DATA, vcov="classical").plot("effect")
    peer, (x, curve) = smf.ols("y ~ x + C(h)", DATA).fit(), drawn(figure, "model")
    close(curve, peer.params["x"] * (x - DATA.x.median()))
    close(band(figure, x), np.sort(np.outer(x - DATA.x.median(), peer.conf_int().loc["x"])))


def test_a_level_with_one_row_does_not_cost_another_variable_its_band():
    with pytest.warns(ok.OlskitWarning):
        fit = ok.ols("y ~ x + g", DATA.assign(g=["lone", *DATA.g[1:]]))
    figure = fit.plot("effect", term="x")
    x = drawn(figure, "model")[0]
    interval = fit.conf_int().to_numpy()[fit.names.index("x"), -2:]
    close(band(figure, x), np.sort(np.outer(x - DATA.x.median(), interval.astype(float))))


@pytest.fixture(scope="module")
def panel():
    firm, year = np.divmod(np.arange(240), 6)
    cohort = np.array([0, 2, 3, 3])[firm % 4]
    since = np.where(cohort > 0, year - cohort, -1)
    y = (since >= 0) * cohort + np.random.default_rng(0).normal(size=240)
    columns = {"firm": firm, "year": year, "cohort": cohort, "since": since}
    return pd.DataFrame(columns | {"ever": (cohort > 0) * 1, "y": y})


def dummies(panel, cells):
    x = pd.concat([cells, *(pd.get_dummies(panel[n]) for n in ("firm", "year"))], axis=1)
    return np.linalg.lstsq(x.to_numpy(float), panel.y)[0][: cells.shape[1]]


def test_an_event_study_has_time_across_and_its_reference_marked(panel):
    fit = ok.ols("y ~ i(since, ever, ref=-1) | firm + year", panel)
    figure, periods = fit.plot("event"), [-3, -2, 0, 1, 2, 3]
    expected = dummies(panel, pd.get_dummies(panel.since)[periods])
    close(drawn(figure, "model"), [periods, expected])
    close(drawn(figure, "reference"), [[-1], [0]])
    close(bars(figure), fit.conf_int().to_numpy()[:, -2:].astype(float))


def test_staggered_cohorts_are_averaged_by_their_rows(panel):
    treated = panel[panel.since != -1].groupby(["since", "cohort"]).size()
    cells = pd.DataFrame(
        {at: (panel.since == s) & (panel.cohort == c) for at, (s, c) in enumerate(treated.index)}
    )
    expected = (treated * dummies(panel, cells)).groupby("since").sum() / treated.groupby(
        "since"
    ).sum()
    figure = ok.ols("y ~ i(since, ever, ref=-1):C(cohort) | firm + year", panel).plot("event")
    close(drawn(figure, "model"), [expected.index, expected])


def test_calibration_has_each_tenths_mean_prediction_and_response():
    peer = smf.ols("y ~ x + z", DATA).fit()
    rows = DATA.assign(p=peer.fittedvalues, e=peer.resid).groupby(
        pd.qcut(peer.fittedvalues, 10), observed=True
    )
    figure = ok.ols("y ~ x + z", DATA).plot("calibration")
    close(drawn(figure, "model"), rows[["p", "y"]].mean().T)
    close(bars(figure)[:, 1], rows.y.mean() + stats.t.ppf(0.975, 19) * rows.e.sem())


def test_calibration_of_a_chance_and_of_a_quantile_is_a_share():
    chance = smf.logit("hit ~ x + z", DATA).fit(disp=0).predict()
    rows = DATA.assign(p=chance).groupby(pd.qcut(chance, 4), observed=True)
    figure = ok.logit("hit ~ x + z", DATA).plot("calibration", bins=4)
    close(drawn(figure, "model"), rows[["p", "hit"]].mean().T, rtol=1e-6)
    shares = drawn(ok.quantile("y ~ x", DATA, q=0.8).plot("calibration", bins=2), "model")[1]
    assert shares.mean() == pytest.approx(0.8, abs=1 / len(DATA))


@pytest.mark.parametrize("kind", ["fit", "effect", "calibration"])
def test_streamed_rows_and_repeated_rows_give_the_same_numbers(kind):
    data = pl.from_pandas(DATA[["y", "x", "z", "h"]])
    term = {} if kind == "calibration" else {"term": "x"}
    plain, streamed = (
        ok.ols("y ~ ns(x, df=3) + z", each, cluster="h").plot(kind, **term)
        for each in (data, Streamed(data.lazy(), 37))
    )
    close(drawn(streamed, "model"), drawn(plain, "model"))
    if kind == "calibration":
        counted = ok.ols("y ~ x", DATA, freq="h").plot(kind)
        repeated = ok.ols("y ~ x", DATA.loc[DATA.index.repeat(DATA.h)]).plot(kind)
        close(bars(counted), bars(repeated))


@pytest.mark.parametrize("kind", ["fit", "effect", "partial", "residuals"])
def test_dates_show_as_dates(kind):
    assert "2022" in ticks(ok.ols("y ~ day + x", DATA).plot(kind, term="day"))


def test_clusters_show_by_their_labels():
    order = (
        smf.ols("y ~ x", DATA).fit().resid.groupby(DATA.g).agg(lambda e: e.sum() / len(e) ** 0.5)
    )
    assert ticks(ok.ols("y ~ x", DATA, cluster="g").plot("clusters")) == list(
        order.sort_values().index
    )
    many = DATA.assign(shop=[f"shop {t // 2}" for t in DATA.t], y=DATA.y + 50 * (DATA.t // 2 == 7))
    assert "shop 7" in texts(ok.ols("y ~ x", many, cluster="shop").plot("clusters"))


@pytest.mark.parametrize("estimator", [ok.ols, ok.robust, ok.quantile, ok.logit])
def test_units_do_not_put_a_strong_driver_on_the_zero_line(estimator):
    data = DATA.assign(x=DATA.x * 1e6)
    fit = estimator("hit ~ x + z" if estimator is ok.logit else "y ~ x + z", data)
    close(drawn(fit.plot("coefficients"), "coef")[0], fit.coef[1:] * data[["x", "z"]].std(ddof=0))
    close(drawn(fit.plot("coefficients", standardize=False), "coef")[0], fit.coef[1:])


def test_names_and_labels_stay_text():
    labels = dict(zip("abcd", ["_a", r"$\nope{$", "<b>", "d"], strict=True))
    data = DATA.assign(g=DATA.g.map(labels)).rename(columns={"x": r"$\x{$", "g": r"$\g{$"})
    fit, image = ok.ols(r"y ~ `$\x{$` * `$\g{$`", data), io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        fit.plot("effect", by=r"$\g{$").savefig(image, format="svg")
    shown = "".join(ElementTree.fromstring(image.getvalue()).itertext())
    assert all(name in shown for name in [*labels.values(), r"$\x{$", r"$\g{$"])


# One of each way to make rows or predictions. Drawing is slow, so covariances are not crossed in.
DRAWN = ["mended", "lags", "ar", "lasso", "trials", "arrays", "absorbed twice", "huber", "quantile"]
REFUSED = {
    "mean": {"fit", "effect"},
    "effects alone": {"fit", "effect"},
    "absorbed poisson": {"fit"},
    "iv": {"calibration"},
    "absorbed iv": {"calibration"},
    "sparse": {"fit", "effect"},  # which would be 61 panels
}


@pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")
@pytest.mark.parametrize("name", [*REFUSED, *DRAWN])
def test_every_kind_of_fit_has_each_plot_or_refuses_it(name):
    fit, refused = kinds.fit(name), set()
    for kind in ("fit", "effect", "calibration"):
        try:
            figure = fit.plot(kind)
        except ok.OlskitError:
            refused.add(kind)
        else:
            assert all(np.isfinite(ax.dataLim.bounds).all() for ax in figure.axes)
    assert refused == REFUSED.get(name, set())
