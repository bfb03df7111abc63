"""What the command prints, and the status that it ends with."""

import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import click

from olskit.cli.options import ModelFlags, ScanFlags, flag_for
from olskit.errors import OlskitError, listing, printable

FINDING, BAD_INPUT, OWN_FAULT = 1, 2, 3
INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports a program ended by SIGINT or SIGPIPE

_FLAGS = {
    **{
        f"{name}=": flag_for(name)
        for name in (*ModelFlags.__annotations__, *ScanFlags.__annotations__, "unseen", "focus")
    },
    "ok.ROW_ORDER": "--row-order",
    "ridge()": "--ridge",
    "lasso()": "--lasso",
}


def styled(text: str, stream: TextIO, **style: Any) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not stream.isatty()
    return text if plain else click.style(text, **style)


def show(text: str) -> None:
    """Print a report, whose first line is its title."""
    title, newline, rest = text.partition("\n")
    print(styled(title, sys.stdout, bold=True) + newline + rest)


def show_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def complain(kind: str, message: str) -> None:
    label = styled(f"{kind}:", sys.stderr, bold=True, fg="red" if kind == "error" else "yellow")
    print(label, "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


@contextmanager
def reported() -> Iterator[list[Any]]:
    """Turn warnings and failures into lines on standard error, and an exit status.

    It gives the list of warnings, for a command to clear if its own output holds them.
    """
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield caught
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            complain("warning", message)
        sys.stdout.flush()
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
    except SystemExit:
        raise
    except BaseException as error:  # a panic in polars is not an Exception
        if os.environ.get("OLSKIT_TRACEBACK"):
            raise
        raise SystemExit(_explain(error)) from None


def _explain(error: BaseException) -> int:
    if isinstance(error, BrokenPipeError) or isinstance(error.__cause__, BrokenPipeError):
        _abandon_output()
        return BROKEN_PIPE
    if isinstance(error, OlskitError):
        complain("error", f"{error}{_as_flags(str(error))}")
    elif isinstance(error, MemoryError):
        complain("error", "There is not enough memory. Use fewer columns or levels.")
    elif isinstance(error, OSError):
        _abandon_output()
        complain("error", f"{error.filename or 'Cannot write'}: {error.strerror or error}.")
    else:
        complain(
            "error",
            f"olskit itself failed ({type(error).__name__}: {error}). For a bug report, run "
            "again with OLSKIT_TRACEBACK=1.",
        )
        return OWN_FAULT
    return BAD_INPUT


def _abandon_output() -> None:
    """Or Python would try again to flush it on the way out, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _as_flags(message: str) -> str:
    """The library's messages speak of keywords, so say which flags those are."""
    pairs = [
        f"{keyword} is {flag}"
        for keyword, flag in _FLAGS.items()
        if re.search(rf"(?<![\w-]){re.escape(keyword)}", message) and flag not in message
    ]
    return f" (On the command line, {listing(pairs)}.)" if pairs else ""
