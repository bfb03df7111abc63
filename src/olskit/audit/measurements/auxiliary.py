"""The cross-products that Breusch-Pagan and White read, summed no more than they must be."""

from dataclasses import dataclass, replace

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.measurements.candidates import CONSTANT, SQUARED_RESIDUAL, Candidates
from olskit.audit.measurements.variables import Range, Screening
from olskit.diagnostics.breusch_pagan_white import auxiliary_columns, breusch_pagan, white
from olskit.diagnostics.row_values import RowValues
from olskit.inference.wald import Test, slopes
from olskit.linalg.arrays import Matrix
from olskit.linalg.products import times

# White's test has a column for each pair of regressors. It is taken in full for up to the first
# number of them, or up to the second while rows × pairs² stays below the third.
WHITE_ALWAYS, WHITE_MOST, WHITE_WORK = 12, 30, 2e9


@dataclass(frozen=True)
class Auxiliary:
    """[1, regressors, their products, e²], on Q's columns, which span the same and are tamer."""

    slopes: Matrix | None  # None if they are Q's own columns, from `first` on
    first: int
    count: int
    full: bool
    fitted: Range
    #: Where the candidates hold all these products already, which saves summing them twice.
    shared: list[int] | None

    @classmethod
    def of(cls, audited: AuditedFit, screening: Screening, candidates: Candidates) -> "Auxiliary":
        solution = audited.regression.solution
        first = int(solution.constant is not None)
        count = solution.rank - first
        work = audited.regression.nobs * (count * (count + 3) / 2) ** 2
        full = count <= WHITE_ALWAYS or (count <= WHITE_MOST and work <= WHITE_WORK)
        own = solution.constant is None or solution.constant[0] == 1
        weighted = audited.roles.weights or audited.facts.weights_rows
        untouched = audited.facts.keeps_rows and not weighted and first and own
        shared = _among(candidates, screening, count) if full and untouched else None
        return cls(
            None if own else slopes(solution).T, first, count, full, screening.fitted, shared
        )

    def gram(self, rows: RowValues) -> Matrix | None:
        if self.shared is not None:
            return None
        q = rows.unwhitened[:, :-1]
        q = q[:, self.first :] if self.slopes is None else times(q, self.slopes)
        fitted = None if self.full else self.fitted.standardised(rows.predictor)
        columns = auxiliary_columns(q, rows.diagnostics.size, rows.e, fitted)
        return rows.cross(columns, columns)

    def tests(self, summed: Matrix, own: Matrix, basis: Matrix) -> dict[str, Test]:
        """`own` and `basis` are of the candidates."""
        gram, at = summed, self.shared
        if at is not None:
            size = own[CONSTANT, CONSTANT]
            mixed = basis[:, at] * np.sqrt(size)
            gram = np.block([[size * np.eye(len(basis)), mixed], [mixed.T, own[np.ix_(at, at)]]])
        note = "on the fit and its square, as the regressors have too many products"
        general = white(gram) if self.full else replace(white(gram, self.count + 1), note=note)
        return {"breusch_pagan": breusch_pagan(gram, self.count), "white": general}


def _among(candidates: Candidates, screening: Screening, count: int) -> list[int] | None:
    """The candidates that are White's columns, if every regressor is a plain number and all are."""
    plain = [v for v in screening.numbers if v.column is not None and len(v.positions) == 1]
    products = [c.columns[-1] for c in candidates.choices if c.kind in ("quadratic", "interaction")]
    needed = count * (count + 1) // 2 - sum(variable.range.binary for variable in plain)
    return (
        [*products, SQUARED_RESIDUAL] if len(plain) == count and len(products) == needed else None
    )
