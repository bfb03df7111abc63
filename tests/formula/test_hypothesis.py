import numpy as np
import pytest

from olskit import OlskitError
from olskit.formula.hypothesis import parse_hypothesis

NAMES = ["x", "g[T.b]", "x:g[T.b]", "poly(z, 2)[1]", "net sales"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("x", [[1, 0, 0, 0, 0, 0]]),
        ("x + x:g[T.b] = 1", [[1, 0, 1, 0, 0, 1]]),
        ("2*(x - 1) = g[T.b]/4", [[2, -0.25, 0, 0, 0, 2]]),
        ("poly(z, 2)[1] = 0, `net sales` = -1e-2", [[0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 1, -0.01]]),
        ("x = net sales = 3", [[1, 0, 0, 0, 0, 3], [0, 0, 0, 0, 1, 3]]),
    ],
)
def test_text_becomes_constraints(text, rows):
    assert np.column_stack(parse_hypothesis(text, NAMES)).tolist() == rows


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x * g[T.b] = 0", "not linear"),
        ("x = x", "must involve a coefficient"),
        ("x / 0 = 1", "not finite"),
        ("1e308*x = 0", "Rescale"),
        ("1e-320*x = 1", "Rescale"),
        ("xx = 0", "Did you mean `x`"),
        ("g[T.c] = 0", r"Did you mean `g\[T.b\]`"),
        ("g[T.b]:x = 0", "no coefficient"),
        ("x > 0", "syntax error"),
    ],
)
def test_bad_hypothesis_names_its_fault(text, words):
    with pytest.raises(OlskitError, match=words):
        parse_hypothesis(text, NAMES)
