"""The tests of Breusch-Pagan and White: regressions of the squared residuals."""

from dataclasses import dataclass

import numpy as np

from olskit.audit.additions import CONSTANT, SQUARED_RESIDUAL, Additions
from olskit.audit.rows import Rows
from olskit.audit.search import centred, explained
from olskit.audit.study import Study
from olskit.audit.variables import Range, Survey
from olskit.inference.wald import Test, chi_squared_test, slopes
from olskit.linalg.arrays import Matrix
from olskit.linalg.products import empty_columns, times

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
    #: Where the additions hold all these products already, which saves summing them twice.
    shared: list[int] | None

    @classmethod
    def of(cls, study: Study, survey: Survey, additions: Additions) -> "Auxiliary":
        solution = study.regression.solution
        first = int(solution.constant is not None)
        count = solution.rank - first
        work = study.regression.nobs * (count * (count + 3) / 2) ** 2
        full = count <= WHITE_ALWAYS or (count <= WHITE_MOST and work <= WHITE_WORK)
        own = solution.constant is None or solution.constant[0] == 1
        untouched = study.estimate.method == "OLS" and not study.roles.weights and first and own
        shared = _among(additions, survey, count) if full and untouched else None
        return cls(None if own else slopes(solution).T, first, count, full, survey.fitted, shared)

    def gram(self, rows: Rows) -> Matrix | None:
        if self.shared is not None:
            return None
        count, q = self.count, rows.unwhitened[:, :-1]
        q = q[:, self.first :] if self.slopes is None else times(q, self.slopes)
        at = 1 + count
        out = empty_columns(rows.size, at + (count * at // 2 if self.full else 2) + 1).T
        out[0], out[-1] = 1, rows.e * rows.e
        np.multiply(q.T, rows.lens.size, out=out[1:at])
        if self.full:
            for j in range(1, count + 1):
                np.multiply(out[1 : j + 1], out[j], out=out[at : at + j])
                at += j
        else:
            fitted = self.fitted
            out[at] = fitted.standardised(rows.fitted) if fitted.varies else 0
            out[at + 1] = out[at] * out[at]
        columns = out.T
        return rows.cross(columns, columns)

    def tests(self, summed: Matrix, own: Matrix, basis: Matrix) -> dict[str, Test]:
        """n·R², Koenker's (1981) studentised form. `own` and `basis` are of the additions."""
        gram, at = summed, self.shared
        if at is not None:
            size = own[CONSTANT, CONSTANT]
            mixed = basis[:, at] * np.sqrt(size)
            gram = np.block([[size * np.eye(len(basis)), mixed], [mixed.T, own[np.ix_(at, at)]]])
        about, floor = centred(gram)

        def test(columns: range) -> Test:
            gain, rank = explained(about, floor, columns, -1)
            if not rank or not about[-1, -1] > floor[-1] or rank >= gram[0, 0] - 1:
                return Test(np.nan, np.nan, rank, note="there is nothing to test it on")
            return chi_squared_test(gram[0, 0] * gain / about[-1, -1], rank)

        white = test(range(1 if self.full else self.count + 1, len(gram) - 1))
        if not self.full:
            note = "on the fit and its square, as the regressors have too many products"
            white = Test(white.statistic, white.p, white.df, note=note)
        return {"breusch_pagan": test(range(1, self.count + 1)), "white": white}


def _among(additions: Additions, survey: Survey, count: int) -> list[int] | None:
    """The additions that are White's columns, if every regressor is a plain number and all are."""
    plain = [v for v in survey.numbers if v.column is not None and len(v.positions) == 1]
    products = [c.columns[-1] for c in additions.choices if c.kind in ("quadratic", "interaction")]
    needed = count * (count + 1) // 2 - sum(variable.range.binary for variable in plain)
    return (
        [*products, SQUARED_RESIDUAL] if len(plain) == count and len(products) == needed else None
    )
