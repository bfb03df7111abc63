"""The bootstrap and the placebo test, against refits of the dense model under the same draws."""

import json
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import olskit as ok
from olskit.cli.commands import app
from olskit.inference.resampling.wild import Scheme

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


def panel(states=14, treated=1, seed=0):
    rng = np.random.default_rng(seed)
    state, year = np.repeat(np.arange(states), 6), np.tile(np.arange(6), states)
    n = len(state)
    data = pl.DataFrame(
        {
            "state": state,
            "year": year,
            "mix": rng.integers(4, size=n),
            "x": rng.normal(size=n) + rng.normal(size=states)[state],
            "z": rng.normal(size=n),
            "w": rng.uniform(0.3, 3, n),
            "law": 1.0 * ((state < treated) & (year >= 2 + state)),
            "noise": rng.normal(size=n) + rng.normal(size=states)[state],
        }
    )
    data = data.filter((rng.random(n) < 0.9) | (state < treated))
    return data.with_columns(y=0.2 * pl.col("x") + pl.col("z") + pl.col("law") + pl.col("noise"))


def whitened(data, columns, absorbed, weighted):
    dummies = [data[name].to_dummies().to_numpy() for name in absorbed]
    x = np.column_stack([data.select(columns).to_numpy(), np.ones(len(data)), *dummies])
    root = np.sqrt(data["w"].to_numpy()) if weighted else np.ones(len(data))
    return x * root[:, None], data["y"].to_numpy() * root, root


def refitted_p(x, y, groups, value, scheme, restricted=True):
    """For the first column's coefficient."""
    inverse = np.linalg.pinv(x)

    def t(response, centre):
        coef = inverse @ response
        scores = np.bincount(groups, inverse[0] * (response - x @ coef))
        return abs(coef[0] - centre) / np.linalg.norm(scores)

    centre = value if restricted else inverse[0] @ y
    fitted = centre * x[:, 0] + x[:, 1:] @ np.linalg.lstsq(x[:, 1:], y - centre * x[:, 0])[0]
    draws = [t(fitted + v[groups] * (y - fitted), centre) for v in np.vstack([*scheme.batches()])]
    larger, own = sum(draw >= t(y, value) * (1 - 1e-9) for draw in draws), not scheme.complete
    return (larger + own) / (len(draws) + own)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("absorbed", [(), ("state",), ("year",), ("state", "year", "mix")])
@pytest.mark.parametrize("states", [3, 8, 14, None])
def test_bootstrap_is_that_of_refits_under_the_same_draws(states, absorbed, weighted):
    data = panel(states or 8)
    options = {"cluster": "state"} if states else {"vcov": "HC1"}
    formula = "y ~ x + z" + f" | {' + '.join(absorbed)}" * bool(absorbed)
    fit = ok.ols(formula, data, weights="w" if weighted else None, **options)
    data = data[fit.rows]
    found = fit.bootstrap("x = 0.1", reps=299, seed=3, level=0.7)
    x, y, _ = whitened(data, ["x", "z"], absorbed, weighted)
    groups = data["state"].to_numpy() if states else np.arange(len(data))
    scheme = Scheme(groups.max() + 1, 299, 3)
    assert found.p == refitted_p(x, y, groups, 0.1, scheme)
    assert found.p_unrestricted == refitted_p(x, y, groups, 0.1, scheme, restricted=False)
    for end, outward in [(found.lower, -1e-6), (found.upper, 1e-6)]:
        inside, outside = (refitted_p(x, y, groups, end + s * outward, scheme) for s in (-1, 1))
        assert inside > 0.3 + 1e-9 > outside


@pytest.mark.parametrize(
    ("states", "method", "reps"), [(5, "Webb", 6**5), (8, "Webb", 9999), (13, "Rademacher", 2**13)]
)
def test_few_clusters_get_six_points_or_every_draw(states, method, reps):
    found = ok.ols("y ~ x", panel(states), cluster="state").bootstrap("x")
    assert (found.method, found.reps, found.enumerated) == (method, reps, reps < 9999)
    assert f"{states} clusters of state" in str(found)
    draws = np.vstack([*Scheme(states, 9999, 0).batches()])
    np.testing.assert_allclose(draws.T @ draws / reps, np.eye(states), atol=0.05)


def test_a_combination_is_tested_as_its_own_coefficient_would_be():
    data = panel()
    summed = ok.ols("y ~ x + z", data, cluster="state").bootstrap("x + z = 1")
    alone = ok.ols("y ~ x + I(z - x)", data).bootstrap("x = 1", cluster="state")
    assert summed.p == alone.p
    np.testing.assert_allclose([summed.lower, summed.upper], [alone.lower, alone.upper], 1e-8)


def test_the_order_of_the_rows_changes_no_draw():
    data = panel(20, 3).with_columns(state="s" + pl.col("state").cast(pl.String))
    one, other = (ok.ols("y ~ x + law | state + year", d) for d in (data, data.reverse()))
    assert one.bootstrap("x", reps=499).p == other.bootstrap("x", reps=499).p
    assert one.placebo("law", reps=499).upper == pytest.approx(other.placebo("law", reps=499).upper)


