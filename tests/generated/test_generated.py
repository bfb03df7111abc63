"""Generated fits give the dense reference's answer, by every path.

`OLSKIT_SEEDS=5000` runs that many seeds, and `OLSKIT_SEEDS=5000:9000` a range of them. A failure
prints its `Case`, which `run` takes.
"""

import os
from itertools import product

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tests.generated import shortcuts
from tests.generated.cases import FORMULAS, WEIGHTS, draw
from tests.generated.estimators import ESTIMATORS
from tests.generated.follow_ups import FOLLOW_UPS
from tests.generated.rows import MISSING, RARE, TIMES
from tests.generated.sources import SOURCES
from tests.generated.trial import Trial, assert_close

USUAL_SEEDS = 520
SEEDS = range(*map(int, os.environ.get("OLSKIT_SEEDS", str(USUAL_SEEDS)).split(":")))


@pytest.fixture(scope="module", autouse=True)
def serial_reference():
    """On matrices this small, BLAS's other threads only spin."""
    with threadpool_limits(1):
        yield


def attempt(case, source, taken, folder):
    trial = Trial(case, SOURCES[source], folder)
    with shortcuts.only(taken):
        fit = trial.model.fit(trial.hold(trial.rows))
        reference = trial.check_fit("fit", fit, trial.model)
        FOLLOW_UPS[case.follow_up].run(trial, fit, reference)
    return trial.seen


def run(case, folder):
    plain = attempt(case, "polars", (), folder)
    quick = attempt(case, case.source, case.shortcuts, folder)
    assert list(quick) == list(plain)
    for what, expected in plain.items():
        if isinstance(expected, str):
            assert quick[what] == expected, what
        else:
            assert_close(quick[what], expected, 10 * case.model.estimator.tolerance, what)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_fit_matches_the_reference_and_the_plain_path(seed, tmp_path):
    case = draw(seed)
    print(case)
    run(case, tmp_path)


def test_the_usual_seeds_reach_every_choice():
    cases = [draw(seed) for seed in range(USUAL_SEEDS)]

    def reached(*axes):
        return {tuple(getattr(case, axis) for axis in axes) for case in cases}

    for name, estimator in ESTIMATORS.items():
        assert reached("estimator", "covariance") >= set(product([name], estimator.covariances))
    assert reached("source", "rare") >= set(product(SOURCES, RARE))
    assert reached("follow_up", "weights") >= set(product(FOLLOW_UPS, WEIGHTS))
    assert reached("time") >= set(product(TIMES))
    assert reached("terms") >= set(product(FORMULAS))
    assert len(reached("missing")) == 2 ** len(MISSING)


@pytest.mark.parametrize(
    ("found", "expected"),
    [([np.nan, 1], [2, 1]), ([2, 1], [np.nan, 1]), ([1 + 1e-6], [1]), ([1, 1], [1])],
)
def test_the_comparison_can_fail(found, expected):
    with pytest.raises(AssertionError):
        assert_close(found, expected, 1e-8, "")
