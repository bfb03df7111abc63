"""The front for tables of several fits."""

from collections.abc import Sequence

from olskit.api.fit import Fit
from olskit.errors import OlskitError
from olskit.report.comparison import Comparison, side_by_side

__all__ = ["Comparison", "compare"]


def compare(*fits: Fit, names: Sequence[str] | None = None, stars: bool = False) -> Comparison:
    """Fits side by side, as text, Markdown, HTML or LaTeX. Notes say where they are unlike.

    `names` head the columns. `stars` marks p-values below 0.05, 0.01 and 0.001.
    """
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise OlskitError("compare() takes fits, as in compare(a, b) or compare(*fits).")
    return side_by_side([fit._estimate for fit in fits], names, stars)
