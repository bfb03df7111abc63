"""A formula's parts: its response, terms, offsets, absorbed factors and instruments."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from olskit.errors import OlskitError
from olskit.formula.algebra import INTERCEPT, Terms, add_terms, check_count, habit_of
from olskit.formula.algebra import Term as Term
from olskit.formula.arguments import references
from olskit.formula.functions import CONSTANTS, CYCLES, OUTERMOST, column_name
from olskit.formula.shorthand import implied, marking_terms
from olskit.formula.syntax import Node, parse_formula, quote

#: The name of `y` in the formula that an `(X, y)` call becomes.
RESPONSE = "<y>"


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula with its algebra carried out."""

    text: str
    response: Node
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    absorbed: tuple[tuple[str, ...], ...] = ()  # each factor's columns: several if interacted
    endogenous: tuple[Term, ...] = ()
    instruments: tuple[Term, ...] = ()
    dot: tuple[str, ...] = ()  # what `.` stood for
    idle_removals: tuple[Term, ...] = ()  # terms after a `-` that were not there to remove
    labelled_response: bool = False  # whether a response of text is read as 0, 1, … by its levels
    constants: tuple[str, ...] = ()  # names, such as `pi`, that stand for numbers and not columns
    markers: frozenset[Term] = frozenset()  # the terms that `impute()` added
    #: The time, for each absorbed factor that has a slope on it for each level.
    trends: Mapping[tuple[str, ...], str] = field(default_factory=dict)

    @property
    def from_arrays(self) -> bool:
        return bool(self.response.value == RESPONSE)

    @property
    def times(self) -> tuple[str, ...]:
        """The columns that absorbed trends run over."""
        return tuple(self.trends[names] for names in self.absorbed if names in self.trends)

    @property
    def absorbed_text(self) -> str:
        """What follows the bar."""
        return " + ".join(
            ":".join(map(quote, names))
            + (f"[{quote(self.trends[names])}]" if names in self.trends else "")
            for names in self.absorbed
        )

    @property
    def absorbed_set(self) -> set[tuple[frozenset[str], str | None]]:
        """The same, however it is written."""
        return {(frozenset(names), self.trends.get(names)) for names in self.absorbed}

    @cached_property
    def variables(self) -> tuple[Node, ...]:
        """The distinct variables of all terms."""
        terms = self.terms + self.endogenous + self.instruments
        return tuple(dict.fromkeys(variable for term in terms for variable in term))


def written(term: Term) -> Term:
    """Its variables, but for the `treated` that `i(period, treated)` spells already."""
    if len(term) == 1:
        return term
    spelt = implied(term)
    return tuple(variable for variable in term if variable not in spelt)


def term_label(term: Term) -> str:
    return ":".join(variable.label for variable in written(term))


def term_text(term: Term) -> str:
    """A term as a formula must spell it."""
    return ":".join(variable.text for variable in written(term))


@lru_cache(maxsize=256)
def _names(text: str) -> tuple[tuple[str, ...], bool]:
    """The names that a formula spells out, and whether it has a `.`."""
    parts, instruments = parse_formula(text)
    nodes = [n for part in (*parts, instruments) if part is not None for n in part.walk()]
    names = dict.fromkeys(name for name in map(column_name, nodes) if name is not None)
    return tuple(names), any(node.kind == "dot" for node in nodes)


def mentioned(text: str) -> tuple[str, ...]:
    """The names that a formula spells out."""
    return _names(text)[0]


def term_syntax(text: str) -> list[Node]:
    """The trees of the parts that hold terms: the regressors, and both sides of any instruments."""
    (_, main, *rest), instruments = parse_formula(text)
    return [main] if instruments is None else [main, rest[-1], instruments]


def parse(text: str, columns: Iterable[str] = (), constants: Iterable[str] = ()) -> Formula:
    """`columns` are those that `.` may stand for, and `constants` come from `constants_in`."""
    return _expand(text, tuple(columns) if _names(text)[1] else (), tuple(constants))


def constants_in(names: Iterable[str], has_column: Callable[[str], bool]) -> tuple[str, ...]:
    """Those of some names that stand for numbers. A column of the same name wins."""
    return tuple(sorted({name for name in names if name in CONSTANTS and not has_column(name)}))


def with_constants(node: Node, constants: tuple[str, ...], inside: bool = False) -> Node:
    """The tree with those names as numbers, where they are `inside` a function and unquoted."""
    if not constants:
        return node
    if node.kind == "name" and inside and node.text in constants:
        return Node("number", CONSTANTS[node.text], text=node.text)
    inside = inside or node.kind == "call"
    return replace(node, args=tuple(with_constants(a, constants, inside) for a in node.args))


