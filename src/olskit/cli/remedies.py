"""An audit's remedies as command lines, in place of their Python."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from olskit.api.audit import Audit, Remedy
from olskit.audit.auditing import kept_focus
from olskit.audit.remedies.change import Change, changed_spec_of
from olskit.cli.fitting import flags_of
from olskit.cli.options import ModelFlags, ScanFlags, flag_for
from olskit.errors import printable
from olskit.options import Options
from olskit.results.roles import ROW_ORDER

_KEYWORDS = {field.name for field in fields(Options)} | {"focus", "trials", "na_values"}
_SPELLINGS = {
    "time=ok.ROW_ORDER": "--row-order",
    "ok.iv()": "a formula such as 'y ~ w | x ~ z'",
    "score()": "olskit compare --test",
}
_PYTHON = re.compile(
    "|".join(
        ["`[^`]*`", *map(re.escape, _SPELLINGS), r"\b(?P<keyword>\w+)=(?=(?P<value>[\w\"'])?)"]
    )
)


def with_commands(audit: Audit, data: str, model: ModelFlags, reading: ScanFlags) -> str:
    """The audit's text, in which each remedy's code has a line to itself."""
    commands = {
        printable(remedy.code): printable(_command(remedy, data, model, reading))
        for finding in audit.findings
        for remedy in finding.remedies
    }
    lines = ((line, line.strip()) for line in str(audit).split("\n"))
    return "\n".join(
        line.replace(code, commands[code]) if code in commands else with_flags(line)
        for line, code in lines
    )


def with_flags(text: str) -> str:
    """Advice that names the command's flags for Python's keywords. Names in backticks are data."""
    return _PYTHON.sub(_as_flag, text)


def _as_flag(found: re.Match[str]) -> str:
    keyword = found["keyword"]
    if keyword in _KEYWORDS:
        return flag_for(keyword) + " " * bool(found["value"])
    return _SPELLINGS.get(found[0], found[0])


def mended_audit(
    audit: Audit, data: str, model: ModelFlags, reading: ScanFlags
) -> tuple[Audit, list[str]]:
    """The audit of the mended fit, and the paragraphs that go before it."""
    fit = audit.mend()
    command = printable(_command(Remedy(fit, Change("same")), data, model, reading))
    again = fit.audit(kept_focus(audit.focus, fit._result))
    return again, [with_flags(str(fit.summary())), f"To fit it again:\n    {command}"]


def report_with_commands(
    audit: Audit, path: str, data: str, model: ModelFlags, reading: ScanFlags
) -> None:
    from olskit.report.page import write_report

    def command(change: Change) -> str:
        return _command(Remedy(audit.fit, change), data, model, reading)

    write_report(audit._verdicts, audit.fit.summary(), audit._mend, path, command=command)


def _command(remedy: Remedy, data: str, model: ModelFlags, reading: ScanFlags) -> str:
    spec = changed_spec_of(remedy.fit._result, remedy._change)
    given, values = spec.given(), asdict(reading) | {"na_values": None}
    # The command has no flag for `logit` or `poisson`, which are families of `glm`.
    chosen = "glm" if hasattr(spec.model, "family") else spec.model.name
    for key, (name, flag) in flags_of(chosen).items():
        value = getattr(spec.model, name) if flag.chooses else given.get(name)
        if value is ROW_ORDER:
            values["row_order"] = True
        elif value is not None and flag.words[-1] == "FILE":
            values[key] = getattr(model, key)
        elif value is not None:
            values[key] = not value if key.startswith("no_") else value
    words = [word for item in values.items() for word in _flag(*item)]
    words += [word for cells in reading.na_values or () for word in _flag("na_values", cells)]
    return shlex.join(["olskit", "fit", data, str(spec.formula), *words])


def _flag(name: str, value: Any) -> Iterator[str]:
    if value is None or value is False:
        return
    yield flag_for(name)
    if isinstance(value, list | tuple | np.ndarray) or name == "cluster":
        each = [value] if isinstance(value, str) else map(str, value)
        yield ",".join(f"`{item}`" if "," in item else item for item in each)
    elif value is not True:
        yield str(value)
