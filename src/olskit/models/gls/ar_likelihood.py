"""Regression with AR(p) errors, by exact ML, REML or Prais-Winsten, in O(n).

A *regular* row follows p consecutive periods, so it is whitened by z_t − Σφⱼ·z_{t−j}, and the
cross-products of all such rows at any φ follow from one pass over lagged columns. The others open
a series or follow a gap. They are kept, with the rows just before them, for a Kalman filter. While
the likelihood is searched, `ar_gaps` takes most of those that follow a gap off the filter's hands.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from olskit import limits
from olskit.design.block import Block
from olskit.design.learned.levels import Levels
from olskit.design.sample import History, Sample
from olskit.design.time.timeline import Timeline
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Indices, Mask, Matrix, Vector
from olskit.linalg.products import times
from olskit.models.gls.ar_gaps import Bridges, bridgeable
from olskit.models.gls.ar_process import RESTART, Process, lagged_products, quasi_difference
from olskit.models.records import declare, require_shape
from olskit.solve.projector import Projector
from olskit.solve.regression import Regression, regress

# tanh(9) is 1 − 3e-8: a process that no sample could tell from a random walk.
BOUNDARY = 9.0
SURE_STEP = 0.2  # a longer step from the first guess might leave the nearest maximum
# A mirror image whose −2 log L is higher by more than this lies near no rival maximum.
RIVAL = 20.0
PRAIS_STEPS = 1_000


@dataclass(frozen=True)
class ARErrors:
    """The fitted process, and where each series ended, to forecast from."""

    partial: Vector
    method: str
    log_det: float  # of the errors' correlation matrix
    units: Levels | None
    last_period: Indices
    last_state: Matrix
    last_spread: Matrix

    @property
    def coef(self) -> Vector:
        return Process(self.partial).phi


@dataclass(frozen=True)
class _Likelihood:
    """Sums over [Q, e] of the least-squares fit, on which the search is well conditioned."""

    lagged: Matrix  # cross-products of each regular row beside its p predecessors
    regular: int
    gaps: Indices  # before each kept row
    rows: Matrix
    irregular: Indices  # which kept rows are not there just as predecessors
    bridges: Bridges | None  # the irregular rows that are not among `rows`

    @classmethod
    def of(
        cls, lagged: Matrix, regular: int, gaps: Indices, rows: Matrix, irregular: Indices
    ) -> "_Likelihood":
        order = len(lagged) - 1
        if not (bridged := bridgeable(gaps, irregular, order)).any():
            return cls(lagged, regular, gaps, rows, irregular, None)
        bridges, left = Bridges.of(gaps, rows, irregular[bridged], order), np.zeros(len(rows), bool)
        left[irregular[~bridged]] = True
        at = _with_predecessors(left, order)
        # Where rows are passed over, the filter forgets them within the predecessors that follow.
        return cls(lagged, regular, gaps[at], rows[at], np.flatnonzero(left[at]), bridges)

    @property
    def count(self) -> int:
        return self.regular + len(self.irregular) + (self.bridges.count if self.bridges else 0)

    def whitened(self, process: Process) -> tuple[Matrix, Any]:
        """The whitened cross-products, and log |R|."""
        taps, shock = np.append(1, -process.phi), process.innovation_variance
        lagged = self.lagged + self.bridges.lagged if self.bridges else self.lagged
        lost, log_det = self.bridges.correction(taps) if self.bridges else (0, 0)
        gram = (np.einsum("i,iajb,j->ab", taps, lagged, taps) - lost) / shock
        log_det += (self.count - len(self.irregular)) * np.log(shock)
        innovations, variances, _, _ = process.filter(self.gaps, self.rows)
        innovations, variances = innovations[self.irregular], variances[self.irregular]
        gram = gram + innovations.T @ (innovations / variances[:, None])
        return gram, log_det + np.log(variances).sum()

    def deviance(self, angles: Vector, restricted: bool) -> Any:
        """−2 log L / n, with the coefficients and the variance profiled out."""
        gram, log_det = self.whitened(Process(np.tanh(angles)))
        rss = gram[-1, -1] - gram[-1, :-1] @ np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
        if restricted:
            sign, size = np.linalg.slogdet(gram[:-1, :-1])
            log_det = log_det + np.log(sign + 0j) + size
        return (
            (self.count - restricted * (len(gram) - 1)) * np.log(rss + 0j) + log_det
        ) / self.count


def fit_ar(sample: Sample, order: int, method: str, solver: str) -> tuple[Regression, ARErrors]:
    timeline = sample.timeline
    assert timeline is not None
    first = regress(sample, solver)
    if not first.solution.rss or first.df_resid <= order:
        raise OlskitError(f"Too little residual variation is left to estimate AR({order}) errors.")
    sample = sample.with_design(sample.design.for_dense_steps())
    size = (order + 1) * len(sample.names)
    limits.check_dense(size, size, "The lagged cross-product", "Lower `ar`, or use fewer columns.")
    both = Projector.of(first.solution).both.hi.copy()
    both[:, -1] /= np.sqrt(first.solution.rss)
    history = sample.history(_standardised, order)
    lagged, regular, kept, last = sample.reduce(partial(_summarise, history, both, order))
    clock, rows, irregular = (np.concatenate(part) for part in zip(*kept, last.rows, strict=True))
    clock, rows, irregular = _distinct(clock, rows, irregular)
    gaps = np.diff(clock, prepend=0)
    opens = np.diff(clock // timeline.span, prepend=-1) > 0
    gaps[opens] = RESTART
    if not regular:
        raise OlskitError(
            f"AR({order}) errors need {order + 1} consecutive periods somewhere, but "
            f"`{public_name(timeline.time)}` has none. Number the periods 1, 2, 3, …."
        )
    likelihood = _Likelihood.of(lagged, regular, gaps, rows @ both, irregular)
    process = _prais(likelihood) if method == "prais" else _maximise(likelihood, method == "reml")
    innovations, variances, _, _ = process.filter(gaps, rows)
    opened = (innovations / np.sqrt(variances)[:, None])[irregular]
    step = partial(_whiten, history, process, clock[irregular], opened)
    final = regress(sample.then(step), solver)
    _, _, states, spreads = process.filter(gaps, (rows @ final.solution.residual.hi)[:, None])
    ends = np.flatnonzero(np.append(opens[1:], True))
    log_det = float(likelihood.whitened(process)[1])
    periods = clock[ends] % timeline.span + timeline.first
    units = _units(timeline, clock[ends])
    errors = ARErrors(process.partial, method, log_det, units, periods, states, spreads)
    return final, errors


def _units(timeline: Timeline, clock: Indices) -> Levels | None:
    return timeline.units and Levels(timeline.units.labels[clock // timeline.span])


def _standardised(block: Block) -> Matrix:
    dense = block.densified().dense
    return dense if block.precision is None else dense * np.sqrt(block.precision)[:, None]


@dataclass(frozen=True)
class _Last:
    rows: tuple[Indices, Matrix, Indices]

    def __add__(self, later: "_Last") -> "_Last":
        return later


def _summarise(history: History, both: Matrix, order: int, block: Block) -> Any:
    clock, rows = history(block)
    total = len(clock)
    regular = np.zeros(total, bool)
    regular[order:] = clock[order:] - clock[:-order] == order
    lagged = lagged_products(times(rows, both), regular, order)
    irregular = ~regular
    irregular[: total - block.size] = False
    at, end = _with_predecessors(irregular, order), slice(max(total - order, 0), total)
    last = _Last((clock[end], rows[end].copy(), irregular[end]))
    return lagged, int(regular.sum()), [(clock[at], rows[at], irregular[at])], last


def _with_predecessors(marked: Mask, order: int) -> Indices:
    wanted = marked.copy()
    for j in range(1, order + 1):
        wanted[:-j] |= marked[j:]
    return np.flatnonzero(wanted)


def _distinct(clock: Indices, rows: Matrix, irregular: Indices) -> tuple[Indices, Matrix, Indices]:
    distinct, first = np.unique(clock, return_index=True)
    return distinct, rows[first], np.unique(np.searchsorted(distinct, clock[irregular]))


def _whiten(
    history: History, process: Process, clocks: Indices, opened: Matrix, block: Block
) -> Block:
    clock, rows = history(block)
    whitened = quasi_difference(rows, process.phi)
    whitened *= process.innovation_variance**-0.5
    own = len(clock) - block.size
    span = slice(*np.searchsorted(clocks, [clock[own], clock[-1] + 1]))
    whitened[np.searchsorted(clock, clocks[span])] = opened[span]
    whitened = whitened[own:]
    if block.precision is not None:  # the weights are applied again by whoever sums the rows
        whitened /= np.sqrt(block.precision)[:, None]
    return block.holding(whitened)


def _residual_products(likelihood: _Likelihood, residual: Vector) -> Matrix:
    return np.einsum("a,iajb,b->ij", residual, likelihood.lagged, residual)  # type: ignore[no-any-return]


def _maximise(likelihood: _Likelihood, restricted: bool) -> Process:
    """Newton's method, which gives the last digit whatever the path. It seldom needs a search."""
    order = len(likelihood.lagged) - 1
    nudges = 1e-30j * np.eye(order)

    def value_and_gradient(angles: Vector) -> tuple[float, Vector]:
        values = np.array([likelihood.deviance(angles + nudge, restricted) for nudge in nudges])
        return values[0].real, values.imag * 1e30

    def newton(angles: Vector, most_step: float) -> Vector | None:
        size = np.inf
        for _ in range(20):
            if np.abs(angles).max() >= BOUNDARY - 1:
                raise _boundary_error()
            gradient = value_and_gradient(angles)[1]
            if size > 1e-3:  # nearer than this, the last curvature serves
                nearby = [value_and_gradient(angles + 1e-5 * e)[1] for e in np.eye(order)]
                inverse = np.linalg.pinv((nearby - gradient) * 1e5)
            step: Vector = inverse @ gradient
            size = np.abs(step).max()
            if size > most_step or (inverse[0, 0] <= 0 and most_step < np.inf):
                return None
            angles = np.asarray(angles - np.clip(step, -1, 1))
            if np.abs(step * (1 - np.tanh(angles) ** 2)).max() < 1e-11 and size < 1e-3:
                return angles
        return None

    def climb(start: Vector) -> Vector | None:
        if order == 1 and (angles := newton(start, SURE_STEP)) is not None:
            return angles
        from scipy.optimize import minimize

        limit = [(-BOUNDARY, BOUNDARY)] * order
        search = {"ftol": 1e-14, "gtol": 1e-7 / np.sqrt(likelihood.count), "maxiter": 500}
        near = minimize(value_and_gradient, start, jac=True, bounds=limit, options=search).x
        return newton(near, np.inf)

    products = likelihood.lagged[:, -1, :, -1]
    start = np.zeros(order)
    start[0] = np.arctanh(
        np.clip(products[0, 1] / max(products[:2, :2].max(), 1e-300), -0.99, 0.99)
    )
    angles = climb(start)
    if angles is not None:
        # Rows an even number of periods apart cannot tell a process from its mirror image, whose
        # odd lags have the other sign. So with gaps there may be a second, higher maximum there.
        mirrored = angles * (-1.0) ** np.arange(1, order + 1)
        height = likelihood.deviance(angles, restricted).real
        if likelihood.count * (likelihood.deviance(mirrored, restricted).real - height) < RIVAL:
            other = climb(mirrored)
            if other is not None and likelihood.deviance(other, restricted).real < height - 1e-12:
                angles = other
    if angles is None:
        raise OlskitError(
            f"The AR({order}) likelihood did not converge. Try a lower order, or ols() with "
            'vcov="HAC", which needs no model of the errors.'
        )
    return Process(np.tanh(angles))


