"""What all six classes change in scikit-learn's own, besides `fit`."""

from functools import cache
from inspect import signature
from typing import Any

from sklearn.utils._param_validation import validate_parameter_constraints


class Wrapper:
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support = False
        tags.input_tags.sparse = True
        return tags

    def _validate_params(self: Any) -> None:
        """Only those that are not at their defaults: checking all costs a fifth of a small fit."""
        given = {
            name: value
            for name, default in _defaults(self.__class__)
            if (value := getattr(self, name)) is not default
        }
        validate_parameter_constraints(self._parameter_constraints, given, type(self).__name__)


@cache
def _defaults(model: Any) -> tuple[tuple[str, Any], ...]:
    parameters = signature(model.__init__).parameters
    return tuple((name, parameters[name].default) for name in model._get_param_names())
