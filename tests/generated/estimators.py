"""Each estimator's call, and its answer from the textbook.

A new one joins by an entry in `ESTIMATORS`, whose `solve` takes a `Problem`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog, minimize_scalar

import olskit as ok
from tests.generated.covariances import COVARIANCES, same
from tests.generated.design import DEPENDENT, columns

ARITHMETIC = 1e-8
SEARCHED = 2e-5  # where a likelihood is maximised or a descent is stopped


@dataclass(frozen=True)
class Problem:
    """The rows used. X starts with the intercept, or with the absorbed effects' dummies."""

    X: np.ndarray
    y: np.ndarray
    w: np.ndarray
    rows: dict

    def columns(self, *terms):
        return columns(terms, self.rows, np.arange(len(self.y)))


@dataclass(frozen=True)
class Solution:
    coef: np.ndarray
    #: The whitened regressors and residuals, from which the covariances are made.
    X: np.ndarray | None = None
    e: np.ndarray | None = None
    #: The slope of each score in its residual, where that is not 1.
    curvature: np.ndarray | None = None


def _whitened(p, root, regressors=None):
    X = root @ (p.X if regressors is None else regressors)
    coef = np.linalg.lstsq(X, root @ p.y)[0]
    return Solution(coef, X, root @ (p.y - p.X @ coef))


def least_squares(p):
    return _whitened(p, np.diag(np.sqrt(p.w)))


def two_stages(p):
    """The last column is endogenous."""
    root, Z = np.diag(np.sqrt(p.w)), np.hstack([p.X[:, :-1], p.columns("z1", "z2")])
    return _whitened(p, root, Z @ np.linalg.lstsq(root @ Z, root @ p.X)[0])


def feasible_wls(p):
    """log e² is regressed on log v, leaving out rows that their own dummy fits."""
    e, V = least_squares(p).e, np.column_stack([np.ones(len(p.y)), p.columns("log(v)")])
    useful = np.abs(e) > DEPENDENT
    slopes = np.linalg.lstsq(V[useful], np.log(e[useful] ** 2))[0]
    return _whitened(p, np.diag(np.sqrt(p.w / np.exp(V @ slopes))))


def ar1_errors(p):
    """GLS with correlations ρ^|t − s| within firms, at the ρ of greatest profile likelihood."""
    apart = np.abs(p.rows["period"][:, None] - p.rows["period"]).astype(int)
    together = same(p.rows["firm"])

    def root(rho):
        return np.linalg.inv(np.linalg.cholesky(together * rho**apart)) * np.sqrt(p.w)

    def deviance(rho):
        whiten = root(rho)
        e = _whitened(p, whiten).e
        return len(e) * np.log(e @ e) - 2 * np.log(np.diag(whiten)).sum()

    # With gaps the likelihood may have a maximum of each sign.
    halves = (-0.99, 0), (0, 0.99)
    found = [minimize_scalar(deviance, bounds=half, options={"xatol": 1e-8}) for half in halves]
    return _whitened(p, root(min(found, key=lambda peak: peak.fun).x))


def _penalised(slopes_of):
    """Slopes are found for centred columns of unit variance. The intercept is free."""

    def solve(p):
        share = p.w / p.w.sum()
        means = share @ p.X[:, 1:]
        scales = np.sqrt(share @ (p.X[:, 1:] - means) ** 2)
        Z = (p.X[:, 1:] - means) / scales
        slopes = slopes_of(Z.T * p.w @ Z, Z.T * p.w @ p.y, p.w.sum()) / scales
        return Solution(np.append(share @ p.y - means @ slopes, slopes))

    return solve


def ridge(alpha):
    return _penalised(lambda gram, zy, _: np.linalg.solve(gram + alpha * np.eye(len(zy)), zy))


def elastic_net(alpha, l1_ratio):
    """Coordinate descent (Friedman, Hastie and Tibshirani, 2010)."""

    def descend(gram, zy, total):
        b, before = np.zeros(len(zy)), np.inf
        while np.abs(b - before).max() > 1e-13:
            before = b.copy()
            for j in range(len(b)):
                free = b[j] + (zy[j] - gram[j] @ b) / total
                shrunk = np.sign(free) * max(abs(free) - alpha * l1_ratio, 0)
                b[j] = shrunk / (1 + alpha * (1 - l1_ratio))
        return b

    return _penalised(descend)


def huber(p):
    """Reweighted least squares, with the scale taken afresh from the MAD at each step."""
    X, y = p.X * np.sqrt(p.w)[:, None], p.y * np.sqrt(p.w)
    coef, before = np.linalg.lstsq(X, y)[0], np.inf
    while np.abs(coef - before).max() > 1e-13:
        before, e = coef, y - X @ coef
        bound = 1.345 * np.median(np.abs(e)) / 0.6745
        root = np.sqrt(bound / np.maximum(np.abs(e), bound))
        coef = np.linalg.lstsq(X * root[:, None], y * root)[0]
    if np.linalg.matrix_rank(X[np.abs(e) <= bound]) < X.shape[1]:
        pytest.skip("every row of a rare level is clipped, so the estimate is not unique")
    return Solution(coef, X, e.clip(-bound, bound), 1.0 * (np.abs(e) <= bound))