def _prais(likelihood: _Likelihood) -> Process:
    """Alternate GLS with regressing each residual on the one before."""
    rho = 0.0
    for _ in range(PRAIS_STEPS):
        gram, _ = likelihood.whitened(Process(np.array([rho])))
        residual = np.append(-np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]), 1)
        products = _residual_products(likelihood, residual)
        previous, rho = rho, products[0, 1] / products[1, 1]
        if not abs(rho) < np.tanh(BOUNDARY - 1):
            raise _boundary_error()
        if abs(rho - previous) < 1e-13:
            return Process(np.array([rho]))
    raise OlskitError(f'Prais-Winsten did not converge in {PRAIS_STEPS:,} steps. Use method="ml".')


def _boundary_error() -> OlskitError:
    return OlskitError(
        "The AR errors have a root on the unit circle, so they are not stationary and levels "
        "cannot be modelled this way. Fit the differences, as in `diff(y) ~ diff(x)`."
    )


def _check_saved(errors: ARErrors) -> None:
    series, order = 1 if errors.units is None else len(errors.units), len(errors.partial)
    require_shape(errors.last_period, series)
    require_shape(errors.last_state, series, order)
    require_shape(errors.last_spread, series, order, order)


declare(
    ARErrors,
    "ar_errors",
    "partial method log_det units last_period last_state last_spread",
    check=_check_saved,
)