@lru_cache(maxsize=256)
def _expand(text: str, columns: tuple[str, ...], constants: tuple[str, ...]) -> Formula:
    parts, instruments = parse_formula(text)
    response, main, *rest = (with_constants(part, constants) for part in parts)
    instruments = instruments and with_constants(instruments, constants)
    _check_response(response)
    endogenous = rest.pop() if instruments is not None and rest else None
    if len(rest) > 1 or (instruments is not None and endogenous is None):
        raise OlskitError(
            "A formula is `y ~ terms`, then optionally `| fixed effects`, then optionally "
            "`| endogenous ~ instruments`."
        )
    others = [n for n in (response, *rest, endogenous, instruments) if n is not None]
    taken = {column_name(node) for part in others for node in part.walk()}
    taken |= {column_name(n) for o in main.walk() if o.is_call("offset") for n in o.walk()}
    dot = tuple(name for name in columns if name not in taken)
    idle: list[Term] = []
    markers: set[Term] = set()
    terms = _marked(add_terms(main, dot, idle, {INTERCEPT: ()}), {}, markers)
    excluded = (
        {} if instruments is None else _marked(add_terms(instruments, (), idle, {}), terms, markers)
    )
    offsets = [term[0] for term in terms.values() if len(term) == 1 and term[0].is_call("offset")]
    for offset in offsets:
        references(offset)
        del terms[frozenset([offset])]
    absorbed = _absorbed(rest[0]) if rest else {}
    formula = Formula(
        text,
        response,
        _by_degree(terms),
        INTERCEPT in terms,
        tuple(offsets),
        tuple(absorbed),
        () if endogenous is None else _by_degree(add_terms(endogenous, (), idle, {})),
        _by_degree(excluded),
        dot,
        tuple(idle),
        constants=constants,
        markers=frozenset(markers),
        trends={names: time for names, time in absorbed.items() if time is not None},
    )
    _check_sides(formula)
    return formula


def _marked(terms: Terms, elsewhere: Terms, markers: set[Term]) -> Terms:
    """The terms, each followed by those that mark what it imputes. These join `markers`."""
    result: Terms = {}
    for key, term in terms.items():
        result[key] = term
        for count, marker in enumerate(marking_terms(term)):
            if not any(frozenset(marker) in part for part in (terms, elsewhere, result)):
                result[frozenset(marker)] = marker
                markers.add(marker)
            check_count(max(count, len(result)))
    return result


def _check_response(response: Node) -> None:
    if response.kind == "text":
        raise OlskitError(f"The response must be a column. {habit_of(response) or ''}".rstrip())
    if response.kind not in ("name", "call") or response.is_call(*OUTERMOST, *CYCLES):
        raise OlskitError(
            f"The response must be one numeric column or a function of columns, not "
            f"`{response.text}`. For arithmetic, write I({response.text})."
        )
    references(response)


def _check_sides(formula: Formula) -> None:
    for variable in (formula.response, *(v for term in formula.endogenous for v in term)):
        if any(node.is_call("impute") for node in variable.walk()):
            raise OlskitError(
                f"`{variable.text}` would invent values of what the model explains. impute() is "
                "for exogenous regressors and instruments: leave it out here."
            )
    for variable in formula.variables:
        if variable.is_call("offset"):
            raise OlskitError(f"`{variable.text}` must be a term of its own, before any `|`.")
        if variable == formula.response:
            raise OlskitError(f"`{variable.label}` is on both sides of the formula.")
        references(variable)
    if column_name(formula.response) in formula.times:
        raise OlskitError(f"`{formula.response.label}` is on both sides of the formula.")
    seen: set[frozenset[Node]] = set()
    for term in formula.terms + formula.endogenous + formula.instruments:
        if frozenset(term) in seen:
            raise OlskitError(
                f"`{term_label(term)}` is listed twice. Name each term once: as an exogenous "
                "regressor (these instrument themselves), as endogenous, or as an instrument."
            )
        seen.add(frozenset(term))


def _by_degree(terms: Terms) -> tuple[Term, ...]:
    return tuple(sorted(filter(None, terms.values()), key=len))


def _absorbed(node: Node) -> dict[tuple[str, ...], str | None]:
    """Each factor's columns, and the time of its trend if it has one."""

    def factor(node: Node) -> tuple[str, ...]:
        if node.kind == "chain" and set(node.value) <= {":", "^"}:
            return tuple(dict.fromkeys(name for part in node.args for name in factor(part)))
        name = column_name(node.args[0] if node.is_call("C") and node.args else node)
        if name is None:
            raise OlskitError(
                f"`{node.text}` cannot be absorbed. After `|`, list columns, as in "
                "`firm + year`, or their interactions, as in `firm:year`."
            )
        return (name,)

    def listed(node: Node) -> list[tuple[tuple[str, ...], str | None]]:
        if node.kind == "chain" and set(node.value) == {"+"}:
            return [each for part in node.args for each in listed(part)]
        if node.kind != "trend":
            return [(factor(node), None)]
        (*earlier, (names, _)), time = listed(node.args[0]), column_name(node.args[1])
        if time is None:
            raise OlskitError(
                f"A trend runs over one column, as in `firm[year]`, not `{node.args[1].text}`."
            )
        return [*earlier, (names, time), *(each for n in node.args[2:] for each in listed(n))]

    if node.kind == "number" and node.value == 0:
        return {}
    spelling: dict[frozenset[str], tuple[str, ...]] = {}
    found: dict[tuple[str, ...], str | None] = {}
    for names, time in listed(node):
        names = spelling.setdefault(frozenset(names), names)
        if time is not None and found.get(names) not in (None, time):
            raise OlskitError(
                f"`{':'.join(names)}` can absorb one trend. Write the other before the bar, as "
                f"C({quote(names[0])}):{quote(time)}."
            )
        found[names] = time or found.get(names)
    return found
