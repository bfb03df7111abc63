"""The default covariance, against real refits and Hansen's formulas on n × n matrices."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import olskit as ok
from olskit.inference.vcov import cluster_jackknife, cluster_scores

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


def make(n=120, seed=0):
    rng = np.random.default_rng(seed)
    data = {name: rng.normal(size=n) for name in "yz"} | {"x": rng.lognormal(size=n)}
    sizes = {"g": 9, "t": 5, "s": 4}
    data |= {name: rng.integers(0, size, n) for name, size in sizes.items()}
    return data | {"w": rng.uniform(0.2, 3, n), "f": rng.integers(1, 4, n), "row": np.arange(n)}


def design(data, factors=""):
    dummies = [np.eye(data[name].max() + 1)[data[name]] for name in factors]
    return np.column_stack([data["x"], data["z"], np.ones(len(data["x"])), *dummies])


def refits(x, y, groups):
    """Σ (b₋g − b)(b₋g − b)ᵀ for the two slopes."""
    whole = np.linalg.lstsq(x, y)[0]
    moves = [np.linalg.lstsq(x[groups != g], y[groups != g])[0] - whole for g in np.unique(groups)]
    return np.array(moves)[:, :2].T @ np.array(moves)[:, :2]


def hansen(x, y, groups, contrast):
    """The adjusted standard error and its degrees of freedom."""
    inverse = np.linalg.pinv(x)
    u, m = np.asarray(contrast) @ inverse[: len(contrast)], np.eye(len(x)) - x @ inverse
    w = np.zeros((len(x), len(np.unique(groups))))
    for column, g in zip(w.T, np.unique(groups), strict=True):
        own = groups == g
        column[own] = np.linalg.pinv(m[own][:, own], 1e-9) @ u[own]
    b = w.T @ m @ w
    variance = ((w.T @ m @ y) ** 2).sum() * (u @ u) / b.trace()
    return np.sqrt(variance), b.trace() ** 2 / (b**2).sum()


CASES = [
    ("", None, "row"),
    ("", "g", "g"),
    ("g", None, "g"),
    ("gt", None, "g"),
    ("gts", None, "g"),
    ("t", "g", "g"),
]


def fitted(data, factors, **options):
    return ok.ols("y ~ x + z" + f" | {' + '.join(factors)}" * bool(factors), data, **options)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("factors", "cluster", "groups"), CASES)
def test_default_is_the_adjusted_jackknife(factors, cluster, groups, weights, tmp_path):
    data = make()
    root = np.sqrt(data["w"]) if weights else np.ones(120)
    x, y, codes = design(data, factors) * root[:, None], data["y"] * root, data[groups]
    live = fitted(data, factors, cluster=cluster, weights=weights)
    live.save(tmp_path / "model.json")
    for fit in live, ok.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(live)):
        scale = 1 if groups == "row" else 8 / 9
        assert np.asarray(fit.cov)[-2:, -2:] == pytest.approx(scale * refits(x, y, codes))
        se, df = hansen(x, y, codes, [1, 0])
        assert fit.df["x"] == pytest.approx(df)
        assert fit.p["x"] == pytest.approx(2 * stats.t.sf(abs(fit.coef["x"]) / se, df))
        assert fit.test("x = 0").p == pytest.approx(fit.p["x"])
        test, (se, df) = fit.test("x = 2 * z"), hansen(x, y, codes, [1, -2])
        assert test.df_resid == pytest.approx(df)
        assert test.p == pytest.approx(2 * stats.t.sf(abs(test.estimate) / se, df))


@pytest.mark.parametrize("vcov", ["HC2", "HC3", "CR2", "CR3"])
@pytest.mark.parametrize("factors", ["t", "gt", "tsg"])
def test_absorbing_equals_dummies(vcov, factors):
    data, options = make(), {"vcov": vcov, "cluster": "g" if "CR" in vcov else None, "weights": "w"}
    dummies = ok.ols("y ~ x + z" + "".join(f" + C({f})" for f in factors), data, **options)
    fit = fitted(data, factors, **options)
    assert [fit.se["x"], fit.p["z"]] == pytest.approx([dummies.se["x"], dummies.p["z"]])


def test_repeats_count_as_rows():
    data = make(40)
    repeated = {name: np.repeat(values, data["f"]) for name, values in data.items()}
    short, long = fitted(data, "", freq="f"), fitted(repeated, "")
    assert np.asarray(short.df) == pytest.approx(np.asarray(long.df))
    assert short.f_p == pytest.approx(long.f_p)


def test_two_ways_take_the_largest_of_three_jackknives():
    data = make()
    x, cells = design(data), data["g"] * 5 + data["t"]
    g, t, both = (
        refits(x, data["y"], codes).diagonal() * (1 - 1 / len(np.unique(codes)))
        for codes in (data["g"], data["t"], cells)
    )
    fit = fitted(data, "", cluster=["g", "t"])
    assert np.asarray(fit.se)[1:] ** 2 == pytest.approx(np.max([g, t, g + t - both], axis=0))
    named = fit.with_vcov("CR3")
    assert named.se["x"] ** 2 == pytest.approx((g + t - both)[0])


def test_equal_clusters_give_hotellings_test():
    rng = np.random.default_rng(1)
    x, y = np.tile(rng.normal(size=(6, 2)), (10, 1)), rng.normal(size=60)
    own = [np.linalg.lstsq(np.c_[x[:6], np.ones(6)], part)[0][:2] for part in y.reshape(10, 6)]
    mean = np.mean(own, axis=0)
    t2 = 10 * mean @ np.linalg.solve(np.cov(own, rowvar=False), mean)
    fit = ok.ols(x, y, cluster=np.arange(60) // 6)
    assert fit.f_p == pytest.approx(stats.f.sf(t2 * 8 / 18, 2, 8))


@pytest.mark.parametrize("sizes", [[4] * 6 + [100] * 6, [7] * 6 + [3] * 6 + [60] * 12])
def test_a_joint_test_of_equally_small_levels_ignores_the_order_of_rows_and_levels(sizes):
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(len(sizes)), sizes)
    y, found = rng.normal(size=len(g)), []
    for _ in range(6):
        order, names = rng.permutation(len(g)), rng.permutation(len(sizes))
        found.append(ok.ols("y ~ C(g)", {"y": y[order], "g": names[g][order]}).f_p)
    assert found == pytest.approx([found[0]] * 6, rel=1e-9)


@pytest.mark.parametrize("rows", [2, 3])
def test_tiny_levels_add_the_chi_squared_of_their_own_t_tests(rows):
    """Beside two very large levels, each tiny one's mean is a one-sample t test."""
    rng = np.random.default_rng(3)
    large, tiny = rng.normal(size=(2, 20_000)), rng.normal(size=(5, rows)) * 30 + 20
    large -= large.mean(axis=1, keepdims=True)
    g = np.repeat(np.arange(7), [20_000] * 2 + [rows] * 5)
    fit = ok.ols("y ~ C(g)", {"y": np.append(large, tiny), "g": g})
    squares = stats.chi2.isf(stats.ttest_1samp(tiny, 0, axis=1).pvalue, 1).sum()
    assert fit.f_stat * 6 == pytest.approx(squares, rel=0.01)


