"""Regressions of the squared residuals: Breusch-Pagan, White, and a model for the variance."""

from dataclasses import dataclass

import numpy as np

from olskit.audit.additions import CONSTANT, SQUARED_RESIDUAL, Additions
from olskit.audit.rows import Rows
from olskit.audit.search import added_test, centred, explained, forward
from olskit.audit.study import Study
from olskit.audit.variables import SEARCHED, Range, Survey, Variable, most
from olskit.design.design import Design
from olskit.inference.wald import Test, chi_squared_test, slopes
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import empty_columns, times

# White's test has a column for each pair of regressors. It is taken in full for up to the first
# number of them, or up to the second while rows × pairs² stays below the third.
WHITE_ALWAYS, WHITE_MOST, WHITE_WORK = 12, 30, 2e9
DUMMIES = 40
# A quadratic log variance gives absurd weights to values this many standard deviations out.
QUADRATIC_REACH = 6.0
# A further term must explain this share of the spread to join the variance model.
LEAST_SHARE = 0.005
#: The last columns of the variance regression.
ROOT, LOGGED_ROOT, LOG = -3, -2, -1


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


@dataclass(frozen=True)
class Driver:
    variable: Variable
    text: str  # as a term of `variance=`
    columns: tuple[int, ...]


@dataclass(frozen=True)
class VarianceFit:
    drivers: tuple[Driver, ...]
    test: Test  # of the first
    searched: int
    slopes: Vector  # the log variance, about its mean, is the drivers' columns times these
    sd: float  # of that log variance
    left_by_log: float  # the share of the pattern that is still there for log y


@dataclass(frozen=True)
class Drivers:
    """Terms that the variance might follow."""

    design: Design
    choices: tuple[Driver, ...]
    searched: int
    width: int

    @classmethod
    def of(cls, study: Study, survey: Survey) -> "Drivers":
        choices, at, numbers = [], 1, survey.numbers
        for variable in most(numbers, [variable.fan for variable in numbers], SEARCHED):
            text, span = variable.node.text, variable.range
            choices.append(Driver(variable, text, (at,)))
            if not span.binary and not (span.loggable and span.reach > QUADRATIC_REACH):
                choices.append(Driver(variable, f"poly({text}, 2)", (at, at + 1)))
            if not span.binary and span.loggable:
                choices.append(Driver(variable, f"log({text})", (choices[-1].columns[-1] + 1,)))
            at = choices[-1].columns[-1] + 1
        searched, room = len(choices) * max(len(numbers) / SEARCHED, 1), DUMMIES
        for variable in survey.variables:
            if 1 < variable.levels <= room + 1:
                count = variable.levels - 1
                choices.append(Driver(variable, variable.node.text, tuple(range(at, at + count))))
                at, room, searched = at + count, room - count, searched + 1
        return cls(study.design, tuple(choices), max(round(searched), 1), at + 3)

    def columns(self, rows: Rows, choices: tuple[Driver, ...] | None = None) -> Matrix:
        out = empty_columns(rows.size, self.width).T
        out[0], out[1 if choices else ROOT :] = 1, 0
        for driver in self.choices if choices is None else choices:
            variable, at = driver.variable, driver.columns[0]
            if driver.text == variable.node.text:
                out[at : at + len(driver.columns)] = variable.columns(self.design, rows)
            elif len(driver.columns) == 1:
                out[at] = variable.range.logarithm(variable.values(self.design, rows.raw))
            else:
                out[at] = z = variable.columns(self.design, rows)[0]
                np.square(z, out=out[at + 1])
        return out.T

    def gram(self, rows: Rows, squares: Vector, logged: Vector | None, kept: Vector) -> Matrix:
        """The cube root of a squared residual is nearly normal (Wilson and Hilferty, 1931).

        So a search on it is almost as sharp as one on e², and no single row can lead it.
        """
        columns = self.columns(rows)
        columns[:, ROOT], columns[:, LOG] = np.cbrt(squares), np.log(squares + 1e-12)
        if logged is not None:
            columns[:, LOGGED_ROOT] = np.cbrt(logged * logged)
        if not kept.all():
            columns *= kept[:, None]
        return rows.cross(columns, columns)

    def fit(self, gram: Matrix, parameters: int) -> VarianceFit | None:
        if not gram[0, 0]:
            return None
        about, floor = centred(gram)
        choices = [(driver.variable, driver.columns) for driver in self.choices]
        df = gram[0, 0] - 1
        steps = forward(about, floor, choices, ROOT, df, LEAST_SHARE)
        if not steps or not about[ROOT, ROOT] > floor[ROOT]:
            return None
        # Residuals are not independent, and carry only as much as their degrees of freedom.
        first = about[ROOT] @ steps[0].columns
        test = added_test(first @ first, len(first), about[ROOT, ROOT], df + 1 - parameters)
        # The terms' form is best chosen on the logarithm, which is what feasible WLS fits.
        logs = forward(about, floor, choices, LOG, df, LEAST_SHARE)
        if logs and choices[logs[0].choice][0] is choices[steps[0].choice][0]:
            steps = logs
        basis = np.hstack([step.columns for step in steps])
        root, logged, log = (about[target] @ basis for target in (ROOT, LOGGED_ROOT, LOG))
        slopes = basis @ log
        slopes[0] = -gram[0] @ slopes / gram[0, 0]
        left = np.nan
        if about[LOGGED_ROOT, LOGGED_ROOT] > 0:
            left = (
                logged
                @ logged
                / about[LOGGED_ROOT, LOGGED_ROOT]
                / (root @ root / about[ROOT, ROOT])
            )
        drivers = tuple(self.choices[step.choice] for step in steps)
        return VarianceFit(drivers, test, self.searched, slopes, np.sqrt(log @ log / df), left)
