"""Average effects and average predictions, by variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from olskit import limits
from olskit.design.design import Design
from olskit.design.events import event_studies
from olskit.design.learned.levels import label_text
from olskit.errors import OlskitError, check_choice, check_level, listing, warn
from olskit.formula.functions import column_name
from olskit.formula.transforms import INVERTIBLE, transform_of
from olskit.linalg.arrays import Matrix, Vector
from olskit.models.estimate import Feature
from olskit.results.effects.averaging import (
    GRADIENT,
    VALUE,
    WEIGHT,
    Moved,
    Prediction,
    Quantity,
    Slope,
    error_shares,
    sums,
)
from olskit.results.effects.delta import Linearisation, inference
from olskit.results.effects.rows import population
from olskit.results.effects.scales import Scale
from olskit.results.effects.values import Choices, binary, chosen, levels_of, usual_values
from olskit.results.effects.variables import ByVariable, Variable, event_keys, keys_of
from olskit.results.predict.learning import Learner
from olskit.results.predict.original import SCALES
from olskit.results.result import Result

KINDS = ("difference", "ratio", "elasticity")
_CONTRASTS = {"difference": "{} - {}", "ratio": "{} / {}", "elasticity": "log({} / {})"}
#: A result, as its columns.
Columns = dict[str, Any]


@dataclass(frozen=True)
class _Contrast:
    """One average, or one against another, by their places among the quantities."""

    variable: Variable
    label: str
    own: int
    against: int | None = None


def effects(
    result: Result,
    variables: Any = None,
    *,
    by: Any = None,
    at: Any = None,
    where: str | None = None,
    kind: str = "difference",
    scale: str = "response",
    level: float = 0.95,
    data: Any = None,
) -> Columns:
    """Each variable's average slope, or its average change from the reference level."""
    estimate, model = result.estimate, ByVariable.of(result.estimate)
    check_choice("kind", kind, KINDS)
    check_level(level)
    fixed, wanted = chosen(model, at), _wanted(model, variables)
    if variables is None:
        wanted, by, where = _beside_events(estimate.design, wanted, by, where)
    on = _scale(result.learner, scale, kind)
    rows = population(result, model, data, _names("by", by), where)
    two_valued = binary(result, wanted, rows, own=data is None)
    quantities, contrasts = _contrasts(wanted, two_valued, kind)
    _check_absorbed(model, on, kind, contrasts)
    found = sums(estimate.solution, rows, on, _settings(fixed), quantities)
    # A line of the result for each contrast, setting and group that has rows.
    own = np.array([c.own for c in contrasts])
    against = np.array([-1 if c.against is None else c.against for c in contrasts])
    line, setting, group = np.nonzero(found[..., WEIGHT][:, own].transpose(1, 0, 2) > 0)
    first, second = (_averaged(found[setting, each[line], group]) for each in (own, against))
    if kind == "ratio":
        first, second = _logarithm(first), _logarithm(second)
    change = first - np.where(against[line, None] < 0, 0, second)
    names = [f"the effect of `{contrasts[i].variable.name}` ({contrasts[i].label})" for i in line]
    _check_finite(change[:, VALUE], names, kind)
    of_variance, of_square = error_shares(estimate.solution, rows, on)
    shares = of_variance, of_square * (kind == "difference")  # a common factor leaves ratios alone
    direct = result.learner.direct_fit if on.back else None
    linearised = Linearisation.of(estimate, change[:, VALUE], change[:, GRADIENT], shares, direct)
    table = inference(result, linearised, names, level)
    if kind == "ratio":
        table |= {key: np.exp(table[key]) for key in ("estimate", "lower", "upper")}
        table["se"] = table["se"] * table["estimate"]
    head = {
        "variable": [contrasts[i].variable.name for i in line],
        "contrast": [contrasts[i].label for i in line],
    }
    return _joined(head, rows.group_labels(group), _setting_labels(fixed, setting), table)


