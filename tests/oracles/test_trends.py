"""Unit trends, against fixest's varying slopes."""

import numpy as np

import olskit as ok
from tests.oracles.stored import close, each_case, table


@each_case("trends")
def test_trends_agree_with_fixest(case):
    data, estimator = table("trends.csv"), ok.iv if case["formula"].count("~") > 1 else ok.ols
    for vcov in ("classical", "HC0", "CR1"):
        fit = estimator(case["formula"], data, vcov=vcov, weights="w" if case["weighted"] else None)
        recount = np.sqrt((len(data) - case["k"]) / fit.df_resid) if vcov == "classical" else 1
        close([fit.coef[name] for name in case["names"]], case["coef"])
        close([fit.se[name] / recount for name in case["names"]], case[vcov])
