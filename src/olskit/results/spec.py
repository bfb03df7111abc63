"""A call, as frozen data. A refit, a remedy, a fold and a group are each a changed `Spec`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

from olskit.design.leaving_out import NONE_LEFT_OUT, LeftOut
from olskit.errors import OlskitError, check_choice, unknown_name
from olskit.models.model import Model
from olskit.options import SOLVERS, Options
from olskit.results.arrays import ARRAY_OPTIONS, Arrays


class UnknownOption(OlskitError, TypeError):
    """A keyword that the estimator does not take."""


@dataclass(frozen=True)
class Spec:
    model: Model
    formula: str | None  # None if the data is `Arrays`, which spell their own
    data: Any
    options: Options
    #: The rows that an earlier fit lacked, which stay out of this one.
    left_out: LeftOut = NONE_LEFT_OUT

    @classmethod
    def of(cls, model: type[Model], first: Any, data: Any, given: Mapping[str, Any]) -> "Spec":
        """From the arguments of an estimator: `(formula, data)` or `(X, y)`, and keywords."""
        accepted = keywords(model)
        layout, shared, own = {}, {}, {}
        for key, value in given.items():
            if key not in accepted:
                raise UnknownOption(
                    unknown_name(f"{model.name}() option", key, accepted, "option").args[0]
                )
            if key in ARRAY_OPTIONS:
                layout[key] = value
            elif key in model.takes:
                shared[key] = value
            else:
                own[key] = value
        options = Options(**shared)
        check_choice("solver", options.solver, SOLVERS)
        if not isinstance(first, str):
            return cls(model(**own), None, Arrays(first, data, **layout), options)
        if any(value is not ARRAY_OPTIONS[key] for key, value in layout.items()):
            raise OlskitError("names= and intercept= are for (X, y). In a formula, write `0 + x`.")
        return cls(model(**own), first, data, options)

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults, as keywords."""
        values = vars(self.options) | vars(self.model)
        defaults = keywords(type(self.model))
        return {key: v for key, v in values.items() if v is not defaults.get(key, v)}


@cache
def keywords(model: type[Model]) -> dict[str, Any]:
    """Each keyword that a model's estimator takes, with its default."""
    shared = [field for field in fields(Options) if field.name in model.takes]
    declared = {field.name: field.default for field in (*fields(model), *shared)}
    return declared if model.instrumented else declared | ARRAY_OPTIONS
