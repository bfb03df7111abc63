"""Text to a syntax tree. One grammar serves terms, arithmetic and hypotheses."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, Literal

from olskit import limits
from olskit.errors import OlskitError, printable
from olskit.habits import advice

_LETTER = r"[^\x00-\x40\x5b-\x5e\x60\x7b-\x9f\s]"  # A to Z, the underscore, and all beyond ASCII
_GRAMMAR = rf"""
formula: sum "~" sum ("|" part)* [instruments]
?part: sum | sum "[" sum "]" ["+" part] -> trend
instruments: "~" sum
expression: either
equations: equation (("," | ";") equation)*
equation: sum (("=" | "==") sum)*

!?either: both ("|" both)*
!?both: comparison ("&" comparison)*
!?comparison: sum (("==" | "!=" | "<=" | ">=" | "<" | ">") sum)?
!?sum: product (("+" | "-") product)*
!?product: interaction (("*" | "/") interaction)*
!?interaction: signed (":" signed)*
!?signed: ("+" | "-") signed | power
!?power: atom (("^" | "**") signed)?
?atom: NAME -> name | QUOTED -> quoted | NUMBER -> number | STRING -> text | "." -> dot
     | NAME "(" [arguments] ")" -> call | "(" either ")" -> group | "[" arguments "]" -> list
arguments: argument ("," argument)*
?argument: either | NAME "=" either -> keyword

NAME: /\.?{_LETTER}({_LETTER}|[0-9.])*/
QUOTED: /`[^`]*`/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
STRING: /"[^"]*"|'[^']*'/
%ignore /\s+/
"""
_SPELLINGS = {"factor": "C", "as.factor": "C", "absolute": "abs", "standardize": "scale"}
_SPELLINGS |= {"arcsinh": "asinh"}
_TRUTH = {"True": 1.0, "TRUE": 1.0, "False": 0.0, "FALSE": 0.0}

NodeKind = Literal["name", "number", "text", "dot", "call", "list", "chain", "negative", "trend"]


@dataclass(frozen=True)
class Node:
    """One expression. Two nodes are equal when they mean the same, however they were spaced."""

    kind: NodeKind
    value: Any = None  # a name, number or string; a call's function; a chain's operators
    args: tuple["Node", ...] = ()
    keywords: tuple[tuple[str, "Node"], ...] = ()
    text: str = field(default="", compare=False)  # as typed

    @property
    def label(self) -> str:
        """What coefficients call it."""
        return str(self.value) if self.kind == "name" else self.text

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.args:
            yield from child.walk()


def column(name: str) -> Node:
    return Node("name", name, text=quote(name))


def call(function: str, *args: Node) -> Node:
    return Node("call", function, args, text=f"{function}({', '.join(a.text for a in args)})")


def substitute(node: Node, texts: Mapping[Node, str]) -> str:
    """A node as it was typed, but for some of its parts."""
    if node in texts:
        return texts[node]
    done = node.text.index("(") + 1 if node.kind == "call" else 0
    result = node.text[:done]
    for child in node.args:
        at = node.text.index(child.text, done)
        result += node.text[done:at] + substitute(child, texts)
        done = at + len(child.text)
    return result + node.text[done:]


def quote(name: str) -> str:
    """A column's name as a formula must spell it."""
    if name.replace(".", "_").isidentifier() and name[0] != "." and name not in _TRUTH:
        return name
    return f'Q("{name}")' if "`" in name else f"`{name}`"


@cache
def _parser(start: str) -> Any:
    """One for each start, since most runs need only one, and the tables take time to build."""
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", start=start, propagate_positions=True)


@lru_cache(maxsize=256)
def parse_formula(text: str) -> tuple[tuple[Node, ...], Node | None]:
    """The response and each part between bars, and the instruments if there are any."""
    *parts, instruments = _parse(text, "formula", "formula").children
    nodes = tuple(_node(part, text) for part in parts)
    return nodes, None if instruments is None else _node(instruments.children[0], text)


def parse_equations(text: str) -> list[list[Node]]:
    """The sides of each equation in a list of them."""
    tree = _parse(text, "equations", "hypothesis")
    return [[_node(side, text) for side in equation.children] for equation in tree.children]


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Node:
    """What may stand inside `I()`."""
    return _node(_parse(text, "expression", "condition").children[0], text)


def _parse(text: str, start: str, what: str) -> Any:
    from lark import UnexpectedInput

    if len(text) > limits.FORMULA_LENGTH:
        raise OlskitError(f"The {what} is longer than {limits.FORMULA_LENGTH:,} characters.")
    try:
        return _parser(start).parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        at = len(text.rstrip()) if ended else error.pos_in_stream or 0
        if what == "formula" and "~" not in text:
            mend = "Write it as `response ~ terms`."
        elif what == "formula" and (habit := advice("syntax", re.sub("`[^`]*`", " ", text))):
            mend = f"{habit} A column's name with symbols goes in `backticks`."
        elif ended:
            mend = "It ends too soon: a term or a closing bracket is missing."
        elif what == "condition":
            mend = (
                "Compare with ==, !=, <, <=, > or >=, join with & and |, and put names with "
                "spaces or symbols in `backticks`."
            )
        else:
            mend = "Check the operators, and put names with spaces or symbols in `backticks`."
        before, after = printable(text[max(0, at - 50) : at]), printable(text[at : at + 30])
        raise OlskitError(
            f"The {what} has a syntax error at character {at + 1}:\n"
            f"    {before}{after}\n    {' ' * len(before)}^\n{mend}"
        ) from None


def _node(tree: Any, source: str, depth: int = 0) -> Node:
    if depth > limits.FORMULA_NESTING:
        raise OlskitError(f"The formula is nested more than {limits.FORMULA_NESTING} deep.")
    text, children = source[tree.meta.start_pos : tree.meta.end_pos], tree.children

    def below(child: Any) -> Node:
        return _node(child, source, depth + 1)

    match tree.data:
        case "name" if text in _TRUTH:
            return Node("number", _TRUTH[text], text=text)
        case "name":
            return Node("name", text, text=text)
        case "quoted":
            return Node("name", text[1:-1], text=text)
        case "number":
            return Node("number", float(text), text=text)
        case "text":
            return Node("text", text[1:-1], text=text)
        case "dot":
            return Node("dot", text=text)
        case "group":
            return below(children[0])
        case "trend":  # the sum whose last factor has the trend, the time, and any more factors
            return Node(
                "trend", None, tuple(below(c) for c in children if c is not None), text=text
            )
        case "signed":
            operand = below(children[1])
            return operand if children[0] == "+" else Node("negative", None, (operand,), text=text)
        case "call" | "list":
            given = [] if children[-1] is None else children[-1].children
            args = tuple(below(a) for a in given if a.data != "keyword")
            named = [a.children for a in given if a.data == "keyword"]
            keywords = tuple((str(key), below(value)) for key, value in named)
            function = str(children[0]) if tree.data == "call" else "c"
            function = function.removeprefix("np.").removeprefix("numpy.")
            if function == "c" and not keywords:
                return Node("list", None, args, text=text)
            return Node("call", _SPELLINGS.get(function, function), args, keywords, text)
    operators = tuple("^" if token == "**" else str(token) for token in children[1::2])
    return Node("chain", operators, tuple(map(below, children[::2])), text=text)
