"""The search for the variables that drive the errors' variance."""

from dataclasses import dataclass

import numpy as np

from olskit.audit.audited import AuditedFit
from olskit.audit.findings import SUGGESTIVE
from olskit.audit.measurements.selection import forward
from olskit.audit.measurements.variables import SEARCHED, Screening, Variable, most
from olskit.design.design import Design
from olskit.diagnostics.added_columns import added_test, centred
from olskit.diagnostics.row_values import RowValues
from olskit.inference.wald import Test
from olskit.linalg.arrays import Matrix, Vector
from olskit.linalg.products import empty_columns

DUMMIES = 40  # columns, over all the factors that are tried
# A quadratic log variance gives absurd weights to values this many standard deviations out.
QUADRATIC_REACH = 6.0
# A further term must explain this share of the spread to join the variance model.
LEAST_SHARE = 0.005
#: The last columns of the variance regression.
ROOT, LOGGED_ROOT, LOG = -3, -2, -1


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
    def of(cls, audited: AuditedFit, screening: Screening) -> "Drivers":
        choices, at, numbers = [], 1, screening.numbers
        for variable in most(
            numbers, [variable.heteroscedasticity for variable in numbers], SEARCHED
        ):
            text, span = variable.node.text, variable.range
            choices.append(Driver(variable, text, (at,)))
            if not span.binary and not (span.loggable and span.reach > QUADRATIC_REACH):
                choices.append(Driver(variable, f"poly({text}, 2)", (at, at + 1)))
            if not span.binary and span.loggable:
                choices.append(Driver(variable, f"log({text})", (choices[-1].columns[-1] + 1,)))
            at = choices[-1].columns[-1] + 1
        searched, room = len(choices) * max(len(numbers) / SEARCHED, 1), DUMMIES
        for variable in screening.variables:
            if 1 < variable.levels <= room + 1:
                count = variable.levels - 1
                choices.append(Driver(variable, variable.node.text, tuple(range(at, at + count))))
                at, room, searched = at + count, room - count, searched + 1
        return cls(audited.design, tuple(choices), max(round(searched), 1), at + 3)

    def columns(self, rows: RowValues, choices: tuple[Driver, ...] | None = None) -> Matrix:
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

    def gram(self, rows: RowValues, squares: Vector, logged: Vector | None, kept: Vector) -> Matrix:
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
        suggestive = test.p * self.searched < SUGGESTIVE
        logs = forward(about, floor, choices, LOG, df, LEAST_SHARE) if suggestive else []
        if logs and choices[logs[0].choice][0] is choices[steps[0].choice][0]:
            steps = logs
        basis = np.hstack([step.columns for step in steps])
        root, logged, log = (about[target] @ basis for target in (ROOT, LOGGED_ROOT, LOG))
        slopes = basis @ log
        slopes[0] = -gram[0] @ slopes / gram[0, 0]
        left = np.nan
        if about[LOGGED_ROOT, LOGGED_ROOT] > 0:
            share = root @ root / about[ROOT, ROOT]
            left = logged @ logged / about[LOGGED_ROOT, LOGGED_ROOT] / share
        drivers = tuple(self.choices[step.choice] for step in steps)
        return VarianceFit(drivers, test, self.searched, slopes, np.sqrt(log @ log / df), left)
