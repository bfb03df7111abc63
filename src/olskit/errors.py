"""The one error and the one warning that olskit raises, and the wording that they share."""

import contextlib
import difflib
import importlib
import inspect
import os
import warnings
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

from olskit.habits import advice

#: The names that a table gives to what was passed beside it, or in its place.
VECTOR_NAMES = frozenset(
    f"<{role}>"
    for role in [
        "X",
        "y",
        "trials",
        "weights",
        "sampling_weights",
        "freq",
        "cluster",
        "cluster 2",
        "time",
        "row order",
        "unit",
        "folds",
    ]
)
# Kinds of name among which a near one is another method.
_METHODS = ("formula function", "vcov", "family", "link")


class OlskitError(ValueError):
    """Bad input. The message names the cause and the mend."""


class UnknownKey(OlskitError, KeyError):
    """A look-up by name that fails. Its message is shown without `KeyError`'s quotes."""

    def __str__(self) -> str:
        return str(self.args[0])


class OlskitWarning(UserWarning):
    """A fit has an aliased column or an undefined standard error."""


def warn(message: str) -> None:
    """Warn, pointing at the caller's line rather than at ours."""
    # A context manager that decorates a method puts contextlib's frame before the caller's.
    ours, level = (os.path.dirname(__file__) + os.sep, contextlib.__file__), 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), OlskitWarning, stacklevel=level)


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot drive a terminal."""
    return "".join(
        c if c.isprintable() or c in "\xa0\u200c\u200d\u3000" else ascii(c)[1:-1] for c in text
    )


def public_name(name: str) -> str:
    """A column's name in a message. A vector that was passed as `weights=` is called weights."""
    return name[1:-1] if name in VECTOR_NAMES else name


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def counted(count: float, noun: str) -> str:
    """'1 row', '2 rows'."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def unknown_name(kind: str, name: str, known: Iterable[str], place: str = "") -> OlskitError:
    """The error for a name that does not exist, with the nearest that does.

    A habit from elsewhere gets olskit's spelling. `place` is its key, if that is not `kind`.
    """
    names = list(known)
    typed = str(name)[:200]
    folded = {n.casefold(): n for n in names if _may_be_meant(kind, typed.casefold(), n.casefold())}
    if habit := advice(place or kind, typed, names):
        hint = f" {habit}"
    elif near := difflib.get_close_matches(typed.casefold(), folded, n=1):
        hint = f" Did you mean `{folded[near[0]]}`?"
    else:
        most = len(names) if kind.endswith(_METHODS) else 12
        hint = f" Choose from {listing((f'`{n}`' for n in names), most)}." if names else ""
    return OlskitError(f"There is no {kind} `{name}`.{hint}")


def _may_be_meant(kind: str, typed: str, name: str) -> bool:
    """Whether it may be a slip of the fingers, and not a wish for something else."""
    if kind.endswith(_METHODS):  # `sinh` is not `sin`, nor `HC4` `HC3`
        return sorted(typed) == sorted(name)
    if kind != "column":
        return True
    if name in typed:  # `log_wage` and `wage_sq` are not `wage`
        return typed.strip() in (name, f"{name}s", name + name[-1:])
    # Nor is `x2` `x1`.
    return [c for c in typed if c.isdigit()] in ([], [c for c in name if c.isdigit()])


def check_choice(option: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise unknown_name(option, str(value), choices)


def check_whole(option: str, value: Any, least: int, most: int) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise OlskitError(
            f"{option} must be a whole number from {least} to {most:,}, not {value!r}."
        )


def check_level(level: Any) -> None:
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        raise OlskitError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise OlskitError(
            f'{purpose} needs {module}. In olskit\'s source folder, run: pip install ".[{extra}]"'
        ) from error
