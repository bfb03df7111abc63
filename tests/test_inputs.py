"""Every kind of input gives the same fit, is left as it was, and is refused clearly when bad."""

import copy
import datetime
import pickle
import tracemalloc
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.sparse import csr_array

import olskit as ok
from tests.exact import digits, exact_fit

RNG = np.random.default_rng(0)
N = 48
# Whole numbers that every numeric type holds exactly, but whose squares overflow the narrow ones.
X = RNG.integers(0, 120, (N, 3)) * (RNG.random((N, 3)) < 0.6).astype(float)
Y = RNG.integers(0, 120, N).astype(float)
W = RNG.integers(1, 5, N).astype(float)
GAP = 5
LEVELS = np.array(["é", "b", "NA", "a"] * (N // 4), object)
TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">f8", ">i4", "g", "O"]


def assert_fits(fit, x, y):
    coef, _, hc3 = exact_fit(np.asarray(x, float), y)
    assert min(digits(fit.coef, coef), digits(fit.se, hc3)) >= 11


def read_only(array):
    array = array.copy(order="K")
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", TYPES)
def test_an_array_of_any_numeric_type_is_fitted_in_float64(dtype, order):
    assert_fits(ok.ols(read_only(X.astype(dtype, order)), read_only(Y.astype(dtype))), X, Y)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_column_of_any_numeric_type_does_its_arithmetic_in_float64(dtype):
    data = {"x": X[:, 0].astype(dtype), "y": Y.astype(dtype), "w": W.astype(dtype)}
    formula = "y ~ x + I(-x^2) + I(1 / (x + 200)) + log1p(x)"
    fit = ok.ols(formula, data, weights="w", freq="w", cluster="x")
    plain = {name: column.astype(float) for name, column in data.items()}
    expected = ok.ols(formula, plain, weights="w", freq="w", cluster="x")
    assert (
        min(digits(fit.coef, np.asarray(expected.coef)), digits(fit.se, np.asarray(expected.se)))
        >= 10
    )


SPARSE = [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_array, sparse.dok_array]
MATRICES = {
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "lists": np.ndarray.tolist,
    "masked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "pandas sparse": lambda x: pd.DataFrame(x).astype(pd.SparseDtype(float, 0)),
    "polars": pl.DataFrame,
    "arrow": lambda x: pl.DataFrame(x).to_arrow(),
    **{kind.__name__: kind for kind in SPARSE},
}


@pytest.mark.parametrize("kind", MATRICES)
def test_any_matrix_is_fitted_without_its_incomplete_row_and_left_alone(kind):
    x = X.copy()
    x[GAP, 1] = np.nan
    given = MATRICES[kind](x)
    before = pickle.dumps(copy.deepcopy(given))
    fit = ok.ols(given, Y)
    assert_fits(fit, np.delete(X, GAP, 0), np.delete(Y, GAP))
    assert sum(fit.dropped.values()) == 1
    assert pickle.dumps(copy.deepcopy(given)) == before


def test_booleans_are_zero_and_one():
    assert_fits(ok.ols(X > 50, Y > 50), X > 50, 1.0 * (Y > 50))


def test_repeated_sparse_entries_add_up_in_a_copy():
    half = sparse.csr_array(X / 2)
    twice = sparse.csr_array(
        (half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape
    )
    assert_fits(ok.ols(twice, Y), X, Y)
    assert twice.nnz == 2 * half.nnz


@pytest.mark.parametrize(
    "job",
    [
        lambda x, y: ok.ols(x, y).predict(x, interval="confidence"),
        lambda x, y: ok.ols(x, y, cluster=np.arange(len(y)) % 500, vcov="CR1"),
        lambda x, y: ok.ridge(x, y),
        lambda x, y: ok.lasso(x, y, alpha=0.01),
    ],
    ids=["HC3", "CR1", "ridge", "lasso"],
)
def test_a_sparse_matrix_is_never_made_dense_whole(job):
    rng = np.random.default_rng(0)
    x = sparse.random_array((150_000, 150), density=0.005, format="csr", rng=rng)
    y = rng.normal(size=x.shape[0])
    job(x[:9000], y[:9000])  # so that imports are not counted
    tracemalloc.start()
    try:
        job(x, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * np.prod(x.shape) / 2


def with_gap(values, gap=None):
    return [gap if at == GAP else value for at, value in enumerate(values)]


WHOLE = X[:, 0].astype(int).tolist()
NUMBERS = {
    **{
        dtype: pd.Series(with_gap(WHOLE), dtype=dtype)
        for dtype in ("Int8", "UInt64", "Float32", "Float64", "int16[pyarrow]", "double[pyarrow]")
    },
    **{
        f"objects and {gap}": pd.Series(with_gap(WHOLE, gap), dtype=object) for gap in (None, pd.NA)
    },
    **{
        f"polars {dtype}": pl.Series(with_gap(WHOLE)).cast(dtype)
        for dtype in (pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(9, 2))
    },
    "arrow pieces": pa.chunked_array([with_gap(WHOLE)[:9], [], WHOLE[9:]], pa.int64()),
    "arrow floats": pa.chunked_array([with_gap(WHOLE)[:9], WHOLE[9:]], pa.float64()),
    "decimals": with_gap(map(Decimal, WHOLE)),
    "list": with_gap(WHOLE, np.nan),
    "masked": np.ma.array(WHOLE, mask=np.arange(N) == GAP),
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_numbers_with_a_gap_lose_only_that_row(kind):
    fit = ok.ols("y ~ x", {"y": Y, "x": NUMBERS[kind]})
    assert_fits(fit, np.delete(X[:, :1], GAP, 0), np.delete(Y, GAP))
    assert fit.dropped == {"missing x": 1}


CELLS = with_gap(LEVELS)
TEXT = {
    "list": CELLS,
    "objects": np.array(with_gap(LEVELS, np.nan), object),
    "numpy strings": np.array(CELLS, np.dtypes.StringDType(na_object=None)),
    **{
        f"pandas {dtype}": pd.Series(CELLS, dtype=dtype)
        for dtype in ("object", "str", "string[python]", "string[pyarrow]", "category")
    },
    "polars": pl.Series(CELLS),
    "polars pieces": pl.concat([pl.Series(CELLS[:9]), pl.Series(CELLS[9:])], rechunk=False),
    "polars categorical": pl.Series(["unused", *CELLS], dtype=pl.Categorical)[1:],
    "polars enum": pl.Series(CELLS, dtype=pl.Enum(["NA", "a", "b", "unused", "é"])),
    "arrow": pa.chunked_array([CELLS[:2], [], CELLS[2:]], pa.string()),
    "arrow slice": pa.array(["unused", *CELLS], pa.large_string())[1:],
    "arrow views": pa.array(CELLS, pa.string_view()),
    "arrow dictionary": pa.Array.from_pandas(pd.Categorical(CELLS)),
}


@pytest.mark.parametrize("kind", TEXT)
def test_text_of_any_kind_is_the_same_factor(kind):
    fit = ok.ols("y ~ g", {"y": Y, "g": TEXT[kind]})
    assert fit.names == ["Intercept", "g[T.a]", "g[T.b]", "g[T.é]"]
    dummies = LEVELS[:, None] == np.array(["a", "b", "é"], object)
    assert_fits(fit, np.delete(dummies, GAP, 0), np.delete(Y, GAP))


def test_declared_levels_keep_their_order():
    column = pd.Categorical(LEVELS, ["unused", "é", "b", "a", "NA"])
    assert ok.ols("y ~ g", {"y": Y, "g": column}).names[1:] == ["g[T.b]", "g[T.a]", "g[T.NA]"]


IDS = [2**60 + at % 6 for at in range(N)]


@pytest.mark.parametrize(
    "ids",
    [
        with_gap(IDS),
        with_gap([Decimal(at) for at in IDS]),
        with_gap([at + 2**70 for at in IDS]),
        pd.array(with_gap(IDS), "Int64"),
        pl.Series(with_gap(IDS)),
        pa.array(with_gap(IDS)),
    ],
)
def test_long_ids_beside_a_gap_are_not_rounded_together(ids):
    fit = ok.ols("y ~ x | id", {"y": Y, "x": X[:, 0], "id": ids})
    assert len(fit.fixed_effects()["id"]) == 6


DAYS = [datetime.date(2020, 1, 1) + datetime.timedelta(days) for days in WHOLE]


@pytest.mark.parametrize(
    "days",
    [
        DAYS,
        np.array(DAYS, "datetime64[D]"),
        pd.Series(DAYS),
        pd.to_datetime(DAYS, utc=True).tz_convert("Asia/Tokyo"),
        list(pd.to_datetime(DAYS, utc=True).tz_convert("Asia/Tokyo")),
        pl.Series(DAYS),
        pa.array(DAYS),
    ],
)
def test_dates_of_any_kind_are_days_since_1970(days):
    assert_fits(ok.ols("y ~ day", {"y": Y, "day": days}), 18262 + X[:, :1], Y)


FRAME = pd.DataFrame({"y": Y, "a": X[:, 0], "b": X[:, 1], "z": X[:, 1] + W, "g": LEVELS, "w": W})
FRAME.index = RNG.permutation(N) + 100


@pytest.mark.parametrize("role", ["weights", "freq", "cluster"])
def test_a_series_is_aligned_by_its_labels(role):
    aligned = ok.ols("y ~ a", FRAME, **{role: FRAME.w.sort_index()})
    assert aligned.se.to_dict() == ok.ols("y ~ a", FRAME, **{role: "w"}).se.to_dict()
    with pytest.raises(ok.OlskitError, match=rf"index of `{role}`.*to_numpy"):
        ok.ols("y ~ a", FRAME, **{role: pd.Series(W)})


def test_a_response_is_aligned_by_its_labels():
    assert_fits(ok.ols(FRAME[["a", "b"]], FRAME.y.sort_index()), X[:, :2], Y)
    assert_fits(ok.ols("y ~ a", {"a": FRAME.a, "y": FRAME.y.sort_index()}), X[:, :1], Y)


def test_tables_are_pandas_only_for_pandas():
    assert isinstance(ok.ols("y ~ a", FRAME).tidy(), pd.DataFrame)
    assert isinstance(ok.ols("y ~ a", pa.table(FRAME)).tidy(), pl.DataFrame)


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: ok.ols("y ~ center(a) + scale(b) + g + offset(z)", data, weights="w"),
        lambda data: ok.ols("y ~ lag(a)", data, lags=2, time="t", solver="qr"),
        lambda data: ok.ols("y ~ a | g + k", data, freq="w"),
        lambda data: ok.iv("y ~ a | b ~ z", data, cluster="k"),
        lambda data: ok.gls("y ~ a", data, ar=1, time="t"),
        lambda data: ok.gls("y ~ a", data, variance="b", weights="w"),
        lambda data: ok.gls("y ~ a", data, sigma=data["sigma"]),
        lambda data: ok.ridge("y ~ a + b", data, weights="w"),
        lambda data: ok.lasso("y ~ a + b", data, weights="w", folds="k"),
    ],
)
def test_no_estimator_writes_to_the_callers_arrays(fit):
    columns = {name: FRAME[name].to_numpy() for name in FRAME} | {"k": np.arange(N) % 5}
    columns |= {"t": np.arange(N)[::-1], "sigma": np.asfortranarray(np.eye(N) + 0.1)}
    data = {name: column.copy(order="K") for name, column in columns.items()}
    fitted = fit(data)
    for result in (fitted.fitted, fitted.residuals, fitted.predict(data)):
        result[:] = 0
    np.testing.assert_equal(data, columns)


def changed(name, value):
    return FRAME.assign(**{name: with_gap(FRAME[name], value)})


BAD = {
    "misspelt": (lambda: ok.ols("y ~ prize", FRAME.assign(price=W)), "`prize`.*mean `price`"),
    "syntax": (lambda: ok.ols("y ~ a + * b", FRAME), r"y ~ a \+ \* b\n\s+\^"),
    "infinity": (lambda: ok.ols("y ~ a", changed("a", np.inf)), "`a` is inf in row 6.*drop"),
    "infinity in X": (lambda: ok.ols(changed("b", np.inf).values[:, 1:3], Y), "`x2`.*row 6"),
    "infinity in y": (lambda: ok.ols(X, with_gap(Y, -np.inf)), "`y` is -inf in row 6"),
    "log of zero": (lambda: ok.ols("y ~ log(w)", changed("w", 0)), r"log\(w\).*row 6.*log1p"),
    "negative weight": (
        lambda: ok.ols("y ~ a", changed("w", -1), weights="w"),
        "negative.*`w`.*row 6.*use 0",
    ),
    "no rows left": (lambda: ok.ols("y ~ a", FRAME.assign(a=np.nan)), "48 for missing a.*Fill"),
    "no rows": (lambda: ok.ols("y ~ a + g", FRAME[:0]), "no rows"),
    "unequal lengths": (lambda: ok.ols(X, Y[1:]), "(47.*48|48.*47).*same length"),
    "short weights": (lambda: ok.ols("y ~ a", FRAME, weights=W[1:]), "`weights` has 47 rows"),
    "wide": (lambda: ok.ols(X[:3], Y[:3]), r"4 coefficients.*3 rows.*ridge\(\)"),
    "ID column": (
        lambda: ok.ols("y ~ .", FRAME.assign(id=[f"u{at}" for at in range(N)])),
        "`id`.*ID column.*`- id`",
    ),
    "stray text": (lambda: ok.ols("y ~ a", changed("a", "?")), r"`a`.*'\?' in row 6.*C\(a\)"),
    "complex": (lambda: ok.ols("y ~ a", FRAME.assign(a=1j * W)), "`a`.*complex.*Convert"),
    "nested": (lambda: ok.ols("y ~ a", FRAME.assign(a=X.tolist())), "`a`.*lists.*Convert"),
    "twin columns": (
        lambda: ok.ols("y ~ a", FRAME.rename(columns={"b": "a"})),
        "2 columns are named `a`.*Rename",
    ),
    "not a table": (lambda: ok.ols("y ~ a", 3), "type int.*Pass a"),
}


@pytest.mark.parametrize("fault", BAD)
def test_bad_input_is_refused_with_its_cause_and_mend(fault):
    call, message = BAD[fault]
    with pytest.raises(ok.OlskitError, match=message):
        call()


def test_angle_brackets_in_names_are_kept():
    data = {"<5 years": [1, 2, 4, 3, None], "x": [1, 2, 3, 4, 5], "g>": [1, 1, 2, 2, 2]}
    fit = ok.ols("`<5 years` ~ x", data, cluster="g>")
    assert fit.dropped == {"missing <5 years": 1}
    assert "clustered by g>" in str(fit)
    assert "<5 years" in str(ok.compare(fit))


@pytest.mark.parametrize("estimator", [ok.ols, partial(ok.ridge, alpha=50)])
def test_constant_column_is_the_intercept_though_the_first_rows_are_dropped(estimator):
    rng = np.random.default_rng(0)
    x, y = np.c_[rng.normal(size=(300, 2)), np.ones(300)], 3 + rng.normal(size=300)
    y[:70] = np.nan
    found, expected = estimator(x, y), estimator(x[70:, :2], y[70:])
    assert found.names == ["x1", "x2", "x3"]
    np.testing.assert_allclose(found.coef, np.roll(expected.coef, -1), rtol=1e-10)


@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
def test_constant_column_of_a_sparse_matrix_is_not_penalised(estimator):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 60)) * (rng.random((900, 60)) < 0.01)
    x[:, 0], y = 1, 3 + x.sum(axis=1) + rng.normal(size=900)
    found, expected = estimator(csr_array(x), y, alpha=0.05), estimator(x[:, 1:], y, alpha=0.05)
    np.testing.assert_allclose(found.coef, expected.coef, rtol=1e-9)


@pytest.mark.parametrize("estimator", [ok.ridge, ok.lasso])
def test_penalty_on_a_sparse_matrix_ignores_a_columns_offset(estimator):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 60)) * (rng.random((900, 60)) < 0.01)
    x[:, 0] = rng.integers(-5, 5, 900)
    y, moved = x.sum(axis=1) + rng.normal(size=900), x + 1e9 * (np.arange(60) == 0)
    found, expected = estimator(csr_array(moved), y, alpha=0.05), estimator(x, y, alpha=0.05)
    np.testing.assert_allclose(found.coef[1:], expected.coef[1:], rtol=1e-9)
