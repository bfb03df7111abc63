"""Huber, MM and quantile fits against `rlm`, `lmrob` and `rq`."""

import numpy as np
import pytest

import olskit as ok
from tests.oracles.stored import answers, close, each_case, rows_of, table


def fitted(estimator, case, **options):
    return estimator(case["formula"], rows_of(case), weights=case.get("weights"), **options)


@each_case("huber")
def test_huber_is_rlm(case):
    fit = fitted(ok.robust, case, method="huber", vcov="classical")
    close([*fit.coef, fit.sigma], [*case["coef"], case["scale"]], 1e-6)
    close(fit.se, case["classical"], 1e-6)
    if "HC0" in case:
        close(fit.with_vcov("HC0").se, case["HC0"], 1e-6)


@each_case("mm")
def test_mm_is_lmrob(case):
    fit = fitted(ok.robust, case)
    close([*fit.coef, fit.sigma], [*case["coef"], case["scale"]], 1e-6)
    close(fit.robust_weights[:20], case["first_weights"], 0, 1e-6)


def test_with_many_rows_the_errors_of_mm_are_those_of_lmrob():
    case = answers("mm")["petersen"]
    close(fitted(ok.robust, case).se, case["se"], 0.005)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "bad"), [("hbk", range(1, 11)), ("wood", [4, 6, 8, 19])])
def test_mm_finds_the_bad_rows(name, bad, seed):
    case = answers("mm")[name]
    weights = ok.robust(case["formula"], table(case["data"]), seed=seed).robust_weights
    assert list(np.flatnonzero(weights < 0.5) + 1) == list(bad)


@each_case("quantile")
def test_the_least_loss_is_that_of_rq(case):
    fit, q = fitted(ok.quantile, case, q=case["q"]), case["q"]
    weights = rows_of(case)[case["weights"]].to_numpy() if "weights" in case else 1
    loss = np.sum(weights * fit.residuals * (q - (fit.residuals < 0)))
    close([loss, fit.to_dict()["objective"]], [case["objective"]] * 2, 1e-10)
    if "nid" in case:  # two estimates of one density, even in the far tail
        close(fit.se, case["nid"], 0.3)
