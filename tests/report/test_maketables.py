"""maketables reads a fit as it reads statsmodels' fit of the same model."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import olskit as ok

maketables = pytest.importorskip("maketables")

rng = np.random.default_rng(0)
DATA = pd.DataFrame(rng.normal(size=(60, 3)), columns=["x", "z", "y"]).assign(
    g=list("abc") * 20, firm=np.arange(60) % 5, year=np.arange(60) // 15
)
DATA["y"] += DATA["x"]


def column(fit, **options):
    table = maketables.ETable([fit], **options).df
    return dict(zip(table.index.get_level_values(-1), table.iloc[:, 0], strict=True))


def test_the_table_is_that_of_statsmodels():
    options = {
        "coef_fmt": "b:.6f* (se:.6f) t:.3f p:.5f",
        "model_stats": ["N", "r2", "adj_r2", "ll", "df_model", "df_resid", "fvalue", "f_pvalue"],
    }
    ours = maketables.ETable([ok.ols("y ~ x * z + g", DATA, vcov="classical")], **options)
    theirs = maketables.ETable([smf.ols("y ~ x * z + g", DATA).fit()], **options)
    pd.testing.assert_frame_equal(ours.df, theirs.df, check_like=True)
    assert "Observations" in ours.make(type="tex")


def test_absorbed_effects_and_clusters_have_their_rows():
    fit = ok.ols("y ~ x | firm + year", DATA)
    found = column(fit, model_stats=["se_type", "n_clusters", "r2_within"])
    assert (found["firm"], found["year"]) == ("x", "x")
    assert (found["S.E. type"], found["Clusters"]) == ("CR3 by firm", "5")
    assert float(found["Within R²"]) == pytest.approx(fit.r2_within, abs=1e-3)


@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
def test_a_penalised_fit_gets_no_stars(estimator):
    found = column(estimator("y ~ x", DATA, alpha=0.01), coef_fmt="b:.3f*")
    assert 0.5 < float(found["x"]) < 1.5


def test_a_loaded_fit_without_its_aliased_column_is_shown(tmp_path):
    with pytest.warns(ok.OlskitWarning):
        ok.iv("y ~ year + I(2*year) | x ~ z", DATA).save(tmp_path / "model.json")
    fit = ok.load(tmp_path / "model.json")
    found = column(fit, model_stats=["fstat_1st"])
    assert set(found) == {"Intercept", "year", "x", "First-stage F"}
    assert float(found["First-stage F"]) == pytest.approx(fit.first_stage()["x"].f_stat, abs=1e-3)
