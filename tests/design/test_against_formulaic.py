import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import olskit as ok

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")

RNG, ROWS = np.random.default_rng(0), 400
DATA = pd.DataFrame(
    {
        "y": RNG.normal(size=ROWS),
        "x": RNG.normal(size=ROWS),
        "z": RNG.uniform(1, 3, ROWS),
        "net sales": RNG.normal(size=ROWS),
        "k": RNG.choice([2, 10, 33], ROWS),
        "g": RNG.choice(["b", "a", "C"], ROWS),
        "h": pd.Categorical(RNG.choice(["lo", "hi"], ROWS), ["lo", "hi"]),
        "m": RNG.choice(list("pqrstuvw"), ROWS),
    }
)
VARIABLES = st.sampled_from(
    [
        *("x", "z", "g", "h", "m", "C(k)", "`net sales`", "np.log(z)", "I(x ** 2)", "center(z)"),
        *("scale(x)", "poly(x, 2)", "poly(z, 2, raw=True)", "C(g, Treatment('b'))"),
    ]
)
TERMS = st.recursive(
    VARIABLES,
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("++**::/-"), inner),
    max_leaves=4,
)


def assert_same_design(right, data):
    expected = formulaic.model_matrix(right, data, context={"np": np})
    if not 0 < expected.shape[1] < ROWS:
        return
    fit = ok.ols(f"y ~ {right}", data, vcov="classical")
    assert fit.names == list(expected.columns)
    np.testing.assert_allclose(fit.design_matrix(), expected, rtol=1e-10, atol=1e-12)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["", "0 + "]), st.lists(TERMS, min_size=1, max_size=2))
@example("", ["x * g"])
@example("", ["(x + g + h)**2"])
@example("0 + ", ["g:h", "x:m"])
def test_generated_formulas_give_formulaics_columns_and_names(start, terms):
    try:
        assert_same_design(start + " + ".join(terms), DATA)
    except ok.OlskitError as error:  # formulaic lets `x * x` and `x - z` pass as `x`
        assume("is not arithmetic" not in str(error) and "is not there" not in str(error))
        raise


@pytest.mark.parametrize("right", ["x * m", "m:g", "0 + m * h", "poly(x, 2):m:h", "m / (x + g)"])
def test_factors_kept_as_codes_give_the_same_columns(right):
    assert_same_design(right, pd.concat([DATA] * 6, ignore_index=True))