def check_loss(q):
    """The coefficients are the multipliers of the dual programme."""

    def solve(p):
        bounds = np.column_stack([(q - 1) * p.w, q * p.w])
        return Solution(-linprog(-p.y, A_eq=p.X.T, b_eq=0 * p.X[0], bounds=bounds).eqlin.marginals)

    return solve


@dataclass(frozen=True)
class Family:
    """A GLM's response, which is made from y; its mean and that mean's slope; and its variance."""

    written: str
    response: Callable
    mean: Callable
    slope: Callable
    variance: Callable
    dispersion: float | None = 1.0  # None if it is estimated

    def solve(self, p):
        """Fisher scoring (McCullagh and Nelder, 1989, section 2.5), with short steps."""
        y, coef = self.response(p.y), np.zeros(p.X.shape[1])
        for _ in range(2_000):
            mean, slope = self.mean(p.X @ coef), self.slope(p.X @ coef)
            root = np.sqrt(p.w / self.variance(mean))
            X, e = p.X * (root * slope)[:, None], root * (y - mean)
            step = np.linalg.lstsq(X, e)[0]
            coef, length = coef + step / max(np.abs(p.X @ step).max(), 1), np.abs(p.X @ step).max()
            if length < 1e-12:
                return Solution(coef, X, e)
        raise AssertionError("the reference did not converge")


AMOUNT = "sqrt(1 + y^2)", lambda y: np.sqrt(1 + y**2)
SHARE = "I((1 + y^2) / (9 + y^2))", lambda y: (1 + y**2) / (9 + y**2)
POISSON = Family(*AMOUNT, np.exp, np.exp, lambda mean: mean)
GAMMA = Family(*AMOUNT, np.exp, np.exp, np.square, None)
LOGIT = Family(*SHARE, stats.logistic.cdf, stats.logistic.pdf, lambda p: p * (1 - p))
PROBIT = Family(*SHARE, stats.norm.cdf, stats.norm.pdf, LOGIT.variance)


@dataclass(frozen=True)
class Estimator:
    call: Callable
    solve: Callable
    options: dict = field(default_factory=dict)
    absorbed: tuple = ()
    endogenous: tuple = ()
    reads: tuple = ()  # terms that must be present besides the regressors: instruments, say
    covariances: tuple = tuple(COVARIANCES)  # those that the manual offers; () if it has none
    timed: bool = False
    updates: bool = False
    intervals: bool = False  # whether predictions have them
    tolerance: float = ARITHMETIC
    family: Family | None = None

    @property
    def audited(self):
        return not self.family and self.call not in (ok.robust, ok.quantile)


INSTRUMENTED = {"endogenous": ("d",), "reads": ("d", "z1", "z2")}
ESTIMATORS = {
    "ols": Estimator(ok.ols, least_squares, updates=True, intervals=True),
    "qr": Estimator(ok.ols, least_squares, {"solver": "qr"}, updates=True, intervals=True),
    "absorbed": Estimator(ok.ols, least_squares, absorbed=("firm",)),
    "absorbed twice": Estimator(ok.ols, least_squares, absorbed=("firm", "shop")),
    "iv": Estimator(ok.iv, two_stages, **INSTRUMENTED, intervals=True),
    "absorbed iv": Estimator(ok.iv, two_stages, absorbed=("firm",), **INSTRUMENTED),
    "feasible wls": Estimator(
        ok.gls, feasible_wls, {"variance": "log(v)"}, reads=("log(v)",), intervals=True
    ),
    "ar": Estimator(
        ok.gls, ar1_errors, {"ar": 1}, covariances=("classical",), timed=True, tolerance=SEARCHED
    ),
    "logit": Estimator(ok.logit, LOGIT.solve, intervals=True, family=LOGIT),
    "probit": Estimator(
        ok.glm, PROBIT.solve, {"family": "binomial", "link": "probit"}, ("firm",), family=PROBIT
    ),
    "poisson": Estimator(ok.poisson, POISSON.solve, absorbed=("firm", "shop"), family=POISSON),
    "gamma": Estimator(ok.glm, GAMMA.solve, {"family": "gamma"}, intervals=True, family=GAMMA),
    "huber": Estimator(
        ok.robust, huber, {"method": "huber"}, covariances=("HC0", "HC1", "CR1", "HAC", "DK")
    ),
    "quantile": Estimator(ok.quantile, check_loss(0.371), {"q": 0.371}, covariances=()),
    "ridge": Estimator(ok.ridge, ridge(7.0), {"alpha": 7.0}, covariances=()),
    "elastic net": Estimator(
        ok.lasso,
        elastic_net(0.1, 0.7),
        {"alpha": 0.1, "l1_ratio": 0.7},
        covariances=(),
        tolerance=SEARCHED,
    ),
}
