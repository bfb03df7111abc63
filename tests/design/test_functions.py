"""Each formula function against columns made by pandas or patsy, on the way to a saved model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import olskit as ok
from olskit.design.events import event_studies
from tests.generated.shortcuts import streamed
from tests.oracles.stored import close

N = 400


def rows():
    rng = np.random.default_rng(3)
    d = pd.DataFrame(rng.normal(size=(N, 3)), columns=["x", "z", "y"])
    d["v"], d["t"], d["firm"] = rng.uniform(1, 9, N), np.arange(N) % 8, np.arange(N) // 8
    d["g"], d["h"] = rng.choice(list("abc"), N), rng.choice(list("uvwx"), N)
    d["treated"] = d.firm % 2
    d["gappy"] = d.v.where(rng.random(N) > 0.2)
    d["k"] = d.g.where(rng.random(N) > 0.2)
    d.loc[:6, "k"] = list("ppqqqrs")
    d["n"] = d.t.where(d.k.notna())
    hours = pd.to_timedelta(rng.integers(0, 30_000, N), "h")
    d["d"] = (pd.Timestamp("1968-12-01", tz="UTC") + hours).tz_convert("America/New_York")
    return d


def made(d):
    k = d.k.fillna("none")
    return d.assign(
        filled=d.gappy.fillna(d.gappy.mean()),
        log_filled=np.log(d.gappy).fillna(np.log(d.gappy).mean()),
        gap=d.gappy.isna() * 1.0,
        named=k,
        pooled=k.where(k.map(k.value_counts()) >= 20, "zz"),
        numbered=d.n.fillna(99),
        **{part: getattr(d.d.dt, part) for part in ("year", "quarter", "month", "hour")},
        weekday=d.d.dt.day_of_week,
    )


AS_IN_PATSY = [
    "C(g, Sum)",
    "0 + C(g, Sum)",
    "C(g, Sum('a')) * x",
    "x:C(g, Sum)",
    "C(g, Sum) * C(h, Sum)",
    "C(g, Sum) * C(t)",
    "C(g, levels=['c', 'a', 'b'])",
    "C(g, Sum, levels=['c', 'a', 'b'])",
    "C(t, levels=[7, 6, 5, 4, 3, 2, 1, 0])",
    "np.arcsinh(x) + np.floor(v) + np.sin(2 * np.pi * v)",
]
SAME = {
    "asinh(x) + floor(v) + cos(pi * v)": "np.arcsinh(x) + np.floor(v) + np.cos(np.pi * v)",
    "impute(gappy)": "filled + gap",
    "impute(v)": "v",
    "impute(log(gappy))": "log_filled + gap",
    "log(impute(gappy))": "np.log(filled) + gap",
    "impute(gappy) * g": "(filled + gap) * g",
    "C(k, missing='none', min_count=20)": "pooled",
    "C(k, missing='a', min_count=20)": "pooled.replace('none', 'a')",
    "C(n, missing='none')": "C(numbered)",
    "C(n, missing=99)": "C(numbered)",
    "year(d) + month(d)": "year + C(month)",
    "quarter(d) + weekday(d) + hour(d)": "C(quarter) + C(weekday) + C(hour)",
    "I(weekday(d) >= 6) + I(weekday(d) == 'Mon')": "I(weekday >= 5) + I(weekday == 0)",
    "C(t) + treated + i(t, treated, ref=3)": "C(t, Treatment(3)) * treated",
}


@pytest.mark.parametrize("terms", AS_IN_PATSY)
def test_names_and_coefficients_are_those_of_patsy(terms):
    fit, expected = ok.ols(f"y ~ {terms}", rows()), smf.ols(f"y ~ {terms}", rows()).fit().params
    assert sorted(fit.names) == sorted(expected.index)
    close([fit.coef[name] for name in expected.index], expected)


@pytest.mark.parametrize(("ours", "theirs"), SAME.items())
def test_it_fits_and_once_saved_predicts_as_columns_made_beforehand(ours, theirs, tmp_path):
    d = rows()
    fit, expected = ok.ols(f"y ~ {ours}", d), smf.ols(f"y ~ {theirs}", made(d)).fit()
    assert (fit.nobs, len(fit.names)) == (N, len(expected.params))
    fit.save(tmp_path / "model.json")
    new = d[:40].assign(d=d.d.dt.tz_convert("Asia/Tokyo"), pi=0)
    close(ok.load(tmp_path / "model.json").predict(new), expected.fittedvalues[:40], 1e-8, 1e-10)


@pytest.mark.parametrize("terms", [*SAME, *AS_IN_PATSY[:6], "x + i(t, treated, ref=[0, 3])"])
def test_the_tables_and_the_audit_take_it_and_the_remedies_fit(terms):
    d = rows().assign(y=lambda d: d.y * d.v / 4 + d.v**2 / 4 + d.x**2)
    fit = ok.ols(f"y ~ {terms}", d, vcov="classical")
    for kind in (1, 2, 3):
        assert np.isfinite(np.asarray(fit.anova(type=kind)["p"])[0])
    assert len(fit.vif())
    for finding in fit.audit().findings:
        for remedy in finding.remedies:
            assert remedy.apply().nobs > N / 2


@pytest.mark.parametrize("terms", ["C(g, Sum) * C(h, Sum) * x", "C(g, Sum('a')) * h * x"])
def test_type_3_is_that_of_statsmodels_under_sum_contrasts(terms):
    expected = sm.stats.anova_lm(smf.ols("y ~ C(g, Sum) * C(h, Sum) * x", rows()).fit(), typ=3)
    found = ok.ols(f"y ~ {terms}", rows(), vcov="classical").anova(type=3)
    close(sorted(np.asarray(found["p"])[:7]), sorted(expected["PR(>F)"][1:8]))


def test_type_3_of_several_references_tests_the_other_periods():
    terms = " + ".join(f"I((t == {t}) * treated)" for t in (1, 2, 4, 5, 6, 7))
    larger, smaller = (smf.ols(f"y ~ x + {t}", rows()).fit() for t in (terms, "1"))
    fit = ok.ols("y ~ x + i(t, treated, ref=[0, 3])", rows(), vcov="classical")
    close(np.asarray(fit.anova(type=3)["p"])[1], larger.compare_f_test(smaller)[1])


def test_the_design_knows_the_periods_of_an_event_study():
    fit = ok.ols("y ~ x + i(t, treated, ref=[3, 0]):g | firm", rows())
    design = fit._estimate.design
    (study,) = event_studies(design)
    assert (study.period.text, study.treated.text) == ("t", "treated")
    assert study.references.tolist() == [0, 3]
    assert study.periods.tolist() == [1, 2, 4, 5, 6, 7] * 3
    assert design.layout.names[study.columns[8]] == "i(t, treated, ref=[3, 0])[4]:g[b]"


def test_a_column_named_pi_wins():
    d = rows().assign(pi=lambda d: d.z)
    close(ok.ols("y ~ I(pi * x)", d).coef, smf.ols("y ~ I(z * x)", d).fit().params)


def test_the_rare_level_takes_unseen_ones_and_the_mean_is_the_fits():
    fit = ok.ols("y ~ C(k, min_count=20) + impute(v)", rows())
    new, same = {"k": ["new", "q"], "v": [None, 2.0]}, {"k": ["p", "s"], "v": [0.0, 2.0]}
    same["v"][0] = rows().dropna(subset="k").v.mean()
    close(fit.predict(new), fit.predict(same))
    with pytest.raises(ok.OlskitError, match="did not see"):
        ok.ols("y ~ C(g, min_count=20)", rows()).predict({"g": ["new"]})


def test_a_lagged_date_is_read_in_its_own_zone():
    d = rows().assign(before=lambda d: d.d.dt.hour.groupby(d.firm).shift())
    fit = ok.ols("y ~ lag(hour(d))", d, time="t", unit="firm")
    close(fit.coef, smf.ols("y ~ before", d).fit().params)


@pytest.mark.parametrize("chunk_rows", [1, 2, 7])
def test_leads_look_across_the_edges_of_chunks(chunk_rows, tmp_path):
    d = rows()[:80].drop(columns="d")
    pl.from_pandas(d).write_parquet(tmp_path / "rows.parquet")
    source = streamed(tmp_path / "rows.parquet", chunk_rows)
    fit = ok.ols("y ~ lead(x, 3) + lag(z)", source, time="t", unit="firm")
    d = d.assign(later=d.groupby("firm").x.shift(-3), earlier=d.groupby("firm").z.shift())
    close(fit.coef, smf.ols("y ~ later + earlier", d).fit().params)
    assert fit.dropped == {"no later x": 30, "no earlier z": 10}


def test_costly_gaps_are_named_with_mends_that_bring_the_rows_back():
    d = rows()
    fit = ok.ols("y ~ gappy + k", d[7:])
    (note,) = (note for note in fit.notes if "Missing values cost" in note)
    assert "impute(gappy)" in note and 'C(k, missing="none")' in note
    assert fit.refit('y ~ impute(gappy) + C(k, missing="none")').nobs == N - 7
    assert fit.refit(". ~ . - gappy + impute(gappy)").nobs == d[7:].k.count()
    assert fit.refit("y ~ impute(gappy)").nobs == d[7:].k.count()
    assert fit.refit("y ~ x", where="gappy > 0 | v > 0").nobs == fit.nobs
    assert not any("Missing values" in note for note in ok.ols("y ~ x", d).notes)


def test_a_refit_of_arrays_brings_back_the_rows_that_it_mends():
    d = rows()
    fit = ok.ols(d[["gappy", "n"]].to_numpy(), d.y.to_numpy())
    assert fit.refit("y ~ impute(x1)").nobs == d.n.count()
    assert fit.refit(". ~ . - x2").nobs == fit.nobs


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("impute(gappy) ~ x", "invent values"),
        ("y ~ impute(k)", "holds text"),
        ("y ~ impute(log(x))", "logarithm needs positive"),
        ("y ~ impute(gappy) - missing(gappy)", "comes with impute"),
        ("y ~ month(x)", "needs dates"),
        ("y ~ month(d + 1)", "name of a column of dates"),
        ("y ~ I(weekday(d) == 'Monday')", "Mon"),
        ("y ~ C(g, levels=['a', 'b'])", "also holds 'c'"),
        ("y ~ C(g, levels=['a', 'a'])", "each given once"),
        ("y ~ C(g, min_count=1000)", "every level is rare"),
        ("y ~ i(t, -1)", "write ref=-1"),
        ("y ~ i(t, ref=[1, 99])", "99"),
        ("y ~ i(t, ref=0:7)", "every level is a reference"),
        ("y ~ log(lag(v, 0:2))", "cannot be inside a function"),
        ("y ~ lag(x, 4:0)", "must run upwards"),
        ("y ~ lag(x, -1)", "write lead"),
        ("y ~ lag(y, 0:2)", "both sides"),
        ("y ~ pi", "pi"),
    ],
)
def test_what_cannot_be_meant_is_refused(formula, message):
    with pytest.raises(ok.OlskitError, match=message):
        ok.ols(formula, rows(), time="t", unit="firm")
