"""A design seen by variable: what can be set or moved, and which columns follow.

A variable is a column of the data, an earlier or later value of one, or a *step*: a part of the
formula such as `month(d)` or `x > 5`, which has no slope, and so is read as a variable of its own.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from olskit.data.chunk import Chunk, Coded, Request
from olskit.data.memory.coding import spread
from olskit.data.memory.tables import MATRIX
from olskit.design.block import Block
from olskit.design.derivatives import is_step, smooth_keys
from olskit.design.design import Design
from olskit.design.evaluate import evaluate, evaluate_labels, lag_key
from olskit.design.events import event_studies
from olskit.design.kinds import Kinds, conform
from olskit.design.layout import Run
from olskit.design.learned.factors import as_stored, position
from olskit.design.learned.levels import Levels, label_text
from olskit.design.selection import Selection
from olskit.errors import OlskitError, unknown_name
from olskit.formula.arguments import references
from olskit.formula.functions import CYCLES, FACTORS, FUNCTIONS, column_name
from olskit.formula.syntax import Node, column
from olskit.models.estimate import Estimate

_EVERY_ROW = Selection(Request())


@dataclass(frozen=True, eq=False)
class Variable:
    name: str  # as results show it
    key: str  # its column in a chunk
    levels: Levels | None = None  # of a factor
    smooth: bool = False  # whether a term follows it other than by steps
    step: Node | None = None
    absorbed: bool = False  # whether absorbed effects follow it too

    @property
    def has_effect(self) -> bool:
        return (self.smooth or self.levels is not None) and not self.absorbed


#: What some variables are set to: a column of one row for all, or one with a value for each row.
Setting = Mapping[Variable, Any]


def keys_of(nodes: Iterable[Node]) -> list[str]:
    return [lag_key(*pair) for node in nodes for pair in references(node)]


def event_keys(design: Design) -> set[str]:
    """The variables that the paths of event studies with a treated group speak for."""
    studies = [study for study in event_studies(design) if study.treated]
    terms = {study.term for study in studies}
    inside = keys_of(node for term in terms for node in term)
    outside = keys_of(node for term in design.layout.terms if term not in terms for node in term)
    own = keys_of(node for study in studies for node in (study.period, study.treated) if node)
    return set(inside) - set(outside) | set(own)


@dataclass(frozen=True, eq=False)
class ByVariable:
    #: The fit's own, without instruments, and reading each step and column of X from a column.
    design: Design
    variables: tuple[Variable, ...]
    matrix_names: tuple[str, ...]
    kinds: Kinds | None

    @classmethod
    def of(cls, estimate: Estimate) -> "ByVariable":
        design = estimate.design
        runs = _regressor_runs(design)
        nodes = list(dict.fromkeys(node for run in runs for node in run.variables))
        steps = _steps(design, nodes)
        runs = [_rewritten_run(run, steps) for run in runs]
        offsets = tuple(_rewritten(node, steps) for node in design.formula.offsets)
        opened = replace(
            design,
            formula=replace(design.formula, offsets=offsets),
            layout=replace(design.layout, runs=tuple(runs)),
            sparse_matrix=False,
        )
        return cls(opened, _variables(opened, steps), design.matrix_names or (), estimate.kinds)

    @cached_property
    def _by_name(self) -> dict[str, Variable]:
        unspaced = {v.name.replace(" ", ""): v for v in self.variables}
        return unspaced | {v.name: v for v in self.variables}

    def named(self, name: Any) -> Variable:
        found = self._by_name.get(name) or self._by_name.get(str(name).replace(" ", ""))
        if found is None:
            raise unknown_name("variable", str(name), [v.name for v in self.variables])
        return found

    @cached_property
    def steps(self) -> list[tuple[Variable, Node]]:
        return [(v, v.step) for v in self.variables if v.step is not None]

    def steps_of(self, variable: Variable) -> list[Variable]:
        return [step for step, node in self.steps if variable.key in keys_of([node])]

    @cached_property
    def _runs_by_key(self) -> dict[str, list[Run]]:
        found: dict[str, list[Run]] = {}
        for run in self.design.layout.runs:
            for key in set(keys_of(run.variables)):
                found.setdefault(key, []).append(run)
        return found

    def runs_of(self, variable: Variable) -> list[Run]:
        """Those that read it, other than through a step."""
        return self._runs_by_key.get(variable.key, [])

    def is_additive(self, variable: Variable) -> bool:
        """Whether setting it gives its columns the same values in every row, and moves no other."""
        read = keys_of(node for run in self.runs_of(variable) for node in run.variables)
        in_offset = variable.key in keys_of(self.design.formula.offsets)
        return set(read) == {variable.key} and not in_offset and not self.steps_of(variable)

    def value(self, variable: Variable, given: Any) -> Any:
        """What a user set a variable to, as a column of one row."""
        if variable.levels is not None:
            label = given.isoformat() if isinstance(given, date) else given
            at = position(variable.levels.labels, as_stored(variable.levels, label))
            if at < 0:
                names = map(label_text, variable.levels.names)
                raise unknown_name(f"`{variable.name}` level", str(given), names)
            return level_column(variable.levels, at)
        held = self.kinds.held.get(variable.key) if self.kinds else None
        if isinstance(given, Real | np.bool_) and held is None and np.isfinite(float(given)):
            return np.array([float(given)])
        if held == "durations" and np.array([given]).dtype.kind in "mO":
            return np.array([given], "m8[us]")
        if held in ("dates", "text") and isinstance(given, str | date | np.datetime64):
            text = Coded(np.zeros(1, np.intp), np.array([label_text(given)], object))
            return conform(self.kinds, None, Chunk({variable.key: text}, {}, 1)).values[
                variable.key
            ]
        raise OlskitError(
            f"`{variable.name}` holds {held or 'numbers'}, so it cannot be set to {given!r}."
        )

    def split(self, chunk: Chunk) -> Chunk:
        """The chunk, with each column of an array X under its own name."""
        if not self.matrix_names:
            return chunk
        matrix: Any = chunk.values[MATRIX]
        columns = np.ascontiguousarray(
            matrix.T if isinstance(matrix, np.ndarray) else matrix.T.toarray()
        )
        return replace(
            chunk, values=chunk.values | dict(zip(self.matrix_names, columns, strict=True))
        )

    def set(self, chunk: Chunk, setting: Setting) -> Chunk:
        """The rows as the design reads them. Steps follow their columns, unless they are set."""
        values, labels = dict(chunk.values), dict(chunk.labels)
        chunk = replace(chunk, values=values, labels=labels)
        for variable, given in setting.items():
            key, filled = variable.key, _repeated(given, chunk.size)
            if isinstance(filled, Coded):
                labels[key] = filled
                if key in values or variable.step is not None:
                    values[key] = _as_values(variable, filled)
            else:
                values[key] = filled
                labels.pop(key, None)
        with np.errstate(all="ignore"):
            for step, node in self.steps:
                if step not in setting:
                    values[step.key] = evaluate(node, chunk, self.design.state)
                    if step.levels is not None:
                        labels[step.key] = evaluate_labels(node, chunk, self.design.state)
        return chunk

    def block(self, chunk: Chunk, exact: bool = False) -> Block:
        return block_of(self.design, chunk, exact)


def block_of(design: Design, chunk: Chunk, exact: bool = False) -> Block:
    """Of rows that are all used, with a response of zero."""
    return design.block(chunk, _EVERY_ROW, exact=exact, unseen="refuse")[0]


def level_column(levels: Levels, at: int) -> Coded:
    return Coded(np.array([at]), levels.labels)


def _repeated(given: Any, size: int) -> Any:
    if len(given) == size:
        return given
    if isinstance(given, Coded):
        return Coded(given.codes.repeat(size), given.labels)
    return given.repeat(size)


def _as_values(variable: Variable, coded: Coded) -> Any:
    """A factor's level, for the terms that take it as a number or compare it."""
    cycle = (
        FUNCTIONS[variable.step.value].cycle
        if variable.step and variable.step.is_call(*CYCLES)
        else None
    )
    if cycle is not None:
        return cycle[0] + Levels(cycle[1]).codes(coded)
    return coded if coded.labels.dtype.kind == "O" else spread(coded.labels, coded.codes)


