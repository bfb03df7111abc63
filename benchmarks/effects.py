"""Average slopes with their standard errors, given a fit.

R's marginaleffects is left out: it takes a minute, 200 times as long as statsmodels.
"""

from functools import partial

import numpy as np
import polars as pl
import statsmodels.api as sm

import olskit as ok
from benchmarks.glm import simulated
from benchmarks.race import Race


def races(wanted):
    labels = "average slopes of a logit", "polars", "200k × 10"
    if not wanted(*labels):
        return
    columns = simulated("binomial", 200_000, 10)
    frame, terms = pl.DataFrame(columns), list(columns)[1:]
    formula = f"y ~ {' + '.join(terms)}"
    fit = ok.logit(formula, frame, vcov="classical")
    theirs = sm.Logit(columns["y"], sm.add_constant(frame.drop("y").to_numpy())).fit(disp=0)
    yield Race(labels, partial(by_olskit, fit), {"statsmodels": partial(by_statsmodels, theirs)}, 5)


def by_olskit(fit):
    found = fit.effects()
    return np.append(found["estimate"], found["se"])


def by_statsmodels(fit):
    found = fit.get_margeff()
    return np.append(found.margeff, found.margeff_se)
