"""Each covariance from its textbook formula, with n × n matrices.

All are A·Ω·Aᵀ, where A = (XᵀX)⁻¹Xᵀ for the whitened rows and Ω estimates the errors' covariance.
A new one joins by an entry in `COVARIANCES`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.generated.design import DEPENDENT, constants


@dataclass(frozen=True)
class Covariance:
    vcov: str
    omega: Callable  # a solved reference → Ω, with NaN nowhere
    cluster: tuple = ()
    lags: int | None = None
    #: → the directions of the rows, as columns, in which the errors cannot be seen.
    blind: Callable | None = None
    df: Callable | None = lambda s: s.n - s.k  # of its t statistics; None if each has its own
    #: → the groups that it leaves out in turn, if each contrast has Hansen's adjustment.
    jackknifed: Callable | None = None

    @property
    def options(self):
        cluster = {"cluster": list(self.cluster)} if self.cluster else {}
        return {"vcov": self.vcov} | cluster | ({"lags": self.lags} if self.lags else {})


def same(labels):
    return labels[:, None] == labels


def count(labels):
    return len(set(labels))


def classical(s):
    return np.eye(s.n) * (s.dispersion or (s.e @ s.e) / (s.n - s.k))


def hc0(s):
    return np.diag(s.e**2)


def hc1(s):
    return hc0(s) * s.n / (s.n - s.k)


def _rows_apart(s):
    return np.arange(s.n)


def _firms(s):
    return s.rows["firm"]


def _spectra(s, labels):
    """For each group, its rows and the eigenvalues and eigenvectors of its block of I − H."""
    free = np.eye(s.n) - s.hat
    for label in set(labels):
        at = np.flatnonzero(labels == label)
        yield at, *np.linalg.eigh(free[np.ix_(at, at)])


def adjusted(groups, power):
    """Each group's residuals times (I − H)^−power: HC2 and CR2 for ½, HC3 and CR3 for 1."""

    def omega(s):
        e = np.zeros(s.n)
        for at, values, vectors in _spectra(s, groups(s)):
            values, vectors = values[values > DEPENDENT], vectors[:, values > DEPENDENT]
            e[at] = vectors @ (values**-power * (vectors.T @ s.e[at]))
        return np.outer(e, e) * same(groups(s))

    return omega


def fitted_exactly(groups):
    def blind(s):
        return np.hstack(
            [
                np.eye(s.n)[:, at] @ vectors[:, values <= DEPENDENT]
                for at, values, vectors in _spectra(s, groups(s))
            ]
        )

    return blind


def hansen(s, labels, loadings):
    """For each row uᵀ of `loadings`, the jackknife's expected variance over uᵀu, and its df."""
    scaling, groups = np.zeros((s.n, s.n)), labels[:, None] == np.unique(labels)
    for at, values, vectors in _spectra(s, labels):
        seen = values > DEPENDENT
        scaling[np.ix_(at, at)] = vectors[:, seen] / values[seen] @ vectors[:, seen].T
    for u in loadings:
        w = (scaling @ u)[:, None] * groups
        b = w.T @ (np.eye(s.n) - s.hat) @ w
        yield b.trace() / (u @ u), b.trace() ** 2 / (b**2).sum()


def cr3(s):
    clusters = count(_firms(s))
    return adjusted(_firms, 1)(s) * (clusters - 1) / clusters


def cr1(*names):
    """Cameron, Gelbach and Miller (2011). Effects nested in a cluster count as one parameter."""

    def one_way(s, together):
        clusters = round((1 / together.sum(axis=0)).sum())
        return np.outer(s.e, s.e) * together * clusters / (clusters - 1)

    def omega(s):
        ways = [same(s.rows[name]) for name in names]
        total = sum(one_way(s, way) for way in ways)
        if len(ways) == 2:
            total -= one_way(s, ways[0] & ways[1])
        crossing = [name for name in s.absorbed if name not in names]
        k = s.slopes + constants(crossing, s.rows, np.arange(s.n)).shape[1]
        return total * (s.n - 1) / (s.n - k)

    return Covariance("CR1", omega, names, df=lambda s: min(count(s.rows[n]) for n in names) - 1)


def _bartlett(s, lags):
    apart = np.abs(s.rows["period"][:, None] - s.rows["period"])
    return np.outer(s.e, s.e) * np.maximum(1 - apart / (lags + 1), 0)


def newey_west(lags):
    def omega(s):
        return _bartlett(s, lags) * same(_firms(s)) * s.n / (s.n - s.k)

    return Covariance("HAC", omega, lags=lags)


def driscoll_kraay(lags):
    def omega(s):
        periods = count(s.rows["period"])
        return _bartlett(s, lags) * periods / (periods - 1) * (s.n - 1) / (s.n - s.k)

    return Covariance("DK", omega, lags=lags, df=lambda s: count(s.rows["period"]) - 1)


COVARIANCES = {
    "classical": Covariance("classical", classical),
    "HC0": Covariance("HC0", hc0),
    "HC1": Covariance("HC1", hc1),
    "HC2": Covariance("HC2", adjusted(_rows_apart, 0.5), blind=fitted_exactly(_rows_apart)),
    "HC3": Covariance("HC3", adjusted(_rows_apart, 1), blind=fitted_exactly(_rows_apart)),
    "CR1": cr1("firm"),
    "CR1 by shop": cr1("shop"),
    "CR1 both ways": cr1("firm", "shop"),
    "CR2": Covariance("CR2", adjusted(_firms, 0.5), ("firm",), df=None),
    "CR3": Covariance(
        "CR3", cr3, ("firm",), blind=fitted_exactly(_firms), df=lambda s: count(_firms(s)) - 1
    ),
    "default": Covariance("auto", cr3, ("firm",), None, fitted_exactly(_firms), None, _firms),
    "HAC": newey_west(2),
    "long HAC": newey_west(10),
    "DK": driscoll_kraay(3),
}
