"""Linear regression that is right, fast, and honest about its assumptions."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from olskit.api.audit import Audit, Finding, Remedy
    from olskit.api.comparing import Comparison, compare
    from olskit.api.estimators import (
        glm,
        gls,
        iv,
        lasso,
        logit,
        ols,
        poisson,
        quantile,
        ridge,
        robust,
        rolling,
    )
    from olskit.api.fit import Fit
    from olskit.api.fits import Fits, load
    from olskit.api.resampled import Resampled
    from olskit.data.files.scan import scan
    from olskit.errors import OlskitError, OlskitWarning
    from olskit.results.roles import ROW_ORDER

__version__ = "0.1.0"

__all__ = [
    "ROW_ORDER",
    "Audit",
    "Comparison",
    "Finding",
    "Fit",
    "Fits",
    "OlskitError",
    "OlskitWarning",
    "Remedy",
    "Resampled",
    "compare",
    "glm",
    "gls",
    "iv",
    "lasso",
    "load",
    "logit",
    "ols",
    "poisson",
    "quantile",
    "ridge",
    "robust",
    "rolling",
    "scan",
]

# Each name is imported when it is first used, so that `olskit --help` need not wait for NumPy.
_HOMES = {
    "api.estimators": (
        "glm",
        "gls",
        "iv",
        "lasso",
        "logit",
        "ols",
        "poisson",
        "quantile",
        "ridge",
        "robust",
        "rolling",
    ),
    "api.audit": ("Audit", "Finding", "Remedy"),
    "data.files.scan": ("scan",),
    "errors": ("OlskitError", "OlskitWarning"),
    "api.comparing": ("Comparison", "compare"),
    "api.fit": ("Fit",),
    "api.fits": ("Fits", "load"),
    "api.resampled": ("Resampled",),
    "results.roles": ("ROW_ORDER",),
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                module = import_module(f"olskit.{home}")
                found = getattr(module, name)
                if home == "api.estimators" and name in module.MODELS:
                    found = module.with_keywords(found)
                return globals().setdefault(name, found)
        raise import_module("olskit.habits").no_attribute("estimator", "module 'olskit'", name)

    def __dir__():
        return [*__all__, "__version__"]
