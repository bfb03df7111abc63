"""The condition of `where=`, in the language of `I()`."""

from functools import lru_cache
from typing import Any

from olskit.errors import OlskitError
from olskit.formula.arguments import references
from olskit.formula.functions import FUNCTIONS, column_name
from olskit.formula.syntax import Node, parse_expression
from olskit.formula.terms import with_constants


def condition_names(text: Any) -> tuple[str, ...]:
    """The names that a condition spells out, and none if there is no condition."""
    if text is None:
        return ()
    if not isinstance(text, str):
        raise OlskitError(
            'where= takes a condition as text, such as "age >= 25". To choose rows by a vector, '
            "make it a column and name it, or pass drop_rows=."
        )
    return tuple(filter(None, map(column_name, parse_expression(text).walk())))


@lru_cache(maxsize=256)
def parse_condition(text: str, constants: tuple[str, ...] = ()) -> Node:
    condition = parse_expression(text)
    condition = with_constants(condition, constants, inside=condition.kind != "name")
    references(condition)
    for node in condition.walk():
        if node.is_call(*FUNCTIONS) and FUNCTIONS[node.value].learns:
            raise OlskitError(
                f"where= chooses the rows before anything is learned from them, so it cannot use "
                f"`{node.text}`. Compare the column with a number."
            )
    return condition
