"""The front for tables of several fits."""

from collections.abc import Mapping, Sequence
from typing import Any

from olskit.api.fit import Fit
from olskit.errors import OlskitError
from olskit.report.comparison import Comparison, side_by_side
from olskit.report.table_style import TableStyle
from olskit.results.validation.held_out import cross_validate, on_test_rows

__all__ = ["Comparison", "compare"]


def compare(
    *fits: Fit,
    names: Sequence[str] | None = None,
    stars: bool | Sequence[float] = False,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    digits: int | None = None,
    rows: Mapping[str, Sequence[Any]] | Sequence[Any] | None = None,
    cv: int | None = None,
    seed: int = 0,
    test: Any = None,
) -> Comparison:
    """Fits side by side, as text, Markdown, HTML or LaTeX. Notes say where they are unlike.

    `names` head the columns. `stars` marks p-values below 0.05, 0.01 and 0.001, or its own levels.
    `keep` and `drop` choose coefficients, `labels` rename, and `digits` counts decimals. `rows`
    adds rows (a dict) or chooses the statistics (a list).

    `cv` folds, or `test` rows, add each model's error on rows that it has not seen, on the original
    scale. For fits to `(X, y)`, `test` is such a pair.
    """
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise OlskitError("compare() takes fits, as in compare(a, b) or compare(*fits).")
    if cv is not None and test is not None:
        raise OlskitError("Give cv= or test=, not both.")
    style = TableStyle.of(stars, keep, drop, labels, digits, rows)
    results, held = [fit._result for fit in fits], None
    if cv is not None:
        held = cross_validate(results, cv, seed)
    elif test is not None:
        paired = fits[0]._estimate.design.formula.from_arrays and isinstance(test, tuple)
        held = on_test_rows(results, *(test if paired and len(test) == 2 else (test,)))
    return side_by_side([result.estimate for result in results], names, style, held)