def means(
    result: Result,
    over: Any,
    *,
    at: Any = None,
    pairwise: bool = False,
    scale: str = "response",
    level: float = 0.95,
    data: Any = None,
) -> Columns:
    """The average prediction were every row at each level or value; or the pairs' differences."""
    estimate, model = result.estimate, ByVariable.of(result.estimate)
    check_level(level)
    varied = list(dict.fromkeys(map(model.named, _names("over", over))))
    if not varied:
        raise OlskitError('Name the variable to take means over, as in means("group").')
    given = chosen(model, at) | chosen(model, over if isinstance(over, Mapping) else None)
    on = _scale(result.learner, scale, "difference")
    if (estimate.effects and not (pairwise and on.is_linear)) or any(v.absorbed for v in varied):
        raise _absorbed_error("A mean", 'ask for pairwise=True with scale="link"')
    rows = population(result, model, data)
    cells = {v: given[v] if v in given else usual_values(v, rows) for v in varied}
    fixed = {v: choices for v, choices in given.items() if v not in cells}
    *outer, last = varied
    quantities = [Prediction(last, value) for value in cells[last].values]
    settings = _settings(fixed | {v: cells[v] for v in outer})
    found = _averaged(sums(estimate.solution, rows, on, settings, quantities))
    count = prod(len(choices.values) for choices in cells.values())
    found = found.reshape(-1, count, found.shape[-1])
    labels = [", ".join(map(label_text, c)) for c in product(*(c.labels for c in cells.values()))]
    if pairwise:
        if count < 2:
            raise OlskitError("pairwise=True needs two or more levels or values.")
        pairs = len(found) * count * (count - 1) / 2
        limits.check_dense(
            8 * pairs, found.shape[-1], "The work on these pairs", "Choose levels with at=."
        )
        earlier, later = np.triu_indices(count, 1)
        found = found[:, later] - found[:, earlier]
        labels = [f"({label})" for label in labels] if outer else labels
        labels = [f"{labels[j]} - {labels[i]}" for i, j in zip(earlier, later, strict=True)]
    setting, line = np.divmod(np.arange(len(found) * len(labels)), len(labels))
    found = found.reshape(len(line), -1)
    names = [f"the {'difference' if pairwise else 'mean at'} {labels[i]}" for i in line]
    shares = error_shares(estimate.solution, rows, on)
    direct = result.learner.direct_fit if on.back else None
    linearised = Linearisation.of(estimate, found[:, VALUE], found[:, GRADIENT], shares, direct)
    table = inference(result, linearised, names, level, count if pairwise else 2)
    head = {"contrast": [labels[i] for i in line]} if pairwise else _setting_labels(cells, line)
    return _joined(head, _setting_labels(fixed, setting), table)


def _names(option: str, given: Any) -> list[str]:
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple | Mapping) or not all(isinstance(n, str) for n in names):
        raise OlskitError(f"{option}= takes a name, or a list of names.")
    return list(dict.fromkeys(names))


def _wanted(model: ByVariable, names: Any) -> list[Variable]:
    """A column that has steps stands for them too."""
    wanted = [v for v in model.variables if v.has_effect] if names is None else []
    for variable in map(model.named, _names("variables", names)):
        if variable.absorbed:
            raise _absorbed_error(f"The effect of `{variable.name}`", "use it in by= or at=")
        steps = model.steps_of(variable)
        wanted += [variable] * (variable.has_effect or not steps) + steps
    if not wanted:
        raise OlskitError("There is no variable to give an effect of.")
    return list(dict.fromkeys(wanted))


def _beside_events(
    design: Design, wanted: list[Variable], by: Any, where: str | None
) -> tuple[list[Variable], Any, str | None]:
    """Over all rows, an event study's effects mix the treated with the rest, and before with after.

    So unless rows are chosen they are left out or, if the study is all there is, its path is given.
    """
    studies = [(study.period, study.treated) for study in event_studies(design) if study.treated]
    treated, hidden = keys_of(group for _, group in studies), event_keys(design)
    rest = [variable for variable in wanted if variable.key not in hidden]
    if by or where is not None:
        return [v for v in wanted if v in rest or v.key in treated] or wanted, by, where
    if rest:
        return rest, by, where
    (period, group), own = studies[0], [v for v in wanted if v.key in treated]
    if len(own) != 1 or len(studies) > 1 or column_name(group) is None:
        raise OlskitError(
            "An average over all rows would mix the treated with the others. Name a variable, and "
            "choose its rows with by= and where=."
        )
    return own, period.label, None if own[0].levels else f"{group.text} != 0"


def _contrasts(
    variables: list[Variable], two_valued: set[Variable], kind: str
) -> tuple[list[Quantity], list[_Contrast]]:
    quantities: list[Quantity] = []
    contrasts = []
    for variable in variables:
        first = len(quantities)
        if variable.levels is not None or variable in two_valued:
            choices = levels_of(variable)
            base = variable.levels.reference if variable.levels else 0
            quantities += [Prediction(variable, value) for value in choices.values]
            texts = [label_text(label) for label in choices.labels]
            contrasts += [
                _Contrast(
                    variable, _CONTRASTS[kind].format(text, texts[base]), first + at, first + base
                )
                for at, text in enumerate(texts)
                if at != base
            ]
        elif kind == "ratio":
            quantities += [Moved(variable, 1), Moved(variable, 0)]
            contrasts.append(_Contrast(variable, "+1", first, first + 1))
        else:
            quantities.append(Slope(variable, relative=kind == "elasticity"))
            contrasts.append(_Contrast(variable, "slope" if kind == "difference" else kind, first))
    return quantities, contrasts


