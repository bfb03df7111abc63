"""A function's annotated parameters as a click command, with its flags under headings."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import partial
from inspect import Parameter, signature
from typing import Any, Literal, get_args, get_origin

import click

from olskit.options import Flag

_PATHS = ("DATA", "FILE", "MODEL", "MODEL...")
#: A flag with one of these values may be repeated, or hold a list.
LISTS = ("COLUMNS", "POSITIONS")
#: So may one with these, but it is handed on as one text, with commas.
_JOINED = ("Q", "ALPHA")


def _parameter(flag: Flag, declared: Parameter) -> click.Parameter:
    hint = get_args(declared.annotation)[0]
    kinds = (hint, *get_args(hint))
    names = [word for word in flag.words if word.startswith("-")]
    settings: dict[str, Any] = {"metavar": flag.words[-1], "type": _as_utf8}
    if get_origin(hint) is Literal:
        settings["type"] = click.Choice([choice for choice in get_args(hint) if choice])
    elif flag.words[-1] in _PATHS:
        settings["type"] = click.Path(readable=False)
    elif int in kinds or float in kinds:
        settings["type"] = int if int in kinds else float
    if flag.suggestions:
        settings["shell_complete"] = partial(_complete, flag.suggestions)
    several = list[str] in kinds or flag.words[-1] in LISTS
    if not names:
        return click.Argument([declared.name], True, nargs=-1 if several else 1, **settings)
    if hint is bool:
        return click.Option([*names, declared.name], is_flag=True)
    if not several:
        settings["callback"] = partial(_one_value, flag, declared.default)
    return click.Option([*names, declared.name], multiple=True, **settings)


def _one_value(flag: Flag, default: Any, context: Any, option: Any, given: tuple[Any, ...]) -> Any:
    """Left to itself, click keeps the last of a repeated flag and drops the others in silence."""
    values = list(dict.fromkeys(given))
    if len(values) < 2:
        return values[0] if values else default
    if flag.words[-1] in _JOINED:
        return ",".join(values)
    mend = "Join the conditions with &." if flag.words[-1] == "CONDITION" else "Give it once."
    raise click.UsageError(f"{option.opts[-1]} takes one value, but has {len(values)}. {mend}")


def _complete(suggestions: tuple[str, ...], context: Any, parameter: Any, begun: str) -> list[str]:
    return [word for word in suggestions if word.startswith(begun)]


class _Command(click.Command):
    flags: list[Flag]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading in dict.fromkeys(flag.heading for flag in self.flags):
            with formatter.section(heading):
                mine = (flag for flag in self.flags if flag.heading == heading)
                formatter.write_dl(
                    [
                        (" ".join(flag.words).replace(" --", ", --").ljust(22), flag.text)
                        for flag in mine
                    ]
                )


def examples(*lines: str) -> str:
    """A leading backspace keeps the lines from being filled as a paragraph."""
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def command(group: click.Group, *lines: str) -> Callable[[Callable[..., None]], click.Command]:
    """Add a function to the group. A dataclass among its parameters gives a flag for each field."""

    def add(function: Callable[..., None]) -> click.Command:
        own = signature(function).parameters
        records: dict[str, Any] = {
            name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
        }
        flat = [
            field
            for name, p in own.items()
            for field in (signature(records[name]).parameters.values() if name in records else [p])
        ]

        def run(**given: Any) -> None:
            given = {k: list(v) if isinstance(v, tuple) else v for k, v in given.items()}
            for name, record in records.items():
                given[name] = record(**{key: given.pop(key) for key in record.__annotations__})
            function(**given)

        made = _Command(
            function.__name__, callback=run, help=function.__doc__, epilog=examples(*lines)
        )
        made.flags = [get_args(field.annotation)[1] for field in flat]
        made.params = list(map(_parameter, made.flags, flat))
        group.add_command(made)
        return made

    return add


def _as_utf8(text: str) -> str:
    """Under an ASCII locale, Python leaves the other bytes of a column's name undecoded."""
    return text.encode(errors="surrogateescape").decode(errors="surrogateescape")
