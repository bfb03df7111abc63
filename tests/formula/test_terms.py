import pytest

from olskit import OlskitError
from olskit.formula.terms import parse, term_label


@pytest.mark.parametrize(
    ("right", "terms", "intercept"),
    [
        ("a*b", "a b a:b", True),
        ("a:b + c + b:a", "c a:b", True),
        ("a/b/c", "a a:b a:b:c", True),
        ("(a + b)/c", "a b a:b:c", True),
        ("(a + b + c)^2 - a:b", "a b c a:c b:c", True),
        ("(a + b):(c + d)", "a:c a:d b:c b:d", True),
        ("a + a:a", "a", True),
        ("0 + a", "a", False),
        ("-1 + a", "a", False),
        ("a - 1 + 1", "a", True),
        ("a + (b - 1)", "a b", False),
        (". - b", "a c", True),
        (".^2", "a b c a:b a:c b:c", True),
        (". + offset(log(c))", "a b", True),
        ("1", "", True),
        ("größe + Sepal.Length", "größe Sepal.Length", True),
    ],
)
def test_terms_expand_by_rs_algebra(right, terms, intercept):
    formula = parse(f"y ~ {right}", ["a", "y", "b", "c"])
    assert [term_label(term) for term in formula.terms] == terms.split()
    assert formula.intercept == intercept


def test_bars_separate_effects_and_instruments():
    formula = parse("y ~ x | firm^year + worker | e ~ i + j")
    assert formula.absorbed == (("firm", "year"), ("worker",))
    assert [term_label(term) for term in formula.endogenous + formula.instruments] == [*"eij"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ x +", "ends too soon"),
        ("y ~ x $ z", "character 7"),
        ("y x", "response ~ terms"),
        ("y ~ x^2", "I(x^2)"),
        ("y ~ x**2", "I(x^2)"),
        ("y ~ 2*x", "inside I()"),
        ("y ~ lgo(x)", "`log`"),
        ("y ~ print(x)", "no formula function"),
        ("y ~ poly(x, 1.5)", "whole number"),
        ("y ~ poly(x, degre=2)", "`degree`"),
        ("y ~ lag(x, -1)", "whole number"),
        ("y ~ log(poly(x, 2))", "inside another function"),
        ("y ~ y", "both sides"),
        ("a + b ~ x", "one numeric column"),
        ("y ~ x | log(firm)", "cannot be absorbed"),
        ("y ~ x | x ~ z", "listed twice"),
        ("y ~ " + "(" * 60 + "x" + ")" * 60, "nested"),
    ],
)
def test_bad_formula_names_its_fault(text, words):
    with pytest.raises(OlskitError) as caught:
        parse(text)
    assert words in str(caught.value)