@pytest.mark.parametrize("sizes", [[50] * 4 + [2] * 5, [9] * 20 + [4] * 20, [3] * 30])
def test_a_joint_test_with_tiny_levels_keeps_its_size_and_has_power(sizes):
    rng, g = np.random.default_rng(4), np.repeat(np.arange(len(sizes)), sizes)

    def rejects(effect):
        y = effect * rng.normal(size=len(sizes))[g] + rng.normal(size=len(g))
        return ok.ols("y ~ C(g)", {"y": y, "g": g}).f_p < 0.05

    assert np.mean([rejects(0) for _ in range(300)]) < 0.07
    assert np.mean([rejects(1.5) for _ in range(30)]) > 0.85


@pytest.mark.parametrize("draw", [lambda z: 1.0 * (z > 1.28), lambda z: np.exp(1.5 * z)])
def test_a_joint_test_keeps_its_size_where_a_small_levels_rows_agree(draw):
    rng, g = np.random.default_rng(8), np.repeat(np.arange(7), [270, 130, 60, 23, 7, 5, 4])
    p = [ok.ols("y ~ C(g)", {"y": draw(rng.normal(size=len(g))), "g": g}).f_p for _ in range(200)]
    assert np.mean(np.array(p) < 0.05) < 0.1


def test_precise_groups_are_told_apart_beside_a_noisy_one():
    rng, g = np.random.default_rng(9), np.repeat(np.arange(4), 30)
    fit = ok.ols("y ~ C(g)", {"y": rng.normal(g / 5, np.where(g < 3, 0.1, 3)), "g": g})
    assert fit.test("`C(g)[T.1]` = 0, `C(g)[T.2]` = 0").p < 1e-10


def test_a_small_level_with_one_answer_is_named_and_saved(tmp_path):
    g = np.repeat(np.arange(3), [300, 100, 7])
    y = np.append(np.arange(400) % 3 == 0, np.zeros(7))
    with pytest.warns(ok.OlskitWarning, match=r"too small for `C\(g\)\[T.2\]`:"):
        fit = ok.ols("y ~ C(g)", {"y": y, "g": g})
    fit.save(tmp_path / "model.json")
    assert ok.load(tmp_path / "model.json").f_p == fit.f_p > 0.05


