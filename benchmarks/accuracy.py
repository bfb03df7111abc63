"""Correct digits of the worst coefficient on NIST's Statistical Reference Datasets."""

import json

import numpy as np
import polars as pl
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import olskit as ok
from benchmarks.outside import REFERENCE, RSCRIPT, R
from benchmarks.tables import markdown
from tests.exact import digits


def correct_digits(data, certified):
    constant, y = certified["intercept"], data["y"].to_numpy().astype(float)
    x, terms = data.drop("y").to_numpy().astype(float), "."
    if "degree" in certified:
        x = x ** np.arange(1, certified["degree"] + 1)
        terms = f"poly(x, {certified['degree']}, raw=TRUE)"
    formula, design = f"y ~ {int(constant)} + {terms}", sm.add_constant(x) if constant else x
    fit, learnt = ok.ols(formula, data, vcov="classical"), LinearRegression(fit_intercept=constant)
    learnt.fit(x, y)
    answers = {
        "olskit": fit.coef,
        "statsmodels": sm.OLS(y, design).fit().params,
        "statsmodels, QR": sm.OLS(y, design).fit(method="qr").params,
        "scikit-learn": [*[learnt.intercept_] * constant, *learnt.coef_],
    }
    if RSCRIPT:
        columns = {name: data[name].to_numpy().astype(float) for name in data.columns}
        code = f"b <- coef(lm({formula}, d[c{(*data.columns,)}])); ifelse(is.na(b), 0, b)"
        answers["R lm"] = R(columns, code)().answer
    found = {name: max(0, digits(coef, certified["coef"])) for name, coef in answers.items()}
    return found | {"olskit's standard errors": digits(fit.se, certified["se"])}


def table(wanted):
    sets = json.loads((REFERENCE / "nist/certified.json").read_text())
    found = {
        name: correct_digits(pl.read_csv(REFERENCE / f"nist/{name}.csv"), certified)
        for name, certified in sets.items()
        if wanted(name)
    }
    tools = list(next(iter(found.values())))
    found["mean"] = {tool: np.mean([row[tool] for row in found.values()]) for tool in tools}
    rows = [[name, *(f"{row[tool]:.1f}" for tool in tools)] for name, row in found.items()]
    return markdown(["Set", *tools], rows)