def _regressor_runs(design: Design) -> list[Run]:
    layout = design.layout
    if design.matrix_names is not None:
        named = enumerate(design.matrix_names, 1)
        return [Run((column(n),), (column(n),), (1,), {}, at, n) for at, n in named]
    return [run for run in layout.runs if run.first not in layout.instruments]


def _inner(node: Node) -> Node:
    return _inner(node.args[0]) if node.is_call("I", *FACTORS) else node


def _is_factor(design: Design, node: Node) -> bool:
    return isinstance(design.state.get(node.text), Levels)


def _steps(design: Design, nodes: list[Node]) -> dict[Node, str]:
    """Each step with its key. One that reads only factors simply follows them."""
    factors = {column_name(_inner(node)) for node in nodes if _is_factor(design, node)}
    steps: dict[Node, str] = {}
    for node in nodes:
        inner = _inner(node)
        if column_name(inner) is not None or inner.is_call("missing"):
            continue
        found = [inner] if is_step(inner) or _is_factor(design, node) else []
        if not found and not any(
            n.kind == "call" and FUNCTIONS[n.value].steps for n in inner.walk()
        ):
            found = [part for part in inner.walk() if part.is_call("year")]
        for step in found:
            if not factors.issuperset(keys_of([step])):
                steps.setdefault(step, f"<step>{step.text}")
    return steps


