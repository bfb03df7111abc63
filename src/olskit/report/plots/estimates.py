"""Panels that show the estimates: intervals, inflation, sensitivity, and a penalty's path."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from olskit.audit.measurements.structural import HIGH_VIF
from olskit.diagnostics.sensitivity import robustness_value, share_left
from olskit.errors import OlskitError, unknown_name
from olskit.linalg.arrays import Vector
from olskit.models.penalised.details import CRITERIA, Penalty
from olskit.report.numbers import number
from olskit.report.plots import style
from olskit.report.plots.panels import Subplot
from olskit.report.plots.style import PANEL, caption, note, short
from olskit.report.views import estimates
from olskit.report.views.input import PlotInput
from olskit.results.coefficients import coefficient_table, t_values

MOST_BARS = 40
# Columns whose standard deviations differ by more than this cannot share an axis as they are.
UNLIKE_UNITS = 3
MOST_INFLATED = 12
MOST_PATHS = 200


def coefficients(
    plotted: PlotInput,
    terms: Sequence[str] | None = None,
    level: float = 0.95,
    standardize: bool | None = None,
) -> list[Subplot]:
    estimate, facts, names = plotted.estimate, plotted.facts, plotted.estimate.solution.names
    for name in terms or ():
        if name not in names:
            raise unknown_name("coefficient", name, names)
    spreads = estimates.column_spreads(plotted)
    if standardize and spreads is None:
        raise OlskitError(
            "This fit has neither its rows nor its columns' standard deviations. Fit it again."
        )
    place = {name: at for at, name in enumerate(names)}
    at = np.array([place[name] for name in terms or estimates.slope_names(estimate)], int)
    if standardize is None and spreads is not None:
        standardize = (
            0 < UNLIKE_UNITS * spreads[at].min(initial=np.inf) < spreads[at].max(initial=0)
        )
    scale = spreads if standardize and spreads is not None else 1.0
    own, table = estimate.coef, coefficient_table(estimate, level)
    coef, lower, upper = own * scale, table["lower"] * scale, table["upper"] * scale
    hint = f"{100 * level:g}% intervals ({facts.vcov})"
    hint = hint if np.isfinite(lower[at]).any() else "This fit has no intervals"
    if len(at) > MOST_BARS and not terms:
        t = np.abs(t_values(estimate))
        size = t if np.isfinite(t[at]).any() else np.abs(own * (1 if spreads is None else spreads))
        hint += f"; the top {MOST_BARS} of {len(at):,}"
        at = np.sort(at[np.argsort(-np.nan_to_num(size[at]), kind="stable")[:MOST_BARS]])

    def draw(ax: Axes, _: None) -> None:
        rows = np.arange(len(at))
        unclear = ((lower[at] <= 0) & (upper[at] >= 0)) | (coef[at] == 0)
        colours = np.where(unclear, style.RULE, style.BLUE).tolist()
        ax.axvline(0, **style.DASHED)
        ax.hlines(rows, lower[at], upper[at], colors=colours, linewidth=2.2, gid="intervals")
        ax.scatter(coef[at], rows, 34, colours, edgecolors="white", zorder=4, gid="coef")
        style.name_bars(ax, [names[j] for j in at])
        if standardize:
            _beside(ax, "per unit", [number(value, 3) for value in own[at]])
        across = "Change for one standard deviation" if standardize else "Estimate"
        caption(ax, "Coefficients", hint, across, "")

    return [Subplot(draw, height=max(PANEL[1], 1.2 + 0.19 * len(at)))]


def _beside(ax: Axes, head: str, cells: Sequence[str]) -> None:
    """A column of text to the right of the rows."""
    look: dict[str, Any] = {"color": style.MUTED, "size": style.SMALL, "va": "center"}
    for row, cell in enumerate(cells):
        ax.text(1.02, row, cell, transform=ax.get_yaxis_transform(), **look, **style.LITERAL)
    ax.text(1.02, -0.8, head, transform=ax.get_yaxis_transform(), style="italic", **look)


def _log_x(ax: Axes) -> None:
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(numticks=7))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def vif(plotted: PlotInput) -> list[Subplot]:
    found = estimates.vifs(plotted)
    if not found:
        raise OlskitError("The model has no terms, so it has no variance inflation to plot.")
    names = sorted(found, key=lambda name: -found[name])[:MOST_INFLATED]
    values = np.array([found[name] for name in names])

    def draw(ax: Axes, _: None) -> None:
        top = max(values[np.isfinite(values)].max(initial=1), HIGH_VIF)
        ends = np.clip(values, 1.02, top * 2)
        colours = np.where(values >= HIGH_VIF, style.ORANGE, style.BLUE).tolist()
        ax.barh(range(len(names)), ends - 1, 0.56, left=1, color=colours, zorder=2)
        ax.axvline(HIGH_VIF, **style.DASHED)
        _log_x(ax)
        ax.set_xlim(1, (top * 2) ** 1.25)
        style.name_bars(ax, names)
        ax.grid(False, axis="y")
        for row, (value, end) in enumerate(zip(values, ends, strict=True)):
            text = number(value, 3) if np.isfinite(value) else "aliased"
            note(ax, text, (end, row), (4, 0), va="center", color=style.INK, bbox=style.CLEARED)
        hint = "An interval is √VIF times as wide"
        hint += f"; top {len(names)} of {len(found):,}" * (len(found) > len(names))
        caption(ax, "Variance inflation", hint, "VIF, generalised for several columns", "")

    return [Subplot(draw)]


def sensitivity(plotted: PlotInput, name: str) -> Subplot:
    f = estimates.cohens_f(plotted, name)

    def draw(ax: Axes, _: None) -> None:
        value, halved = float(robustness_value(f)), float(robustness_value(f / 2))
        reach = min(2.2 * value, 0.9999)
        share = np.linspace(0, reach, 121)
        left = share_left(f, share[None, :], share[:, None])
        ax.contourf(share, share, left, [-1e300, 0], colors=[style.PALE_ORANGE], alpha=0.7)
        ax.contour(share, share, left, [0], colors=[style.ORANGE], linewidths=2)
        ax.contour(share, share, left, [0.5], colors=[style.BLUE], linewidths=1.2)
        for at, text, colour in ((halved, "halved", style.BLUE), (value, "zero", style.ORANGE)):
            ax.plot(at, at, "o", color=colour, ms=7, mec="white", zorder=5, clip_on=False, gid=text)
            side = -1 if at > 0.5 * reach else 1
            place = {"ha": "left" if side > 0 else "right", "va": "bottom" if side > 0 else "top"}
            label = f"{text} at {100 * at:.3g}%"
            note(ax, label, (at, at), (5 * side, 4 * side), color=style.INK, **place)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        across, up = (
            f"Partial R² with {short(n, 20)}" for n in (name, plotted.estimate.design.response_name)
        )
        hint = "How strong it must be to undo the estimate"
        caption(ax, "An omitted confounder", hint, across, up)

    return Subplot(draw)


def has_path(plotted: PlotInput) -> bool:
    penalty = plotted.facts.shrinkage
    return penalty is not None and int(np.count_nonzero(penalty.alphas)) > 1


def _penalty(plotted: PlotInput) -> Penalty:
    penalty = plotted.facts.shrinkage
    if penalty is None:
        raise OlskitError(
            f"This {plotted.facts.name} fit has no penalty to vary. Use ridge() or lasso()."
        )
    if not has_path(plotted):
        raise OlskitError(
            "This fit tried one alpha, so it has no path. Give a list, or leave alpha out."
        )
    return penalty


def _mark_alpha(ax: Axes, penalty: Penalty) -> str:
    _log_x(ax)
    ax.margins(x=0)
    if penalty.alpha > 0:
        ax.axvline(penalty.alpha, color=style.INK, linewidth=1, linestyle=(0, (4, 3)), gid="chosen")
    return f"The fit uses alpha = {number(penalty.alpha, 3)}"


def path(plotted: PlotInput) -> list[Subplot]:
    penalty, solution = _penalty(plotted), plotted.estimate.solution
    if not penalty.path_coef.size:
        raise OlskitError("A design so large keeps no path of coefficients. See `path` for scores.")
    spreads, tried = estimates.column_spreads(plotted), penalty.alphas > 0
    slopes = np.flatnonzero(solution.columns != 0)
    lines = penalty.path_coef[tried][:, penalty.path_coef.shape[1] - len(slopes) :]
    lines = lines if spreads is None else lines * spreads[slopes]
    order = np.argsort(-np.abs(lines).max(axis=0), kind="stable")[:MOST_PATHS]
    named, others = order[: len(style.LINES)], order[len(style.LINES) :]

    def draw(ax: Axes, _: None) -> None:
        alphas = penalty.alphas[tried]
        if len(others):
            ax.plot(alphas, lines[:, others], color=style.RULE, linewidth=0.7, alpha=0.7)
        for j, colour in zip(named, style.LINES, strict=False):
            ax.plot(alphas, lines[:, j], color=colour, linewidth=1.7, gid="path")
        ax.axhline(0, color=style.MUTED, linewidth=0.9, zorder=1)
        hint = _mark_alpha(ax, penalty)
        ax.invert_xaxis()
        heights = _spaced(lines[-1, named], *ax.get_ylim())
        for j, height, colour in zip(named, heights, style.LINES, strict=False):
            name = " " + short(solution.names[slopes[j]], 16)
            place: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center"}
            ax.text(1, height, name, color=colour, size=style.SMALL, **place, **style.LITERAL)
        up = "Coefficient" + " × its column's sd" * (spreads is not None)
        caption(ax, f"{plotted.facts.name} path", hint, "alpha, weakening", up)

    return [Subplot(draw)]


def _spaced(heights: Vector, bottom: float, top: float) -> Vector:
    """Heights for labels, in the same order, that do not overlap."""
    order, gap = np.argsort(heights), 0.06 * (top - bottom)
    steps = gap * np.arange(len(heights))
    wanted = heights[order] - steps
    pooled = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    placed: Vector = np.clip(pooled, bottom, top - steps[-1]) + steps
    return placed[np.argsort(order)]


def validation(plotted: PlotInput) -> list[Subplot]:
    penalty = _penalty(plotted)
    tried = (penalty.alphas > 0) & np.isfinite(penalty.scores)
    if not tried.any():
        raise OlskitError("This fit was given its alpha, so it scored no others. Leave alpha out.")

    def draw(ax: Axes, _: None) -> None:
        alphas, scores = penalty.alphas[tried], penalty.scores[tried]
        if penalty.fold_scores is not None:
            folds = penalty.fold_scores[tried]
            se = folds.std(axis=1, ddof=1) / np.sqrt(folds.shape[1])
            ax.fill_between(alphas, scores - se, scores + se, color=style.PALE_BLUE, linewidth=0)
        ax.plot(alphas, scores, color=style.BLUE, linewidth=2, gid="score")
        hint = _mark_alpha(ax, penalty) + "; the band is ±1 se" * (penalty.fold_scores is not None)
        ax.invert_xaxis()
        title = CRITERIA.get(penalty.criterion, "validation").capitalize()
        caption(ax, title, hint, "alpha, weakening", "Mean squared error of prediction")

    return [Subplot(draw)]
