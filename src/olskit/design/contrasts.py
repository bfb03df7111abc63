"""Which factors of a term lose their reference level, so that no column is structurally redundant.

A factor with all its levels spans the constant and its treatment contrasts, so a term spans one
*cell* for each subset of its factors. Each term codes only the cells that earlier terms have left.
"""

from itertools import product

from olskit.errors import OlskitError
from olskit.formula.syntax import Node
from olskit.formula.terms import Term, term_label

MOST_FACTORS = 10  # in one term: the cells double with each

#: A term's numeric variables, and those of its factors that vary.
Cell = tuple[frozenset[Node], frozenset[Node]]
#: For each factor in a run of columns, whether it drops its reference level.
Coding = dict[Node, bool]


def code_term(term: Term, factors: list[Node], spanned: set[Cell]) -> list[Coding]:
    """The runs of columns that `term` adds. Its cells join `spanned`."""
    if len(factors) > MOST_FACTORS:
        raise OlskitError(f"`{term_label(term)}` crosses more than {MOST_FACTORS} factors.")
    numeric = frozenset(term).difference(factors)
    subsets = [
        [factor for factor, inside in zip(factors, choice, strict=True) if inside]
        for choice in product((True, False), repeat=len(factors))
    ]
    codings: list[Coding] = []
    for subset in sorted(subsets, key=len):
        if (numeric, frozenset(subset)) not in spanned:
            spanned.add((numeric, frozenset(subset)))
            codings = _join([*codings, dict.fromkeys(subset, True)])
    return codings


def _join(codings: list[Coding]) -> list[Coding]:
    """A run, and the same run times a factor's contrasts, become that run times all its levels."""
    joined: list[Coding] = []
    for coding in sorted(codings, key=len):
        for earlier in joined:
            extra = [factor for factor in coding if factor not in earlier]
            if len(extra) == 1 and coding == earlier | {extra[0]: True}:
                joined.remove(earlier)
                joined = _join([*joined, coding | {extra[0]: False}])
                break
        else:
            joined.append(coding)
    return joined
