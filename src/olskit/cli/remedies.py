"""An audit's remedies as command lines, in place of their Python."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from olskit import api
from olskit.api.audit import Audit, Remedy
from olskit.cli.options import Model, ScanFlags
from olskit.errors import printable
from olskit.results.refitting import changed_call
from olskit.results.roles import ROW_ORDER


def with_commands(audit: Audit, data: str, model: Model, reading: ScanFlags) -> str:
    """The audit's text, in which each remedy's code has a line to itself."""
    commands = {
        printable(remedy.code): printable(_command(remedy, data, model, reading))
        for finding in audit.findings
        for remedy in finding.remedies
    }
    lines = ((line, line.strip()) for line in str(audit).split("\n"))
    return "\n".join(line.replace(code, commands.get(code, code)) for line, code in lines)


def _command(remedy: Remedy, data: str, model: Model, reading: ScanFlags) -> str:
    estimator, formula, options = _call(remedy)
    if estimator in (api.ridge, api.lasso):
        options[estimator.__name__] = options.pop(
            "alpha", "loo" if estimator is api.ridge else "cv"
        )
    if options.get("time") is ROW_ORDER:
        options |= {"time": None, "row_order": True}
    options |= {
        "no_standardize": not options.pop("standardize", True),
        "sigma": None if options.get("sigma") is None else model.sigma,
        "na_values": None,
    }
    words = [word for item in (asdict(reading) | options).items() for word in _flag(*item)]
    words += [word for cells in reading.na_values or () for word in _flag("na_values", cells)]
    return shlex.join(["olskit", "fit", data, formula, *words])


def _call(remedy: Remedy) -> tuple[Any, str, dict[str, Any]]:
    """The call that the remedy comes to."""
    fit, change = remedy.fit, remedy._change
    estimator = change.estimator and getattr(api, change.estimator)
    call = changed_call(fit._estimate, fit._linked(), change.formula, estimator, change.options)
    return call.estimator, call.first, dict(call.options)


def _flag(name: str, value: Any) -> Iterator[str]:
    if value is None or value is False:
        return
    yield "--" + name.replace("_", "-")
    if isinstance(value, list | tuple) or name == "cluster":
        each = [value] if isinstance(value, str) else map(str, value)
        yield ",".join(f"`{item}`" if "," in item else item for item in each)
    elif value is not True:
        yield str(value)
