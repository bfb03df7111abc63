"""A fit's answer and its audit, as one HTML page that needs no script or network."""

import base64
import io
import math
import os
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.axes import Axes

from olskit.audit.auditing import Verdicts
from olskit.audit.findings import Verdict
from olskit.audit.remedies.change import Change
from olskit.data.files.scan import Scan
from olskit.data.output.suffixes import check_suffix
from olskit.data.output.writing import atomic_write
from olskit.errors import OlskitError, OlskitWarning, listing, printable
from olskit.report.before_after import BeforeAfter, before_after
from olskit.report.findings import TITLES, message
from olskit.report.findings.remedies import code, description, withheld
from olskit.report.numbers import number, p_value
from olskit.report.plots import effects
from olskit.report.plots.findings import BADGES, checked_input, panels_of
from olskit.report.plots.panels import drawings_of
from olskit.report.plots.style import PANEL, new_figure
from olskit.report.sentences import caveats, sentences
from olskit.report.summary import Summary
from olskit.report.views.answer import Answer, VariableEffect, answer
from olskit.report.views.events import studies_by_name
from olskit.report.views.input import PlotInput
from olskit.report.views.outcomes import predicted
from olskit.report.wording import short_formula
from olskit.results.result import Result

FEW_LEVELS, LOW_PANEL = 4, 2.1  # so few levels need a picture only this many inches high
MOST_LISTED = 200  # in the model's own table, or among a finding's measures
# Text is left as text, for the browser to set in any script. The salt makes the file repeatable.
SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "olskit", "svg.image_inline": True}


@dataclass(frozen=True)
class Mended:
    """The fit after a finding's first remedy."""

    result: Result
    status: str | None  # of the same finding


#: Applies the first remedy of the finding with this key.
Mend = Callable[[str], Mended]


@dataclass(frozen=True)
class Image:
    source: str
    description: str


@dataclass(frozen=True)
class Statement:
    """One variable's part of the answer."""

    sentences: list[str]
    picture: Image | None


@dataclass(frozen=True)
class Section:
    finding: Verdict
    pictures: list[Image]
    outcome: BeforeAfter | None = None  # of the first remedy
    status: str | None = None  # of the same finding, in the mended fit
    refusal: str | None = None  # why the first remedy could not be tried


def write_report(
    audit: Verdicts,
    summary: Summary,
    mend: Mend,
    path: str | os.PathLike[str],
    data_name: str | None = None,
    command: Callable[[Change], str] | None = None,
) -> Path:
    """With `command`, remedies are given as it spells them, and not as Python."""
    check_suffix(path, "HTML")
    page = render(audit, summary, mend, data_name, command).encode()
    with atomic_write(path) as file:
        file.write(page)
    return Path(path)


def render(
    audit: Verdicts,
    summary: Summary,
    mend: Mend,
    data_name: str | None,
    command: Callable[[Change], str] | None,
) -> str:
    plotted, findings = checked_input(audit), audit.ranked
    found = answer(plotted, _variables_of(plotted, audit.focus))
    sections = [
        _section(audit, found, finding, pictures, mend)
        for finding, pictures in zip(findings, _pictures(plotted, findings), strict=True)
    ]
    environment = Environment(
        loader=PackageLoader("olskit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"number": _number, "p_value": p_value, "prose": _prose}
    environment.filters |= {"message": message, "description": description, "withheld": withheld}
    environment.filters["code"] = command or code
    return environment.get_template("report.html").render(
        audit=audit,
        titles=TITLES,
        data=data_name or _data_name(plotted),
        outcome=predicted(plotted.estimate, found.scale),
        told=[_statement(plotted, found, effect) for effect in found.effects],
        caveats=caveats(found),
        references=[f"{name} = {level}" for name, level in found.references.items()],
        commands=command is not None,
        formula=short_formula(audit.result.estimate),
        focus=listing(audit.focus),
        summary=summary,
        sections=sections,
        grave=[finding for finding in findings if finding.status == "matters"],
        badges=BADGES,
        most=MOST_LISTED,
    )


def _number(value: float) -> str:
    whole = math.isfinite(value) and value == int(value) and abs(value) < 1e15
    return f"{int(value):,}" if whole else number(value)


def _prose(text: str) -> Markup:
    """A message, with its `names` set as code."""
    parts = printable(text).split("`")
    if len(parts) % 2 == 0:
        return escape(printable(text))
    name = Markup("<code>{}</code>")
    return Markup().join(name.format(part) if at % 2 else part for at, part in enumerate(parts))


def _pictures(plotted: PlotInput, findings: list[Verdict]) -> list[list[Image]]:
    panels = [panels_of(plotted, finding) for finding in findings]
    drawings = iter(drawings_of(plotted, [panel for own in panels for panel in own]))
    return [[_picture(next(drawings)) for _ in own] for own in panels]


def _picture(draw: Callable[[Axes], None], height: float = PANEL[1]) -> Image:
    figure, image = new_figure(PANEL[0], height), io.BytesIO()
    draw(ax := figure.add_subplot())
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context(SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(image, format="svg", dpi=170, facecolor="white", metadata=unsigned)
    source = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
    across, up = ax.get_xlabel(), ax.get_ylabel() or "Each name"
    return Image(source, f"{ax.get_title('left')}. {up} against {across}.")


def _statement(plotted: PlotInput, found: Answer, effect: VariableEffect) -> Statement:
    picture = None
    # The answer's own notes say why a number or an interval is lacking.
    with suppress(OlskitError), warnings.catch_warnings(action="ignore", category=OlskitWarning):
        if effect.study:
            studies = studies_by_name(plotted.estimate)[effect.study]
            panel = effects.event(plotted, studies, found.level)
        else:
            variable = plotted.by_variable.named(effect.name)
            panel = effects.effect(plotted, variable, found.scale, found.level)
        few = not effect.study and 0 < len(effect.levels) <= FEW_LEVELS
        picture = _picture(drawings_of(plotted, [panel])[0], LOW_PANEL if few else PANEL[1])
    return Statement(sentences(effect, found.level), picture)


def _variables_of(plotted: PlotInput, coefficients: Collection[str]) -> list[str]:
    model, names = plotted.by_variable, plotted.estimate.design.layout.names
    return [
        variable.name
        for variable in (model.variables if coefficients else ())
        if any(names[at] in coefficients for run in model.runs_of(variable) for at in run.columns)
    ]


def _data_name(plotted: PlotInput) -> str | None:
    """Files by their names alone, since the page may be shared. A table in memory has none."""
    data = plotted.link.spec.data
    paths = data.paths if isinstance(data, Scan) else data
    paths = paths if isinstance(paths, list | tuple) else [paths]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return None
    # What follows a question mark in an address may be a key to it.
    names = (urlsplit(str(path)).path if "://" in str(path) else path for path in paths)
    return listing((Path(name).name for name in names), 3)


def _section(
    audit: Verdicts, found: Answer, finding: Verdict, pictures: list[Image], mend: Mend
) -> Section:
    if not finding.remedies:
        return Section(finding, pictures)
    try:
        mended = mend(finding.key)
        outcome = before_after(audit.result.estimate, found, mended.result)
    except OlskitError as error:
        return Section(finding, pictures, refusal=str(error))
    return Section(finding, pictures, outcome, mended.status)
