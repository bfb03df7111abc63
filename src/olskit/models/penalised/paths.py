"""The alphas that a lasso tries."""

import numpy as np

from olskit.linalg.arrays import Vector
from olskit.models.penalised.standardised import alpha_choices
from olskit.options import LassoOptions

PATH = 100
# The weakest penalty on the path, beside the one that zeroes every slope. With more columns than
# rows, weaker ones only interpolate.
PATH_RATIO = 1e-3
WIDE_PATH_RATIO = 1e-2
# A single alpha is reached by halving from the top, which is quicker than a cold start.
APPROACH = 0.5


def lasso_alphas(settings: LassoOptions, correlation: Vector, wide: bool) -> tuple[Vector, float]:
    """Those to try, largest first, and the least that zeroes every slope."""
    pull = correlation if settings.positive else np.abs(correlation)
    top = float(pull.max(initial=1e-300)) / max(settings.l1_ratio, 1e-3)
    alphas = alpha_choices(settings.alpha, ("cv",))
    if alphas is None:
        alphas = top * np.geomspace(1, WIDE_PATH_RATIO if wide else PATH_RATIO, PATH)
    return alphas, top
