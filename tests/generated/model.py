"""A model: the call that olskit gets, and the answer that it must give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from tests.generated.covariances import Covariance, hansen
from tests.generated.design import DEPENDENT, TERMS, columns, constants, used_rows
from tests.generated.estimators import Estimator, Problem
from tests.generated.rows import take

ORDER = {"time": "t", "unit": "firm"}


@dataclass(frozen=True)
class Model:
    estimator: Estimator
    terms: tuple
    covariance: Covariance | None
    weights: dict  # option → column
    timed: bool
    drop_rows: tuple = ()
    where: str | None = None

    @property
    def cluster(self):
        return self.covariance.cluster if self.covariance else ()

    @property
    def lagged(self):
        return any(TERMS[term].timed for term in self.terms)

    @property
    def formula(self):
        estimator = self.estimator
        response = estimator.family.written if estimator.family else "y"
        parts = [f"{response} ~ {' + '.join(self.terms)}", " + ".join(estimator.absorbed)]
        for name in estimator.endogenous:
            parts.append(f"{name} ~ {' + '.join(z for z in estimator.reads if z != name)}")
        return " | ".join(filter(None, parts))

    @property
    def options(self):
        options = self.estimator.options | self.weights | (ORDER if self.timed else {})
        options |= {"drop_rows": list(self.drop_rows)} if self.drop_rows else {}
        options |= {"where": self.where} if self.where else {}
        return options | (self.covariance.options if self.covariance else {})

    def fit(self, data):
        return self.estimator.call(self.formula, data, **self.options)


class Reference:
    """The dense answer. NaN in it is planted: it marks what these rows cannot tell."""

    def __init__(self, model, rows, used=None):
        self.model, self.absorbed = model, model.estimator.absorbed
        self.used = used = used_rows(model, rows) if used is None else used
        self.rows = take(rows, used)
        regressors = columns(model.terms + model.estimator.endogenous, rows, used)
        self.design = np.hstack([constants(self.absorbed, rows, used), regressors])
        self.slopes, (self.n, self.k) = regressors.shape[1], self.design[used].shape
        self.shown = slice(self.k - self.slopes if self.absorbed else 0, None)
        w = self.rows["w"] if "weights" in model.weights else np.ones(self.n)
        problem = Problem(self.design[used], self.rows["y"], w, self.rows)
        self.solution = model.estimator.solve(problem)
        self.e = self.solution.e
        self.predictions = self.design @ self.solution.coef  # for every row, used or not
        self.observed, self.gradients, self.dispersion = rows["y"], self.design, None
        if family := model.estimator.family:
            self.gradients = self.design * family.slope(self.predictions)[:, None]
            self.observed, self.predictions = (
                family.response(rows["y"]),
                family.mean(self.predictions),
            )
            self.dispersion = family.dispersion

    @cached_property
    def inverse(self):
        X, curvature = self.solution.X, self.solution.curvature
        return np.linalg.pinv(X) if curvature is None else np.linalg.solve(X.T * curvature @ X, X.T)

    @cached_property
    def hat(self):
        return self.solution.X @ self.inverse

    def se_of(self, combinations):
        """The standard error of each row's combination of the coefficients."""
        covariance, loadings = self.model.covariance, combinations @ self.inverse
        variance = (loadings @ covariance.omega(self) * loadings).sum(axis=1)
        # Two-way variances can be negative, and any is zero for a row that its own dummy fits.
        unknown = variance < DEPENDENT * np.mean(self.e**2) * (loadings**2).sum(axis=1)
        if covariance.blind:
            unknown |= (np.abs(loadings @ covariance.blind(self)) > DEPENDENT).any(axis=1)
        return np.sqrt(np.where(unknown, np.nan, variance))

    def answers(self):
        """Attribute of a fit → its value."""
        found = {"nobs": self.n, "coef": self.solution.coef[self.shown]}
        if covariance := self.model.covariance:
            found |= {"df_resid": self.n - self.k, "se": self.se_of(np.eye(self.k)[self.shown])}
            if covariance.df:
                normal = self.dispersion and not covariance.cluster and covariance.vcov != "DK"
                df = np.inf if normal else covariance.df(self)
                found["p"] = 2 * stats.t.sf(abs(found["coef"] / found["se"]), df)
            elif covariance.jackknifed:
                labels = covariance.jackknifed(self)
                mean, df = np.array([*hansen(self, labels, self.inverse[self.shown])]).T
                bias = np.sqrt(mean * (1 - 1 / len(set(labels))))
                found["p"] = 2 * stats.t.sf(abs(bias * found["coef"] / found["se"]), df)
        return found