def _rewritten(node: Node, steps: Mapping[Node, str]) -> Node:
    """With each step read from a column. Texts stay, since what was learned is found by them."""
    if node in steps:
        return Node("name", steps[node], text=node.text)
    if node.kind == "call" and (FUNCTIONS[node.value].steps or node.is_call("missing")):
        return node
    inner = node.args[:1] if node.kind == "call" else node.args
    args = (*(_rewritten(arg, steps) for arg in inner), *node.args[len(inner) :])
    return replace(node, args=args)


def _rewritten_run(run: Run, steps: Mapping[Node, str]) -> Run:
    if not steps:
        return run
    new = {node: _rewritten(node, steps) for node in run.variables}
    return replace(
        run,
        variables=tuple(new.values()),
        coding={new[node]: reduced for node, reduced in run.coding.items()},
        indicators=tuple(new[node] for node in run.indicators),
    )


def _variables(design: Design, steps: Mapping[Node, str]) -> tuple[Variable, ...]:
    runs = [run for run in design.layout.runs if run.first != design.constant_column]
    nodes = list(dict.fromkeys(node for run in runs for node in run.variables))
    step_of = {key: step for step, key in steps.items()}
    levels: dict[str | None, Levels] = {}
    smooth: set[str] = set()
    for node in nodes:
        if _is_factor(design, node):
            levels.setdefault(column_name(_inner(node)), design.levels(node))
        else:
            smooth |= smooth_keys(node)
    absorbed = {name for names in design.formula.absorbed for name in names}
    absorbed.update(design.formula.times)
    read = [pair for node in (*nodes, *steps, *design.formula.offsets) for pair in references(node)]
    found = []
    for name, lag in dict.fromkeys(read):
        key, step = lag_key(name, lag), step_of.get(name)
        shown = name if step is None else step.text
        if lag:
            shown = f"{'lag' if lag > 0 else 'lead'}({name}, {abs(lag)})"
        found.append(Variable(shown, key, levels.get(key), key in smooth, step, key in absorbed))
    return tuple(found)