def _scale(learner: Learner, scale: str, kind: str) -> Scale:
    """A ratio or an elasticity of log(y) as written is that of y's geometric mean."""
    check_choice("scale", scale, SCALES)
    estimate = learner.estimate
    logged, linked = kind == "elasticity", estimate.supports(Feature.DEVIANCE)
    if scale == "original" and (back := learner.retransformation) is not None:
        return Scale(logged=logged, back=back)
    if kind != "difference" and scale == "link" and linked:
        raise OlskitError(f'kind="{kind}" compares means, so leave scale="link" out.')
    transform = None if linked else transform_of(estimate.design.formula.response)
    if kind != "difference" and not linked and transform is None:
        _check_true_zero(estimate.design, kind)
    if kind != "difference" and transform is not None:
        if transform.function != "log" or transform.shift:
            raise OlskitError(
                f'kind="{kind}" would be that of `{estimate.design.response_name}`, and not of '
                f'`{transform.original.label}`. Pass scale="original".'
            )
        return Scale(exponential=True, logged=logged)
    if not linked or scale == "link":
        return Scale(logged=logged)
    return Scale(estimate.details, estimate.details.extras(estimate)["link"] == "log", logged)


def _check_true_zero(design: Design, kind: str) -> None:
    """A ratio of 100·log(y), or of y less its mean, would pass for one of y."""
    if any(node.is_call(*INVERTIBLE, "center", "scale") for node in design.formula.response.walk()):
        raise OlskitError(
            f'kind="{kind}" would be that of `{design.response_name}`, whose zero is arbitrary. '
            "Ask for differences, or fit the column itself or its log()."
        )


def _check_absorbed(model: ByVariable, scale: Scale, kind: str, contrasts: list[_Contrast]) -> None:
    """Absorbed effects drop out of differences in η, and of ratios of exp η that all rows share."""
    if not model.design.formula.absorbed or (scale.is_linear and kind != "ratio"):
        return
    if kind == "ratio" and scale.exponential:
        if all(_is_constant_shift(model, c.variable, c.label) for c in contrasts):
            return
        mend = 'ask for kind="elasticity", the change in the log of the mean'
    elif scale.back is not None:
        mend = 'ask for kind="ratio" without scale="original"'
    elif scale.exponential:
        mend = 'ask for kind="ratio" or "elasticity"'
    else:
        mend = 'ask for differences with scale="link"'
    raise _absorbed_error(f"This {kind}", mend)


def _is_constant_shift(model: ByVariable, variable: Variable, label: str) -> bool:
    plain = all(run.source for run in model.runs_of(variable))
    return model.is_additive(variable) and (plain or label != "+1")


def _absorbed_error(what: str, mend: str) -> OlskitError:
    return OlskitError(
        f"{what} depends on the absorbed effects, which have no standard errors. Write those "
        f"factors as C() terms, or {mend}."
    )


def _check_finite(values: Vector, names: Sequence[str], kind: str) -> None:
    lost = ~np.isfinite(values)
    if not lost.any():
        return
    why = "a slope is infinite in some row, as that of sqrt(x) is at 0. Leave it out with where="
    if kind != "difference":
        why = f'kind="{kind}" needs predictions above zero. A Poisson fit keeps them so'
    message = f"There is no value for {listing(dict.fromkeys(np.array(names)[lost]), 4)}: {why}."
    if lost.all():
        raise OlskitError(message)
    warn(message)


def _settings(fixed: Mapping[Variable, Choices]) -> list[dict[Variable, Any]]:
    limits.check_settings(prod(len(choices.values) for choices in fixed.values()))
    return [dict(zip(fixed, v, strict=True)) for v in product(*(c.values for c in fixed.values()))]


def _setting_labels(fixed: Mapping[Variable, Choices], settings: Vector) -> Columns:
    places = np.unravel_index(settings, [len(c.values) for c in fixed.values()]) if fixed else ()
    return {v.name: c.labels[at] for (v, c), at in zip(fixed.items(), places, strict=True)}


def _averaged(totals: Matrix) -> Matrix:
    with np.errstate(invalid="ignore"):
        return totals / totals[..., WEIGHT, None]


def _logarithm(averages: Matrix) -> Matrix:
    values = np.where(averages[:, VALUE] > 0, averages[:, VALUE], np.nan)
    logs = averages / values[:, None]
    logs[:, VALUE] = np.log(values)
    return logs


def _joined(*parts: Columns) -> Columns:
    """Side by side. A user's column that has the name of one of the result's gains a `_`."""
    result: Columns = {}
    for part in parts[:-1]:
        for name, values in part.items():
            while name in result or name in parts[-1]:
                name += "_"
            result[name] = _plain(values)
    return result | parts[-1]


def _plain(values: Any) -> Any:
    return (
        values.tolist() if isinstance(values, np.ndarray) and values.dtype.kind == "O" else values
    )
