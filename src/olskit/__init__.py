"""Linear regression that is right, fast, and honest about its assumptions."""

from olskit.api import gls, iv, lasso, ols, ridge
from olskit.data.files import scan
from olskit.errors import OlskitError, OlskitWarning
from olskit.results.fit import Fit, load
from olskit.results.roles import ROW_ORDER

__version__ = "0.1.0"

__all__ = [
    "ROW_ORDER",
    "Fit",
    "OlskitError",
    "OlskitWarning",
    "gls",
    "iv",
    "lasso",
    "load",
    "ols",
    "ridge",
    "scan",
]
