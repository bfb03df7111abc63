"""The audit as one HTML page that needs no script and no network."""

import base64
import io
import math
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.axes import Axes

from olskit.audit.auditing import Verdicts
from olskit.audit.findings import Verdict
from olskit.data.output.suffixes import check_suffix
from olskit.data.output.writing import atomic_write
from olskit.errors import OlskitError, listing, printable
from olskit.models.estimate import Estimate
from olskit.report.comparison import Comparison
from olskit.report.findings import TITLES, message
from olskit.report.findings.remedies import code, description
from olskit.report.notes import alarms, remarks
from olskit.report.numbers import number, p_value
from olskit.report.plots.findings import BADGES, checked_input, gravest_first, panels_of
from olskit.report.plots.panels import prepare
from olskit.report.plots.style import PANEL, new_figure
from olskit.report.summary import Summary
from olskit.report.views.input import PlotInput
from olskit.report.wording import short_formula

COLUMNS = ("“Before”", "“After”")
MOST_COMPARED = 12  # coefficients in a before-and-after table
MOST_ADDED = 5  # more than this are the columns of a basis, which mean little one by one
MOST_LISTED = 200  # in the model's own table, or among a finding's measures
# An estimate, and a standard error, is marked if it moves by this many standard errors.
MARKED = (0.5, 0.1)
# Text is left as text, for the browser to set in any script. The salt makes the file repeatable.
SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "olskit", "svg.image_inline": True}


@dataclass(frozen=True)
class Mended:
    """The fit after a finding's first remedy."""

    estimate: Estimate
    comparison: Comparison  # with the fit before
    status: str | None  # of the same finding


#: Applies the first remedy of the finding with this key.
Mend = Callable[[str], Mended]


@dataclass(frozen=True)
class Image:
    source: str
    description: str


@dataclass(frozen=True)
class Compared:
    """One coefficient, before and after a mend."""

    name: str
    before: list[str]  # the estimate and its standard error
    after: list[str]
    moved: list[bool]


@dataclass(frozen=True)
class Outcome:
    """What the first remedy does."""

    changes: list[Compared]
    unlisted: int
    statistics: list[list[str]]
    notes: list[str]
    status: str | None  # of the same finding, in the mended fit


@dataclass(frozen=True)
class Section:
    finding: Verdict
    pictures: list[Image]
    outcome: Outcome | None
    refusal: str | None  # why the first remedy could not be tried


def write_report(
    audit: Verdicts, summary: Summary, mend: Mend, path: str | os.PathLike[str]
) -> Path:
    check_suffix(path, "HTML")
    page = render(audit, summary, mend).encode()
    with atomic_write(path) as file:
        file.write(page)
    return Path(path)


def render(audit: Verdicts, summary: Summary, mend: Mend) -> str:
    plotted, findings = checked_input(audit), gravest_first(audit)
    sections = [
        Section(finding, pictures, *_tried(audit, finding, mend))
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
    environment.filters |= {"message": message, "description": description, "code": code}
    return environment.get_template("report.html").render(
        audit=audit,
        titles=TITLES,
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
    drawings = iter(prepare(plotted, [panel for own in panels for panel in own]))
    return [[_picture(next(drawings)) for _ in own] for own in panels]


def _picture(draw: Callable[[Axes], None]) -> Image:
    figure, image = new_figure(*PANEL), io.BytesIO()
    draw(ax := figure.add_subplot())
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context(SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(image, format="svg", dpi=170, facecolor="white", metadata=unsigned)
    source = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
    across, up = ax.get_xlabel(), ax.get_ylabel() or "Each term"
    return Image(source, f"{ax.get_title('left')}. {up} against {across}.")


def _tried(audit: Verdicts, finding: Verdict, mend: Mend) -> tuple[Outcome | None, str | None]:
    try:
        return _outcome(audit, finding, mend(finding.key)) if finding.remedies else None, None
    except OlskitError as error:
        return None, str(error)


def _outcome(audit: Verdicts, finding: Verdict, mended: Mended) -> Outcome:
    fit, both = audit.result.estimate, mended.comparison
    alike = fit.design.response_name == mended.estimate.design.response_name
    old, new = _estimates(fit), _estimates(mended.estimate)
    changes: list[Compared] = []
    for name, before, after in both.coefficients:
        if not name:  # standard errors, under their estimates
            changes[-1].before[1], changes[-1].after[1] = before.strip("()"), after.strip("()")
            continue
        moved = _moved(old.get(name), new.get(name)) if alike else [False, False]
        changes.append(Compared(name, [before, ""], [after, ""], moved))
    first = {*audit.focus, finding.subject}
    kept = [change for change in changes if change.name in old]
    kept.sort(key=lambda change: (change.name not in first, not any(change.moved)))
    added = new.keys() - old.keys()
    shown = {c.name for c in kept[:MOST_COMPARED]} | (added if len(added) <= MOST_ADDED else set())
    statistics = [["Response", *both.head[1][1:]], *both.statistics]
    notes = both.notes[any(each.covariance for each in (fit, mended.estimate)) :]
    known, said = (alarms(each) + remarks(each) for each in (fit, mended.estimate))
    return Outcome(
        [change for change in changes if change.name in shown],
        len(changes) - len(shown),
        [row for row in statistics if row[1] != row[2] and row[0] not in ("Adjusted R²", "BIC")],
        notes + [note for note in said if note not in known],
        mended.status,
    )


def _estimates(fit: Estimate) -> dict[str, tuple[float, float]]:
    return dict(zip(fit.solution.names, zip(fit.coef, fit.se, strict=True), strict=True))


def _moved(before: tuple[float, float] | None, after: tuple[float, float] | None) -> list[bool]:
    if before is None or after is None:
        return [after is not None] * 2
    return [abs(after[at] - before[at]) > least * before[1] for at, least in enumerate(MARKED)]
