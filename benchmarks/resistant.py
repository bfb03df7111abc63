"""Quantile, Huber and MM fits with their standard errors. The coefficients must agree."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from statsmodels.robust.resistant_linear_model import RLMDetSMM

import olskit as ok
from benchmarks.outside import R, process
from benchmarks.race import Race

WIDTH = 10
FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(WIDTH))
OURS = {
    "Quantile": "ok.quantile(formula, data)",
    "Huber": "ok.robust(formula, data, method='huber')",
    "MM": "ok.robust(formula, data)",
}
# RLMDetSMM takes no formula, so y's column, the first, is made the constant.
THEIRS = {
    "Quantile": "smf.quantreg(formula, data).fit()",
    "Huber": "smf.rlm(formula, data).fit()",
    "MM": "RLMDetSMM(data['y'].values, data.assign(y=1.0).values).fit(h=105)",
}
# statsmodels stops its quantile fit early, and its MM scale divides by n where lmrob's has n − k.
SMALL_RTOL = {"Quantile": 1e-3, "Huber": 1e-4, "MM": 2e-2}
#: Job, rows, peer, its package, its call, the target, and the peer's own tolerance.
LARGE = [
    ("Quantile", 100_000, "rq pfn", "quantreg", "rq({}, data = d, method = 'pfn')", 2, 1e-5),
    ("Quantile", 1_000_000, "rq pfn", "quantreg", "rq({}, data = d, method = 'pfn')", 2, 1e-5),
    ("Huber", 1_000_000, "rlm", "MASS", "rlm({}, data = d)", 5, 1e-4),
    ("MM", 100_000, "lmrob", "robustbase", "lmrob({}, data = d)", 3, 1e-6),
]
FIRST_CALL = """
import json, sys, pandas as pd
{imports}
formula, data = {formula!r}, pd.read_csv(sys.argv[1])
fit = {call}
print(json.dumps([float(value) for value in (*fit.{coef}, *fit.{se})][:{count}]))
"""
IMPORTS = {
    "Quantile": "import statsmodels.formula.api as smf",
    "Huber": "import statsmodels.formula.api as smf",
    "MM": "from statsmodels.robust.resistant_linear_model import RLMDetSMM",
}


def columns(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(WIDTH, rows))
    y = 1 + x.sum(axis=0) + rng.standard_t(3, rows)
    return {"y": y} | {f"x{j}": x[j] for j in range(WIDTH)}


def _call(code, data, coef, se):
    names = {"ok": ok, "smf": smf, "RLMDetSMM": RLMDetSMM, "formula": FORMULA, "data": data}
    compiled = compile(code, "<benchmark>", "eval")

    def call():
        fit = eval(compiled, names)
        return np.append(getattr(fit, coef), getattr(fit, se))[: WIDTH + 1]

    return call


def _first_call(imports, code, path, coef, se):
    script = FIRST_CALL.format(
        imports=imports, formula=FORMULA, call=code, coef=coef, se=se, count=WIDTH + 1
    )
    return partial(process, [sys.executable, "-c", script, path])


def races(wanted):
    for job, rows, peer, package, code, target, rtol in LARGE:
        if wanted(*(labels := (job, "pandas", f"{rows:,} × {WIDTH}"))):
            data = columns(rows)
            ours = _call(OURS[job], pd.DataFrame(data), "coef", "se")
            theirs = R(data, f"coef({code.format(FORMULA)})", f"library({package})")
            yield Race(labels, ours, {peer: theirs}, target, rtol)
    small = pd.DataFrame(columns(200))
    with tempfile.TemporaryDirectory() as folder:
        small.to_csv(path := Path(folder) / "small.csv", index=False)
        for job, rtol in SMALL_RTOL.items():
            if wanted(*(labels := (job, "pandas", f"200 × {WIDTH}"))):
                theirs = _call(THEIRS[job], small, "params", "bse")
                ours = _call(OURS[job], small, "coef", "se")
                yield Race(labels, ours, {"statsmodels": theirs}, 1, rtol)
            if wanted(*(labels := (job, "first call", f"200 × {WIDTH}"))):
                theirs = _first_call(IMPORTS[job], THEIRS[job], path, "params", "bse")
                ours = _first_call("import olskit as ok", OURS[job], path, "coef", "se")
                yield Race(labels, ours, {"statsmodels": theirs}, 1, rtol)
