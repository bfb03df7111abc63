"""What all six classes change in scikit-learn's own, besides `fit`."""

from functools import cache, cached_property
from inspect import signature
from typing import Any

from sklearn.utils._param_validation import validate_parameter_constraints

from olskit.errors import OlskitError, warn


class Wrapper:
    @cached_property
    def result_(self) -> Any:
        """Targets that shared a decomposition get their fits when those are first asked for."""
        if "_make_result" not in vars(self):
            raise AttributeError("result_")
        fits = vars(self)["_make_result"]()
        del vars(self)["_make_result"]
        return fits

    def __getstate__(self) -> Any:
        """Without the training data."""
        if "_make_result" in vars(self):
            try:
                self.result_  # noqa: B018
            except OlskitError as error:
                warn(f"The pickled model predicts, but has no result_. {error}")
        state = super().__getstate__()
        return {name: v for name, v in state.items() if name != "_make_result"}  # type: ignore[attr-defined]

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
