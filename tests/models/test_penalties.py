import numpy as np
import pytest

import olskit as ok
from tests.oracles.stored import close, table

SHAPES = [(30, 5), (12, 40)]


def problem(shape):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=shape) + rng.normal(size=(shape[0], 1))) * rng.uniform(0.1, 9, shape[1])
    return x, x[:, 0] - x[:, 1] + 3 * rng.normal(size=len(x)), rng.uniform(0.3, 3, len(x))


@pytest.mark.parametrize("alpha", [1e-10, 0])
def test_ridge_tends_to_ols(alpha):
    fit = ok.ridge("y ~ x + z + g", table("survey.csv"), alpha=alpha, weights="w")
    plain = fit.refit(estimator=ok.ols)
    for name in ("coef", "se", "rank", "sigma", "r2", "leverage", "press"):
        close(getattr(fit, name), getattr(plain, name))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_shortcut_equals_refits(shape, intercept):
    x, y, w = problem(shape)
    fit = ok.ridge(x, y, alpha=[50, 2], weights=w, standardize=False, intercept=intercept)
    for alpha, score in fit.path["alpha", "score"].iter_rows():
        held = [fit.refit(alpha=alpha, drop_rows=[i]).predict(x)[i] for i in range(len(y))]
        close(score, np.average((y - held) ** 2, weights=w))
    close(fit.press, fit.path["score"].min() * w.sum())


@pytest.mark.parametrize("shape", SHAPES)
def test_ridge_is_the_linear_smoother_of_its_definition(shape):
    x, y, _ = problem(shape)
    fit, ones = ok.ridge(x, y, alpha="gcv", vcov="classical"), np.column_stack([np.ones(len(x)), x])
    fit = fit.refit(alpha=7.0) if fit.alpha < 1e-2 else fit
    smoother = np.linalg.solve(ones.T @ ones + fit.alpha * np.diag([0, *x.var(axis=0)]), ones.T)
    df = np.trace(ones @ smoother)
    variance = np.sum((y - ones @ smoother @ y) ** 2) / (len(y) - df)
    close(fit.coef, smoother @ y)
    close([fit.rank, *fit.se], [df, *np.sqrt(variance * (smoother**2).sum(axis=1))])
    if fit.path.height > 1:
        close(fit.path["score"].min(), variance * len(y) / (len(y) - df))
    assert np.isnan(fit.p).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("alpha", [2, 0.05, "cv"])
def test_lasso_meets_its_optimality_conditions(shape, l1_ratio, alpha):
    x, y, w = problem(shape)
    fit = ok.lasso(x, y, alpha=alpha, l1_ratio=l1_ratio, weights=w, folds=3)
    scale = np.sqrt(np.cov(x.T, aweights=w, ddof=0).diagonal())
    slopes, errors = fit.coef[1:] * scale, (y - fit.predict(x)) * w / w.sum()
    pull = (errors @ x / scale / fit.alpha - (1 - l1_ratio) * slopes) / l1_ratio
    close(errors.sum(), 0, 0, 1e-12)
    close(pull[slopes != 0], np.sign(slopes[slopes != 0]), 1e-7)
    assert np.abs(pull).max() < 1 + 1e-7
    assert np.isnan([fit.se, fit.p]).all()


@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
@pytest.mark.parametrize("alpha", [-1, [1, -1], np.nan, [], "best"])
def test_bad_alpha_is_refused(estimator, alpha):
    with pytest.raises(ok.OlskitError, match="alpha must be"):
        estimator(*problem(SHAPES[0])[:2], alpha=alpha)


@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
def test_penalised_fits_refuse_inference(estimator):
    x, y, _ = problem(SHAPES[0])
    fit = estimator(x, y, alpha=1)
    for ask in (fit.conf_int, lambda: fit.test("x1"), lambda: fit.predict(x, "confidence")):
        with pytest.raises(ok.OlskitError, match="biased on purpose"):
            ask()


def test_robust_errors_of_a_wide_sparse_ridge_need_no_matrix_over_its_columns():
    """That matrix would take 13 GB. The errors are those of the same columns held densely."""
    from scipy import sparse

    x = sparse.random(40, 40_000, 0.01, format="csr", random_state=0)
    y = np.random.default_rng(0).normal(size=40)
    fits = [ok.ridge(held, y, alpha=5, standardize=False) for held in (x, x.toarray())]
    assert np.isfinite(fits[0].se).all()
    np.testing.assert_allclose(fits[0].se, fits[1].se, 1e-8, 1e-14)
