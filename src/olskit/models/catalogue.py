"""Every model, by the name that callers give it. Each is imported when it is first looked up."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from olskit.models.model import Model

_HOMES = {
    "ols": ("ols", "OLS"),
    "iv": ("iv.model", "IV"),
    "gls": ("gls.model", "GLS"),
    "ridge": ("penalised.ridge", "Ridge"),
    "lasso": ("penalised.lasso", "Lasso"),
    "glm": ("glm.model", "GLM"),
    "logit": ("glm.model", "Logit"),
    "poisson": ("glm.model", "PoissonModel"),
    "robust": ("robust.model", "Robust"),
    "quantile": ("quantile.model", "Quantile"),
}


@cache
def _imported(name: str) -> type[Model]:
    module, model = _HOMES[name]
    return getattr(import_module(f"olskit.models.{module}"), model)  # type: ignore[no-any-return]


class _Catalogue(Mapping[str, type[Model]]):
    def __getitem__(self, name: str) -> type[Model]:
        return _imported(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


MODELS: Mapping[str, type[Model]] = _Catalogue()
