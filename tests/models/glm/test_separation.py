"""Separation is decided exactly: as a linear programme decides it, and never by extreme fits."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.optimize import linprog, minimize
from scipy.special import expit

import olskit as ok
from olskit.data.opening import Streamed

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning", "error::RuntimeWarning")
FLAT = 31  # the seed of a probit whose maximum has probabilities below 1e-50
DROPPED = "predicted perfectly"


def counts(rows=240):
    rng = np.random.default_rng(0)
    x, firm = rng.normal(size=rows), np.arange(rows) % 12
    columns = {"x": x, "firm": firm, "year": np.arange(rows) // 40, "w": rng.uniform(1, 2, rows)}
    return pl.DataFrame(columns | {"y": rng.poisson(np.exp(1 + x / 2)), "d": 1.0 * (firm == 3)})


def separated(X, side):
    """The rows that some direction moves outwards: maximise Σu, with u ≤ side·Xb and 0 ≤ u ≤ 1."""
    ends, k = side != 0, X.shape[1]
    count = int(ends.sum())
    found = linprog(
        np.append(np.zeros(k), -np.ones(count)),
        np.hstack([-side[ends, None] * X[ends], np.eye(count)]),
        np.zeros(count),
        np.hstack([X[~ends], np.zeros((len(X) - count, count))]),
        np.zeros(len(X) - count),
        [(None, None)] * k + [(0, 1)] * count,
    )
    return np.flatnonzero(ends)[found.x[k:] > 0.5]


def small_problem(seed):
    rng = np.random.default_rng(seed)
    rows, family = int(rng.integers(12, 50)), ("poisson", "binomial")[seed % 2]
    data = {"a": rng.integers(-2, 3, rows), "b": rng.random(rows) < 0.2, "c": rng.normal(size=rows)}
    data |= {"g": rng.integers(0, 4, rows), "h": rng.integers(0, 3, rows)}
    linear = (
        data["a"] * rng.normal() * 2 + data["b"] * rng.normal() * 3 + rng.normal(size=4)[data["g"]]
    )
    y = (
        rng.poisson(np.exp(linear.clip(-9, 4) - 1.5))
        if seed % 2 == 0
        else rng.random(rows) < expit(linear)
    )
    y[:2] = 0, 1
    link = ("logit", "probit", "cloglog")[seed % 3] if seed % 2 else None
    dummies = [data[f] == level for f in "gh" for level in range(4)]
    X = np.column_stack([data["a"], data["b"], data["c"], *dummies]).astype(float)
    side = 2.0 * y - 1 if seed % 2 else -1.0 * (y == 0)
    return data | {"y": 1.0 * y}, {"family": family, "link": link}, separated(X, side)


@pytest.mark.parametrize("effects", ["+ C(g) + C(h)", "| g + h"])
@pytest.mark.parametrize("seed", [seed for seed in range(50) if seed != FLAT])
def test_the_rows_dropped_are_those_that_a_linear_programme_finds(seed, effects):
    data, options, expected = small_problem(seed)
    left = np.setdiff1d(np.arange(len(data["y"])), expected)
    while "|" in effects and any(1 in np.bincount(data[f][left]) for f in "gh"):
        for f in "gh":
            left = left[np.bincount(data[f][left])[data[f][left]] > 1]
    if len(left) >= (1 if "|" in effects else 9):
        assert ok.glm(f"y ~ a + b + c {effects}", data, **options).rows.tolist() == left.tolist()
    else:
        with pytest.raises(ok.OlskitError, match=r"perfectly|singletons"):
            ok.glm(f"y ~ a + b + c {effects}", data, **options)


@pytest.mark.parametrize("hold", [lambda d: d, lambda d: Streamed(d.lazy(), 50)])
def test_a_dummy_with_only_zeros_has_no_estimate_and_its_rows_leave_everything(hold, tmp_path):
    data = counts().with_columns(y=pl.col("y") * (1 - pl.col("d")))
    options = {"cluster": "firm", "weights": "w", "vcov": "CR1"}
    with pytest.warns(ok.OlskitWarning, match="`d` has no finite estimate.*20 rows"):
        fit = ok.poisson("y ~ x + d + offset(log(w))", hold(data), **options)
    rest = ok.poisson("y ~ x + offset(log(w))", data.filter(d=0), **options)
    assert np.isnan([fit.coef["d"], fit.se["d"]]).all() and fit.dropped == {DROPPED: 20}
    assert [fit.coef["x"], fit.se["x"], fit.p["x"]] == approx(
        [rest.coef["x"], rest.se["x"], rest.p["x"]]
    )
    assert fit.to_dict()["clusters"] == [11] and len(fit.notes) == len(rest.notes) + 1
    fit.save(tmp_path / "m.json")
    assert not ok.load(tmp_path / "m.json").predict(data.filter(d=1)).any()


def test_a_separated_reference_level_leaves_no_contrast_with_it_finite():
    data = counts().with_columns(y=pl.col("y") * (pl.col("year") > 0))
    fit = ok.poisson("y ~ x + C(year)", data)
    assert [name for name in fit.names if np.isfinite(fit.coef[name])] == ["x"]
    assert fit.test("C(year)[T.1] = C(year)[T.2]").p > 0


def test_separation_by_a_regressor_and_effects_together_is_found():
    """Where y is positive, r is a firm's effect plus a year's. Elsewhere it is larger."""
    data = counts().with_columns(
        r=pl.col("firm") + 2 * pl.col("year") + pl.col("w") * (pl.col("y") == 0)
    )
    fit, zeros = ok.poisson("y ~ x + r | firm + year", data), (data["y"] == 0).sum()
    rest = ok.poisson("y ~ x | firm + year", data.filter(pl.col("y") > 0))
    assert fit.dropped == {DROPPED: zeros} and np.isnan(fit.coef["r"])
    assert [fit.coef["x"], fit.se["x"]] == approx([rest.coef["x"], rest.se["x"]])
    assert fit.predict(data.filter(y=0)) == approx(0)


def test_quasi_separation_names_every_coefficient_of_its_direction():
    data = {
        "x": [1, 2, 3, 3, 3, 3, 4, 5],
        "z": [0, 1, 0, 1, 0, 1, 1, 0],
        "y": [0, 0, 0, 0, 1, 1, 1, 1],
    }
    fit = ok.logit("y ~ x + z", data, vcov="classical")
    assert "`Intercept` and `x` have no finite estimate" in fit.notes[0]
    assert np.isnan(fit.coef[["Intercept", "x"]]).all() and fit.coef["z"] == approx(0, abs=1e-9)
    assert fit.predict(data) == approx([0, 0, 0.5, 0.5, 0.5, 0.5, 1, 1])


@pytest.mark.parametrize("overlap", [1e-3, 1e-6, 1e-9])
def test_the_least_overlap_keeps_every_row(overlap):
    x = np.array([-3, -2, -1, overlap, -overlap, 1, 2, 3])
    y = np.repeat([0, 1], 4)
    fit = ok.logit("y ~ x", {"x": x, "y": y})
    slope = fit.coef["x"]
    assert not fit.dropped and overlap * expit(slope * overlap) == approx(
        x[5:] @ expit(-slope * x[5:])
    )


def test_a_far_row_that_is_predicted_to_the_last_digit_is_kept():
    data = counts().with_columns(y=pl.col("y") > 2)
    far = pl.concat([data, data[:1].with_columns(x=1e9, y=True)])
    fit = ok.logit("y ~ x", far, vcov="classical")
    assert fit.nobs == len(far) and list(fit.coef) == approx(list(ok.logit("y ~ x", data).coef))


def test_a_maximum_that_is_out_of_reach_is_never_reported_as_found():
    data, options, expected = small_problem(FLAT)
    assert not len(expected)
    with pytest.raises(ok.OlskitError, match=r"did not converge.*firth=True"):
        ok.glm("y ~ a + b + c + C(g) + C(h)", data, **options)


def test_complete_separation_is_an_error_that_offers_firth():
    data = counts().with_columns(y=pl.col("x") > 0.2)
    with pytest.raises(ok.OlskitError, match=r"Complete separation.*`x`.*firth=True"):
        ok.logit("y ~ x + w", data)


def test_firth_adds_a_half_to_each_cell_of_a_table():
    data = {"x": [0] * 10 + [1] * 6, "y": [0] * 10 + [0, 0, 1, 1, 1, 1]}
    fit = ok.logit("y ~ x", data, firth=True)
    assert fit.predict({"x": [0, 1]}) == approx([0.5 / 11, 4.5 / 7], rel=1e-9)
    assert fit.vcov == "classical"
    assert ok.poisson("y ~ x", data, firth=True).predict({"x": [0, 1]}) == approx(
        [0.5 / 10, 4.5 / 6]
    )


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_firth_maximises_the_penalised_likelihood(link):
    from statsmodels.genmod.families import links

    curve = {"logit": links.Logit, "probit": links.Probit, "cloglog": links.CLogLog}[link]()
    x = np.linspace(-1, 1, 9)
    X, y = np.column_stack([np.ones(9), x]), x > 0.1

    def loss(b):
        p = curve.inverse(X @ b).clip(1e-300, 1 - 1e-16)
        weight = curve.inverse_deriv(X @ b) ** 2 / (p * (1 - p))
        return -np.log(np.where(y, p, 1 - p)).sum() - np.linalg.slogdet(X.T * weight @ X)[1] / 2

    best = minimize(loss, [0, 1], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-14})
    fit = ok.glm("y ~ x", {"x": x, "y": y}, family="binomial", link=link, firth=True)
    assert list(fit.coef) == approx(best.x, rel=1e-5)