def test_counts_act_as_repeated_rows():
    data = panel().with_columns(f=pl.col("mix") + 1)
    counted = ok.ols("y ~ x + law | state + year", data, freq="f")
    repeated = ok.ols("y ~ x + law | state + year", data[np.repeat(range(len(data)), data["f"])])
    assert counted.bootstrap("x").p == repeated.bootstrap("x").p
    assert counted.placebo("law").p == repeated.placebo("law").p


def test_few_identifying_clusters_are_warned_of():
    with pytest.warns(ok.OlskitWarning, match=r"only 2\.\d of 14 clusters.*placebo"):
        ok.ols("y ~ law | state + year", panel(treated=2)).bootstrap("law = 0")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("absorbed", [(), ("state", "year")])
@pytest.mark.parametrize("treated", [1, 2])
def test_placebo_is_that_of_refits_with_each_other_cluster_treated(treated, absorbed, weighted):
    data = panel(12, treated)
    formula = "y ~ law + x" + f" | {' + '.join(absorbed)}" * bool(absorbed)
    fit = ok.ols(formula, data, weights="w" if weighted else None, cluster="state")
    found = fit.placebo("law", level=0.8, time=None if absorbed else "year")
    x, y, root = whitened(data, ["law", "x"], absorbed, weighted)
    state, year = data["state"].to_numpy(), data["year"].to_numpy()
    placebos = [
        sum((state == given) & (year >= 2 + own) for own, given in enumerate(chosen)) * root
        for chosen in permutations(range(12), treated)
    ]
    rows = np.array([np.linalg.pinv(np.column_stack([p, x[:, 1:]]))[0] for p in placebos])

    def p(effect):
        sizes = np.abs(rows @ (y - effect * x[:, 0]))
        return np.mean(sizes >= sizes[0] * (1 - 1e-9))

    assert found.p == p(0)
    for end, outward in [(found.lower, -1e-6), (found.upper, 1e-6)]:
        assert p(end - outward) > 0.2 + 1e-9 > p(end + outward)


def test_too_few_clusters_leave_the_interval_unbounded():
    with pytest.warns(ok.OlskitWarning, match="unbounded"):
        found = ok.ols("y ~ law | state + year", panel()).placebo("law")
    assert (found.lower, found.upper) == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda d: ok.iv("y ~ 1 | x ~ z", d).bootstrap("x"), "bootstrap.*2SLS"),
        (lambda d: ok.ols("y ~ x + z", d).bootstrap("x = 0, z = 0"), "one equation"),
        (lambda d: ok.ols("y ~ x", d).bootstrap("x", reps=0), "reps"),
        (lambda d: ok.ols("y ~ x", d).bootstrap("x", level=95), "level"),
        (lambda d: ok.ols("y ~ x", d, cluster=["state", "year"]).bootstrap("x"), "has two"),
        (lambda d: ok.ols("y ~ x", d, time=ok.ROW_ORDER, lags=2).bootstrap("x"), "over time"),
        (lambda d: ok.ols("y ~ x", d, freq="mix").bootstrap("x"), "needs cluster="),
        (lambda d: ok.ols("y ~ x + I(2 * x)", d).bootstrap("x"), "not estimable"),
        (lambda d: ok.ols("y ~ law", d).placebo("law"), "needs cluster="),
        (lambda d: ok.ols("y ~ law", d, cluster="state").placebo("law"), "Pass time="),
        (lambda d: ok.ols("y ~ x", d, cluster="state").placebo("x"), "Use bootstrap"),
        (lambda d: ok.ols("y ~ law", d, cluster="state").placebo("lwa"), "law"),
    ],
)
def test_what_cannot_be_resampled_is_refused_by_name(ask, words):
    with pytest.raises(ok.OlskitError, match=words):
        ask(panel())


def test_the_command_reads_a_file_and_gives_the_same(tmp_path):
    data, formula = panel(25), "y ~ law + x | state + year"
    data.write_parquet(tmp_path / "panel.parquet", row_group_size=40)
    flags = ["--bootstrap", "x = 0", "--placebo", "law", "--reps", "499", "--seed", "7"]
    call = ["fit", str(tmp_path / "panel.parquet"), formula, *flags]
    shown, fit = (
        json.loads(CliRunner().invoke(app, [*call, "--json"]).stdout),
        ok.ols(formula, data),
    )
    assert shown["bootstrap"]["p"] == fit.bootstrap("x = 0", reps=499, seed=7).p
    assert shown["placebo"]["upper"] == pytest.approx(fit.placebo("law").upper)
    assert "Resampled 25 clusters of state" in CliRunner().invoke(app, call).stdout


def test_a_distributed_frame_gives_the_same(dask_client):
    import dask.dataframe as dd

    data, formula = panel(25), "y ~ law + x | state + year"
    spread = dd.from_pandas(data.to_pandas(), npartitions=3)
    there, here = ok.ols(formula, spread), ok.ols(formula, data)
    assert there.bootstrap("x").p == here.bootstrap("x").p
    assert there.placebo("law").lower == pytest.approx(here.placebo("law").lower)
    with pytest.raises(ok.OlskitError, match="needs cluster="):
        ok.ols("y ~ x", spread).bootstrap("x")
