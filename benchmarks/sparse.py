"""Ridge and the lasso on large sparse matrices, beside scikit-learn."""

from functools import cache, partial

import numpy as np
from scipy import sparse
from sklearn import linear_model

import olskit as ok
from benchmarks.race import Race

#: Rows, columns, and the share of cells that are filled.
SHAPES = [(50_000, 5_000, 0.002), (50_000, 20_000, 0.0015), (19_000, 20_000, 0.0015)]
HUGE = 200_000, 1_000_000, 1e-5
RIDGE_ALPHA = 1.0
LASSO_SHARE = 0.1  # of the alpha that zeroes every slope
# At this `tol`, scikit-learn's ridge has about the 12 digits that olskit's has.
RIDGE_TOL, RIDGE_RTOL = 1e-12, 1e-9
LASSO_RTOL = 1e-2  # its lasso is left at its default, and stops early


@cache
def problem(rows, columns, share):
    """A tenth of the columns matter."""
    rng = np.random.default_rng(0)
    x = sparse.random_array((rows, columns), density=share, format="csr", rng=rng)
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    slopes = rng.normal(size=columns) * (rng.random(columns) < 0.1)
    return x, x @ slopes + rng.normal(size=rows)


def _ours(estimator, x, y, alpha):
    return estimator(x, y, alpha=alpha, standardize=False).coef


def _theirs(model, x, y):
    model.fit(x, y)
    return np.append(model.intercept_, model.coef_)


def races(wanted):
    for shape in (*SHAPES, HUGE):
        size = f"{shape[0]:,} × {shape[1]:,}"
        if wanted(*(labels := ("ridge", "sparse", size))):
            data, model = problem(*shape), linear_model.Ridge(RIDGE_ALPHA, tol=RIDGE_TOL)
            ours, theirs = (
                partial(_ours, ok.ridge, *data, RIDGE_ALPHA),
                partial(_theirs, model, *data),
            )
            yield Race(labels, ours, {"scikit-learn": theirs}, 1, RIDGE_RTOL)
        # To centre, scikit-learn's lasso visits every row for each column that moves.
        if shape != HUGE and wanted(*(labels := ("lasso", "sparse", size))):
            x, y = problem(*shape)
            alpha = LASSO_SHARE * np.abs(x.T @ (y - y.mean())).max() / len(y)
            theirs = partial(_theirs, linear_model.Lasso(alpha), x, y)
            ours = partial(_ours, ok.lasso, x, y, alpha)
            yield Race(labels, ours, {"scikit-learn": theirs}, 2, LASSO_RTOL)
        problem.cache_clear()
