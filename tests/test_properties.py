"""Answers do not depend on what the theory says they must not."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import olskit as ok
from olskit.data.opening import Streamed

ORDER = {"time": "t", "unit": "unit"}
UNITS, PERIODS = 6, 10
SLOPES = ["a", "b"]


@dataclass(frozen=True)
class Model:
    estimator: object
    formula: str = "y ~ a + b + g"
    options: dict = field(default_factory=dict)
    tolerance: float = 1e-9

    def __call__(self, data, **options):
        return self.estimator(self.formula, data, **{"weights": "w"} | self.options | options)


# Where a likelihood is maximised or a descent is stopped, the answer has fewer digits to keep.
SEARCHED = 1e-6
MODELS = {
    **{
        vcov: Model(ok.ols, options={"vcov": vcov})
        for vcov in ("classical", "HC0", "HC1", "HC2", "HC3")
    },
    **{v: Model(ok.ols, options={"vcov": v, "cluster": "unit"}) for v in ("CR1", "CR2", "CR3")},
    "two_way": Model(ok.ols, options={"cluster": ["unit", "t"]}),
    "HAC": Model(ok.ols, options={"vcov": "HAC", "lags": 3, **ORDER}),
    "DK": Model(ok.ols, options={"vcov": "DK", "lags": 2, **ORDER}),
    "qr": Model(ok.ols, options={"solver": "qr"}),
    "svd": Model(ok.ols, options={"solver": "svd"}),
    "freq": Model(ok.ols, options={"freq": "count"}),
    "lags": Model(ok.ols, "y ~ a + b + lag(a) + diff(b, 2)", ORDER),
    "one_effect": Model(ok.ols, "y ~ a + b | unit", {"vcov": "HC3"}),
    "two_effects": Model(ok.ols, "y ~ a + b | unit + t"),
    "iv": Model(ok.iv, "y ~ a + g | b ~ z"),
    "absorbed_iv": Model(ok.iv, "y ~ a | unit | b ~ z"),
    "feasible_wls": Model(ok.gls, options={"variance": "a"}),
    "ar": Model(ok.gls, options={"ar": 1, **ORDER}, tolerance=SEARCHED),
    "reml": Model(ok.gls, options={"ar": 2, "method": "reml", **ORDER}, tolerance=SEARCHED),
    "prais": Model(ok.gls, options={"ar": 1, "method": "prais", **ORDER}, tolerance=SEARCHED),
    "ridge": Model(ok.ridge, tolerance=SEARCHED),
    "lasso": Model(ok.lasso, options={"folds": "unit"}, tolerance=SEARCHED),
}

pytestmark = [
    pytest.mark.filterwarnings("ignore::olskit.OlskitWarning"),
    pytest.mark.parametrize("model", MODELS.values(), ids=MODELS),
]
quick = settings(max_examples=3, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**32)
scales = st.floats(-12, 12).map(lambda power: 10**power) | st.just(-3.0)
# Of either sign, and never 1, which is where hypothesis would begin.
units = st.builds(
    lambda digits, power: digits * 10.0**power,
    st.sampled_from([2.54, -0.3048, 7.0, -1.609]),
    st.integers(-30, 30),
)
offsets = st.integers(-(2**40), 2**40) | st.just(2**40)


def panel(seed):
    """Values are multiples of 2⁻¹⁰, so that an offset of 2⁴⁰ can be added without rounding."""
    rng, n = np.random.default_rng(seed), UNITS * PERIODS
    a, z, u, e = rng.normal(size=(4, n))
    b = z + a / 2 + u / 2
    columns = {"y": 1 + 2 * a - b + (u + e) * np.exp(a / 3), "a": a, "b": b, "z": z}
    columns["a"] = np.where(np.arange(n) == rng.integers(n), np.nan, a)
    return pl.DataFrame(
        {name: np.round(values * 1024) / 1024 for name, values in columns.items()}
        | {
            "g": rng.permutation(np.repeat(["p", "q", "r"], n // 3)),
            "w": rng.uniform(0.5, 2, n),
            "count": rng.integers(1, 4, n),
            "unit": np.arange(n) // PERIODS,
            "t": np.arange(n) % PERIODS,
        }
    )


def assert_same(model, found, expected, names=None, factors=1.0):
    """`factors` turn the coefficients found into the units of those expected."""
    names = names or expected.names
    for part, by in (("coef", factors), ("se", np.abs(factors))):
        mine, theirs = ([getattr(fit, part)[name] for name in names] for fit in (found, expected))
        floor = model.tolerance * 1e-2  # for a coefficient that happens to be near zero
        if part == "se" and model.estimator is ok.lasso:  # it has none
            continue
        mine, theirs = np.multiply(mine, by), np.array(theirs)
        if part == "se" and isinstance(model.options.get("cluster"), list):
            # A negative two-way variance has no root, and the fit must say that it met one.
            negative = np.isnan(theirs)
            assert (np.isnan(mine) == negative).all()
            assert not negative.any() or "negative" in " ".join(expected.notes)
            mine, theirs = mine[~negative], theirs[~negative]
        np.testing.assert_allclose(mine, theirs, model.tolerance, floor, equal_nan=False)
    assert found.nobs == expected.nobs
    np.testing.assert_allclose(found.r2, expected.r2, model.tolerance, equal_nan=False)


@settings(quick, max_examples=12)
@given(seed=seeds, a=units, b=units, y=units, z=units)
@example(seed=1, a=1e-30, b=1e30, y=1e-30, z=-1e30)
@example(seed=2, a=-1e30, b=1e-30, y=1e30, z=1e-30)
def test_units_do_not_matter(model, seed, a, b, y, z):
    data = panel(seed)
    scaled = data.with_columns(data["a"] * a, data["b"] * b, data["y"] * y, data["z"] * z)
    assert_same(model, model(scaled), model(data), SLOPES, np.array([a, b]) / y)


@quick
@given(seed=seeds, shifts=st.fixed_dictionaries(dict.fromkeys("abyzt", offsets)))
def test_offsets_do_not_matter(model, seed, shifts):
    data = panel(seed)
    moved = data.with_columns(data[name] + shift for name, shift in shifts.items())
    assert_same(model, model(moved), model(data), SLOPES)


@quick
@given(seed=seeds)
def test_the_order_of_the_rows_does_not_matter(model, seed):
    data = panel(seed)
    assert_same(model, model(data[np.random.default_rng(seed).permutation(len(data))]), model(data))


@quick
@given(seed=seeds, scale=scales.map(abs))
def test_the_scale_of_the_weights_does_not_matter(model, seed, scale):
    data = panel(seed)
    assert_same(model, model(data.with_columns(data["w"] * scale)), model(data))


@quick
@given(seed=seeds, rows=st.integers(5, UNITS * PERIODS))
def test_chunks_do_not_matter(model, seed, rows):
    data = panel(seed)
    assert_same(model, model(Streamed(data.lazy(), rows)), model(data))


KINDS = [
    pl.DataFrame.to_pandas,
    pl.DataFrame.to_arrow,
    lambda data: data.to_dict(as_series=False),
    lambda data: {column.name: column.to_numpy() for column in data},
    lambda data: data.to_pandas().convert_dtypes().astype({"g": "category", "unit": "category"}),
]


@settings(quick, max_examples=2)
@given(seed=seeds)
def test_the_kind_of_input_does_not_matter(model, seed):
    data = panel(seed)
    expected = model(data)
    for kind in KINDS:
        assert_same(model, model(kind(data)), expected)


@quick
@given(seed=seeds)
def test_a_row_of_zero_weight_is_a_row_left_out(model, seed):
    data, last = panel(seed), UNITS * PERIODS - 1  # the last, since a lag may read any other
    wild = data.with_columns(
        data["w"].clone().scatter(last, 0), data["y"].clone().scatter(last, 1e9)
    )
    assert_same(model, model(wild), model(data[:last]))
