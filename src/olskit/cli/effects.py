"""The flags of `olskit effects`, and the question that they put to a fit."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import olskit as ok
from olskit.cli.options import SCALE_HELP, Text, Texts, given_flags, items
from olskit.errors import OlskitError
from olskit.options import Flag

_EFFECTS, _INSTEAD = "Effects", "In place of effects"
#: Each question, with the flags that it takes.
_TAKES = {
    "means": ("at", "pairwise", "scale"),
    "estimate": (),
    "importance": (),
    "pretrends": (),
    "effects": ("variables", "within", "at", "among", "kind", "scale"),
}


@dataclass(frozen=True)
class EffectFlags:
    variables: Annotated[Texts, Flag(_EFFECTS, "--variables NAMES", "Default: all.")] = None
    within: Annotated[
        Texts, Flag(_EFFECTS, "--within NAMES", "Average within each level of these columns.")
    ] = None
    among: Annotated[
        Text, Flag(_EFFECTS, "--among CONDITION", "Average over only the rows that meet it.")
    ] = None
    at: Annotated[
        Texts, Flag(_EFFECTS, "--at NAME=VALUES", "Set a variable in every row: age=30,50.")
    ] = None
    kind: Annotated[
        Literal["difference", "ratio", "elasticity", None],
        Flag(_EFFECTS, "--kind NAME", "difference (default), ratio or elasticity."),
    ] = None
    scale: Annotated[
        Literal["response", "original", "link", None], Flag(_EFFECTS, "--scale NAME", SCALE_HELP)
    ] = None
    means: Annotated[
        Texts, Flag(_INSTEAD, "--means NAMES", "The average prediction at each level or value.")
    ] = None
    pairwise: Annotated[
        bool, Flag(_INSTEAD, "--pairwise", "The means' differences, adjusted as by Tukey.")
    ] = False
    estimate: Annotated[
        Texts, Flag(_INSTEAD, "--estimate TEXT", "A function of coefficients: '-b / (2 * c)'.")
    ] = None
    importance: Annotated[
        bool, Flag(_INSTEAD, "--importance", "What the fit loses without each variable.")
    ] = False
    pretrends: Annotated[
        bool, Flag(_INSTEAD, "--pretrends", "Test an event study's periods before the event.")
    ] = False

    def question(self) -> str:
        given = given_flags(self)
        asked = next((name for name in given if name in _TAKES), "effects")
        for name in given:
            if name != asked and name not in _TAKES[asked]:
                other = "without --means" if asked == "effects" else f"with --{asked}"
                raise OlskitError(f"--{name} has no meaning {other}.")
        return asked

    def answer(self, fit: "ok.Fit", data: Any, level: float) -> tuple[str, dict[str, Any]]:
        """A title, and the table's columns."""
        from olskit.report.effects import table_title
        from olskit.results.tables import columns_in

        asked, scale = self.question(), self.scale or "response"
        if asked == "pretrends":
            test = fit.pretrend_test()
            title = "F test of the periods before the event" + f" ({test.note})" * bool(test.note)
            return title, {
                key: [getattr(test, key)] for key in ("statistic", "df", "df_resid", "p")
            }
        shared: dict[str, Any] = {"at": self._at(fit), "scale": scale, "level": level, "data": data}
        if asked == "importance":
            found = fit.importance()
        elif asked == "estimate":
            found = fit.estimate(self.estimate or [], level=level)
        elif asked == "means":
            found = fit.means(items(self.means), pairwise=self.pairwise, **shared)
        else:
            shared |= {"by": items(self.within), "where": self.among}
            found = fit.effects(
                items(self.variables) or None, kind=self.kind or "difference", **shared
            )
        title = table_title(fit._estimate, "pairs" if self.pairwise else asked, scale, level)
        # Neither JSON nor CSV has durations, so they are text, as in the keys of --by.
        columns = columns_in(found).items()
        return title, {name: [*map(str, c)] if c.dtype.kind == "m" else c for name, c in columns}

    def sentences(self, fit: "ok.Fit", level: float) -> str:
        """The report's own, unless a flag asks a question other than theirs."""
        from olskit.linalg.threads import serial_blas
        from olskit.report.sentences import answer_text
        from olskit.report.views.answer import answer
        from olskit.report.views.input import PlotInput

        if given_flags(self).keys() - {"variables"}:
            return ""
        names = items(self.variables)
        with serial_blas():
            return answer_text(answer(PlotInput(fit._result), names, level, only=bool(names)))

    def _at(self, fit: "ok.Fit") -> dict[str, list[Any]]:
        """Text is a number where the variable held numbers."""
        from olskit.report.views.variables import held
        from olskit.results.effects.variables import ByVariable

        if not self.at:
            return {}
        model, found = ByVariable.of(fit._estimate), {}
        for text in self.at:
            name, equals, values = text.rpartition("=")
            if not equals:
                raise OlskitError(f"--at takes NAME=VALUES, such as age=30,50, not {text!r}.")
            variable = model.named(name.strip())
            given: list[Any] = items([values])
            if variable.levels is None and held(model, variable) == "numbers":
                with suppress(ValueError):
                    given = [*map(float, given)]
            found[variable.name] = given
        return found
