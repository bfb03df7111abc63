"""An audit's remedies as command lines, in place of their Python."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from olskit.api.audit import Audit, Remedy
from olskit.audit.remedies.change import Change
from olskit.cli.fitting import flags_of
from olskit.cli.options import ModelFlags, ScanFlags
from olskit.errors import printable
from olskit.models.catalogue import MODELS
from olskit.results.refitting import changed_spec
from olskit.results.roles import ROW_ORDER


def with_commands(audit: Audit, data: str, model: ModelFlags, reading: ScanFlags) -> str:
    """The audit's text, in which each remedy's code has a line to itself."""
    commands = {
        printable(remedy.code): printable(_command(remedy, data, model, reading))
        for finding in audit.findings
        for remedy in finding.remedies
    }
    lines = ((line, line.strip()) for line in str(audit).split("\n"))
    return "\n".join(line.replace(code, commands.get(code, code)) for line, code in lines)


def report_with_commands(
    audit: Audit, path: str, data: str, model: ModelFlags, reading: ScanFlags
) -> None:
    from olskit.report.page import write_report

    def command(change: Change) -> str:
        return _command(Remedy(audit.fit, change), data, model, reading)

    write_report(audit._verdicts, audit.fit.summary(), audit._mend, path, command=command)


def _command(remedy: Remedy, data: str, model: ModelFlags, reading: ScanFlags) -> str:
    change = remedy._change
    estimator = MODELS.get(change.estimator or "")
    spec = changed_spec(remedy.fit._result, change.formula, estimator, change.options)
    given, values = spec.given(), asdict(reading) | {"na_values": None}
    for key, (name, flag) in flags_of(spec.model.name).items():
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
    yield "--" + name.replace("_", "-")
    if isinstance(value, list | tuple | np.ndarray) or name == "cluster":
        each = [value] if isinstance(value, str) else map(str, value)
        yield ",".join(f"`{item}`" if "," in item else item for item in each)
    elif value is not True:
        yield str(value)
