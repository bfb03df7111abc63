"""Stated limits. Each is far above real use, and is checked before any large allocation."""

from typing import Any

from olskit.errors import OlskitError

FORMULA_LENGTH = 200_000  # characters: room to name every column of the widest design
FORMULA_NESTING = 50
TERMS = 20_000
DEGREE = 30  # of a polynomial or a spline's pieces; beyond it float64 cannot tell powers apart
COLUMNS = 10_000  # the cross-product of this many takes 800 MB
WIDE_COLUMNS = 200_000  # with more columns than rows no cross-product is formed
SPARSE_COLUMNS = 2_000_000  # of a sparse X, for ridge and the lasso; each column has a name
RESISTANT_COLUMNS = 500  # of a robust or quantile fit, whose time grows as their cube or faster
LEVELS = 10_000  # of a factor among the regressors; absorbed factors and clusters have no limit
DENSE_CELLS = 400_000_000  # 3.2 GB: an n × n matrix of 20,000 rows
LAGS = 10_000
SETTINGS = 10_000  # combinations of the values in at=, each of which is a round of predictions
FOLDS = 10_000  # of a cross-validation
REPS = 1_000_000  # of a bootstrap or a placebo test
AR_ORDER = 24
# Σ (rows + columns)·columns² over the windows that `rolling` fits one at a time: many minutes.
WINDOW_WORK = 1e13
MODEL_BYTES = 1 << 30
MODEL_CELLS = 800_000_000  # once unpacked: eight square matrices of the widest design
# Robust covariances hold fourth powers of the data, and float64 ends near 1e±308.
MAGNITUDE = 1e70


def check_columns(columns: int) -> None:
    """Of a design with its intercept, whose cross-product will be formed."""
    if columns > COLUMNS + 1:
        raise OlskitError(
            f"The design has {columns:,} columns, above the limit of {COLUMNS:,}. Absorb large "
            "factors after `|`."
        )


def check_resistant(columns: int, estimator: str) -> None:
    if columns > RESISTANT_COLUMNS:
        raise OlskitError(
            f"{estimator} takes at most {RESISTANT_COLUMNS:,} columns, but the design has "
            f"{columns:,}. Merge rare levels, or use fewer terms."
        )


def check_settings(count: int) -> None:
    if count > SETTINGS:
        raise OlskitError(
            f"at= makes {count:,} combinations, above the limit of {SETTINGS:,}. Choose fewer."
        )


def check_windows(rows: Any, columns: int) -> None:
    """For windows that are fitted one at a time, each of so many `rows`."""
    if (work := float((rows + columns).sum()) * columns**2) > WINDOW_WORK:
        raise OlskitError(
            f"rolling would fit {len(rows):,} windows one at a time, in {work:.1e} steps, above "
            f"the limit of {WINDOW_WORK:.0e}. Use a shorter window or fewer terms, or compute "
            "splines and other terms that learn from the rows beforehand."
        )


def check_dense(rows: float, columns: float, what: str, mend: str) -> None:
    """Refuse a dense matrix that is too large."""
    if rows * columns > DENSE_CELLS:
        raise OlskitError(
            f"{what} would be a dense {rows:,.0f} × {columns:,.0f} matrix, above the limit of "
            f"{DENSE_CELLS:,} cells. {mend}"
        )
