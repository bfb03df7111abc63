"""A seed becomes a case: one choice along every axis."""

from dataclasses import dataclass

import numpy as np

from tests.generated.covariances import COVARIANCES
from tests.generated.design import CONDITIONS, TERMS
from tests.generated.estimators import ESTIMATORS
from tests.generated.follow_ups import FOLLOW_UPS
from tests.generated.model import Model
from tests.generated.rows import MISSING, RARE, TIMES, draw_rows, take
from tests.generated.shortcuts import SHORTCUTS
from tests.generated.sources import NOT_IN_TEXT, SOURCES

WEIGHTS = {
    "none": {},
    "weights": {"weights": "w"},
    "freq": {"freq": "f"},
    "both": {"weights": "w", "freq": "f"},
}
FORMULAS = [
    ("x", "log(v)"),
    ("x", "g"),
    ("x", "log(v)", "g"),
    ("x", "C(g, ref='c')"),
    ("x", "g", "x:d"),
    ("x", "g", "lag(x)"),
    ("x", "lag(y, 2)", "diff(v)"),
    ("x", "impute(v)", "C(g, missing='none', min_count=4)"),
    ("asinh(x)", "floor(pi * v)", "C(g, Sum)"),
    ("x", "year(day)", "quarter(day)"),
    ("x", "C(g, levels=['e', 'd', 'cc', 'c', 'b', 'a'])", "i(quarter(day), v, ref=[1, 3])"),
    ("x", "lag(x, 1:2)", "lead(v, 2)"),
]


@dataclass(frozen=True)
class Case:
    """Names alone, so that a failure prints as something that can be pasted into a test."""

    seed: int
    estimator: str
    covariance: str | None
    terms: tuple
    weights: str
    missing: tuple
    rare: str
    time: str | None
    source: str
    shuffled: bool
    follow_up: str
    shortcuts: tuple
    where: str | None = None

    @property
    def model(self):
        estimator, covariance = ESTIMATORS[self.estimator], COVARIANCES.get(self.covariance)
        weights = WEIGHTS[self.weights]
        return Model(estimator, self.terms, covariance, weights, bool(self.time), where=self.where)

    def rows(self):
        rng = np.random.default_rng([self.seed, 1])
        rows = draw_rows(rng)
        RARE[self.rare](rows, rng)
        for name in self.missing:
            MISSING[name](rows, rng)
        return take(rows, rng.permutation(len(rows["y"]))) if self.shuffled else rows


def draw(seed):
    """Estimators and covariances take turns, so that every pair comes up. The rest is by lot."""
    rng = np.random.default_rng(seed)

    def one_of(choices):
        return list(choices)[rng.integers(len(choices))]

    turn, at = divmod(seed, len(ESTIMATORS))
    name, estimator = list(ESTIMATORS.items())[at]
    offered = estimator.covariances
    covariance = offered[turn % len(offered)] if offered else None
    terms, source = one_of(FORMULAS), one_of(SOURCES)
    if estimator.endogenous:
        terms = tuple(term for term in terms if term != "x:d")
    serial = estimator.timed or (covariance and COVARIANCES[covariance].lags)
    ordered = serial or any(TERMS[term].timed for term in terms)
    times = [time for time in TIMES if not (SOURCES[source].text and time in NOT_IN_TEXT)]
    choices = {
        "weights": one_of(["none", "weights"] if ordered else WEIGHTS),
        "missing": tuple(kind for kind in MISSING if rng.random() < 0.4),
        "rare": one_of(RARE),
        "time": one_of(times) if ordered or rng.random() < 0.3 else None,
        "shuffled": bool(rng.random() < 0.5) and not SOURCES[source].streams,
        "shortcuts": one_of([*((name,) for name in SHORTCUTS), tuple(SHORTCUTS)]),
        "where": one_of([None, None, *CONDITIONS]),
    }
    case = {"seed": seed, "estimator": name, "covariance": covariance, "terms": terms}
    case |= choices | {"source": source}
    model = Case(**case, follow_up="").model
    possible = [name for name, f in FOLLOW_UPS.items() if f.applies(model) for _ in range(f.lots)]
    return Case(**case, follow_up=one_of(possible))
