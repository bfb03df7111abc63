"""Changes to the parts of a formula that R's has not. The rest is in tests/oracles."""

import pytest

from olskit.errors import OlskitError
from olskit.formula.amending import amend
from olskit.formula.terms import parse


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ x + offset(z) | firm", ". ~ . * g", "y ~ x + g + x:g + offset(z) | firm"),
        ("y ~ x | firm", ". ~ . | . + t", "y ~ x | firm + t"),
        ("y ~ x | firm", "I(. / 1.5) ~ . | 0", "I(y / 1.5) ~ x"),
        ("y ~ 1 | firm | e ~ z", ". ~ . + x", "y ~ x | firm | e ~ z"),
        ("y ~ x | e ~ z", ". ~ . | . ~ . + z2", "y ~ x | e ~ z + z2"),
        ("y ~ impute(x) * g", ". ~ . - impute(x):g", "y ~ impute(x) + g"),
        ("y ~ lag(x, 0:2) + i(t, d)", ". ~ . - lag(x, 1)", "y ~ x + lag(x, 2) + i(t, d)"),
        ("y ~ x", "y ~ . - z", "y ~ . - z"),
    ],
)
def test_what_a_change_does_not_mention_is_kept(old, change, new):
    assert amend(parse(old), change) == new


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (". ~ . + 1/z", "not arithmetic"),
        (". ~ log(.)", "stands for terms"),
        (". ~ . | .", "absorbs nothing"),
        (". ~ . | . ~ z", "no instruments"),
    ],
)
def test_a_change_that_cannot_be_meant_is_refused(change, message):
    with pytest.raises(OlskitError, match=message):
        amend(parse("y ~ x"), change)
