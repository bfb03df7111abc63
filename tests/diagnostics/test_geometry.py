import numpy as np
import polars as pl
import pytest

import olskit as ok
from tests.oracles.stored import close, table

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")

SURVEY = table("survey.csv")
FORMULAS = ["y ~ x * g + z", "y ~ 0 + x + z", "y ~ 0 + g + x", "y ~ x + z + I(x + z) + h"]


@pytest.mark.parametrize("formula", FORMULAS)
def test_projection_is_symmetric_idempotent_and_of_the_models_rank(formula):
    fit = ok.ols(formula, SURVEY)
    p = fit.projection.to_dense()
    close(p @ p, p, 0, 1e-13)
    close(p.T, p, 0, 1e-13)
    close(np.trace(p), fit.rank)
    close(fit.pseudoinverse(), np.linalg.pinv(fit.design_matrix()), 0, 1e-12)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("weights", [None, "w"])
def test_residuals_are_orthogonal_to_the_design(formula, weights):
    data = SURVEY.with_columns(x=pl.when(pl.col("fold") > 1).then("x"))
    fit = ok.ols(formula, data, weights=weights)
    used = data[fit.rows]
    w, y = used["w"].to_numpy() if weights else 1, used["y"].to_numpy()
    p = fit.projection.to_dense()
    close(fit.design_matrix().T @ (w * fit.residuals), 0, 0, 1e-11)
    close(fit.projection @ y, fit.fitted)
    close(y @ fit.projection, y @ p)
    close(fit.leverage, p.diagonal())
    close(fit.design_matrix() @ fit.pseudoinverse(), p, 0, 1e-12)


def test_condition_number_is_that_of_unit_columns():
    fit = ok.ols("y ~ I(1e6 * x) + z + g", SURVEY)
    x = fit.design_matrix()
    close(fit.condition_number, np.linalg.cond(x / np.linalg.norm(x, axis=0)))


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("weights", [None, "w"])
def test_deletion_diagnostics_equal_real_refits(formula, weights):
    data = SURVEY[:30]
    fit = ok.ols(formula, data, weights=weights, vcov="classical")
    w, press = data["w"].to_numpy() if weights else np.ones(30), 0
    for at, row in enumerate(fit.influence().iter_rows(named=True)):
        without = fit.refit(drop_rows=[at])
        moved = fit.fitted - without.predict(data)
        held = without.predict(data[at], "prediction")
        error = data["y"][at] - held["fit"][0]
        press += w[at] * error**2
        close(row["student_resid"], error / held["se"][0])
        close(row["cooks_d"], w @ moved**2 / fit.rank / fit.sigma**2)
        close(row["dffits"], moved[at] * np.sqrt(w[at] / row["leverage"]) / without.sigma)
        expected = (fit.coef - without.coef) / (fit.se / fit.sigma * without.sigma)
        close([row[f"dfbetas[{name}]"] for name in fit.names], expected, atol=1e-11)
    close(fit.press, press)


def test_vif_is_one_over_the_share_left_unexplained():
    found = ok.ols("y ~ x + z + e1", SURVEY, weights="w").vif()["z"]
    close(found, 1 / (1 - ok.ols("z ~ x + e1", SURVEY, weights="w").r2))