def test_a_wide_model_of_clusters_has_nearly_the_exact_joint_test(tmp_path):
    rng, (unit, year) = np.random.default_rng(10), np.divmod(np.arange(800), 20)
    x = rng.normal(size=(4, 800)) + rng.normal(size=(4, 40))[:, unit] * year / 10
    data = dict(zip("abcy", x, strict=True)) | {"unit": unit, "year": year}
    exact = ok.ols("y ~ a + b + c | unit + year", data).test("a = 0, b = 0, c = 0")
    ok.ols("y ~ a + b + c + C(year) | unit", data).save(tmp_path / "model.json")
    wide = ok.load(tmp_path / "model.json").test("a = 0, b = 0, c = 0")
    assert wide.df_resid == pytest.approx(exact.df_resid, rel=0.1)
    assert wide.statistic == pytest.approx(exact.statistic, rel=0.02)


@pytest.mark.parametrize("cluster", [None, "g"])
def test_one_instruments_effective_f_is_its_f(cluster):
    stage = ok.iv("y ~ 1 | x ~ z", make(), cluster=cluster).first_stage()["x"]
    assert stage.effective_f == pytest.approx(stage.f_stat)


def test_anderson_rubin_finds_a_narrow_set_and_says_that_the_instruments_disagree():
    rng, g = np.random.default_rng(7), np.repeat(np.arange(8), [60] * 5 + [2] * 3)
    u, v = rng.normal(size=(2, len(g)))
    data = {"g": g, "d": g % 3 + u, "y": g % 3 + 2 * u + v + (g == 3)}
    best = optimize.minimize_scalar(
        lambda b: -ok.ols(f"I(y - ({float(b)!r}) * d) ~ C(g)", data).f_p, bounds=(0, 2)
    )
    fit = ok.iv("y ~ 1 | d ~ C(g)", data)
    ((low, high),) = fit.anderson_rubin(1 + 0.999 * best.fun)
    assert best.x - 0.02 < low < best.x < high < best.x + 0.02
    with pytest.warns(ok.OlskitWarning, match="instruments disagree"):
        fit.anderson_rubin()


def test_a_few_heavy_rows_do_not_take_the_power_of_their_clusters():
    rng = np.random.default_rng(5)
    g = rng.permutation(np.repeat(np.arange(20), [2] * 4 + [4] * 4 + [42] * 12))
    data = {"y": rng.normal(size=20)[g] + rng.normal(size=len(g)), "g": g}
    assert ok.ols("y ~ C(g)", data, cluster=np.arange(len(g)) // 4).f_p < 1e-6


def test_an_ordinary_small_regression_keeps_an_f_near_the_classical_one():
    rng = np.random.default_rng(6)
    x = rng.normal(size=(100, 10))
    fit = ok.ols(x, x.sum(axis=1) + rng.normal(size=100))
    assert fit.f_stat == pytest.approx(fit.with_vcov("classical").f_stat, rel=0.4)


@pytest.mark.parametrize("small", [[2] * 4, [1, 3, 3]])
def test_anderson_rubin_ends_where_a_reduced_form_with_tiny_levels_rejects(small):
    rng, g = np.random.default_rng(7), np.repeat(np.arange(5 + len(small)), [60] * 5 + small)
    u, v = rng.normal(size=(2, len(g)))
    data = {"g": g, "d": g % 3 + u, "y": g % 3 + 2 * u + v}
    (ends,) = ok.iv("y ~ 1 | d ~ C(g)", data).anderson_rubin(0.9)
    for end in ends:
        assert ok.ols(f"I(y - ({end!r}) * d) ~ C(g)", data).f_p == pytest.approx(0.1, rel=1e-4)


def test_a_wide_model_has_exact_coefficients_and_cautious_contrasts():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(200, 20)), rng.normal(size=200)
    fit, names = ok.ols(x, y, intercept=False), np.arange(200)
    assert np.asarray(fit.df)[0] == pytest.approx(hansen(x, y, names, [1])[1])
    exact = hansen(x, y, names, [1, -1])[1]
    assert 0.6 * exact < fit.test("x1 = x2").df_resid < 1.1 * exact


def test_a_few_rows_among_very_many_keep_their_degrees_of_freedom():
    data = make(30_000) | {"d": np.arange(30_000) < 4}
    fit = ok.ols("y ~ z + I(1 * d)", data)
    assert np.asarray(fit.df)[-1] == pytest.approx(3, rel=0.01)
    assert fit.df["z"] > 1000


def test_a_far_row_leaves_other_coefficients_their_degrees_of_freedom():
    data = make()
    data["x"][0] = 1e7
    fit = fitted(data, "")
    assert fit.df["x"] == pytest.approx(1, abs=0.01) and fit.df["z"] > 20


def test_very_many_clusters_are_left_out_only_where_it_matters():
    data = make(12_000) | {"pair": np.arange(12_000) // 2, "d": 1.0 * (np.arange(12_000) < 6)}
    for formula, kind in (("y ~ z", "CR1"), ("y ~ z + d", "CR3")):
        fit = ok.ols(formula, data, cluster="pair")
        assert fit.vcov == kind
        assert np.asarray(fit.se) == pytest.approx(np.asarray(fit.with_vcov("CR3").se), rel=0.005)
    assert fit.df["d"] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("work", [0, cluster_jackknife.EFFECT_WORK])
def test_one_treated_cluster_has_no_standard_error(work, monkeypatch):
    monkeypatch.setattr(cluster_jackknife, "EFFECT_WORK", work)
    data = make(300) | {"g": np.arange(300) // 10, "t": np.arange(300) % 10}
    data["d"] = 1.0 * (data["g"] == 0) * (data["t"] > 4)
    fit = ok.ols("y ~ d + z | g + t", data)
    assert np.isnan([fit.se["d"], fit.p["d"], fit.df["d"]]).all() and fit.se["z"] > 0
    assert "placebo()" in fit.notes[0]


@pytest.mark.parametrize(("rare", "cluster"), [(1, "g"), (2, "g"), (2, None)])
def test_a_rare_level_leaves_the_f_test_its_size(rare, cluster):
    rng, level = np.random.default_rng(3), np.append([4] * rare, np.arange(200 - rare) % 4)
    data = {"level": level, "g": np.arange(200) % 25}
    fits = [
        ok.ols("y ~ C(level)", data | {"y": y}, cluster=cluster)
        for y in rng.normal(size=(200, 200))
    ]
    assert 0 < np.mean([fit.f_p < 0.05 for fit in fits]) < 0.085


def test_sparse_sums_equal_dense_ones(monkeypatch):
    def errors():
        return np.asarray(ok.ols("y ~ x + C(g)", make(), cluster=["row", "t"], vcov="CR1").se)

    dense = errors()
    monkeypatch.setattr(cluster_scores, "DENSE_SUMS", 0)
    assert errors() == pytest.approx(dense, nan_ok=True)


def test_the_default_is_remembered():
    data = make()
    plain, clustered = fitted(data, ""), fitted(data, "", cluster="g")
    same = plain.with_vcov(cluster="g"), plain.refit(cluster="g"), fitted(data, "", unit="g")
    assert [fit.p["x"] for fit in same] == pytest.approx([clustered.p["x"]] * 3)
    assert plain.with_vcov("HC1").with_vcov("auto").p["x"] == plain.p["x"]
    assert plain.with_vcov("HC3").df["x"] == 117
    halves = [{k: v[part] for k, v in data.items()} for part in (slice(60), slice(60, None))]
    assert fitted(halves[0], "").update(halves[1]).p["x"] == pytest.approx(plain.p["x"])


def test_ridge_errors_are_those_of_refits():
    data = make(40)
    x, y = design(data)[:, :2], data["y"]

    def slopes(rows):
        return np.asarray(ok.ridge(x[rows], y[rows], alpha=5.0, standardize=False).coef)

    for groups, options, scale in ((data["row"], {}, 1), (data["t"], {"cluster": data["t"]}, 0.8)):
        moves = np.array([slopes(groups != g) - slopes(groups >= 0) for g in np.unique(groups)])
        fit = ok.ridge(x, y, alpha=5.0, standardize=False, **options)
        assert np.asarray(fit.se) ** 2 == pytest.approx(scale * (moves**2).sum(axis=0))


def test_age_period_and_cohort_lose_the_level_that_they_share():
    data = make(400)
    data["s"] = data["g"] + data["t"]
    fit = fitted(data, "gts", vcov="classical")
    assert fit.df_resid == 400 - np.linalg.matrix_rank(design(data, "gts"))


def test_summary_says_how_few_rows_a_coefficient_rests_on():
    text = str(ok.ols("y ~ d", make() | {"d": 1.0 * (np.arange(120) < 3)}).summary())
    assert "jackknife over rows" in text and "Effective rows:  3.1 for d" in text


def test_units_do_not_change_a_wide_models_intervals():
    data = make(400) | {"g": np.arange(400) % 40}
    ends = [
        np.asarray(ok.ols("y ~ x + z + C(g)", rows).predict(rows, "confidence")["upper"])
        for rows in (data, data | {"z": 7 - data["z"] / 1000})
    ]
    assert ends[0] == pytest.approx(ends[1])
