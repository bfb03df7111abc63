"""Weights, groups and other metadata reach what scikit-learn's own classes hand them to."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn import linear_model as theirs
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from olskit import sklearn as ours

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 5))
Y = X[:, 0] + rng.normal(size=60)
W, COST = rng.exponential(size=(2, 60)) ** 2
GROUPS = np.arange(60) % 7
ALPHAS = [0.1, 3.0, 30.0, 300.0]
TIGHT = {"tol": 1e-13, "max_iter": 100_000}


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


def assert_same_choice(make, *names, x=X, **metadata):
    found, expected = (make(module).fit(x, Y, **metadata) for module in (ours, theirs))
    for name in ("alpha_", "coef_", *names):
        assert_allclose(getattr(found, name), getattr(expected, name), 1e-7, 1e-9, err_msg=name)


def costly_error(y, predicted, cost):
    return np.average(np.abs(y - predicted), weights=cost)


def mean_error(**request):
    return get_scorer("neg_mean_absolute_error").set_score_request(**request)


@pytest.mark.parametrize("cv", [None, 4])
@pytest.mark.parametrize(
    ("scorer", "metadata"),
    [
        (lambda: None, {}),
        (lambda: mean_error(sample_weight=True), {}),
        (lambda: mean_error(sample_weight=False), {}),
        (lambda: mean_error(sample_weight="cost"), {"cost": COST}),
        (lambda: make_scorer(costly_error).set_score_request(cost=True), {"cost": COST}),
    ],
    ids=["default", "asked", "declined", "alias", "other metadata"],
)
def test_a_scorer_gets_what_it_asked_for(routing, cv, scorer, metadata):
    def make(module):
        return module.RidgeCV(ALPHAS, cv=cv, scoring=scorer())

    assert_same_choice(make, "best_score_", sample_weight=W, **metadata)


@pytest.mark.parametrize("cv", [None, 4])
def test_weights_that_a_scorer_has_not_spoken_for_are_refused(routing, cv):
    with pytest.raises(UnsetMetadataPassedError):
        ours.RidgeCV(ALPHAS, cv=cv, scoring="r2").fit(X, Y, sample_weight=W)


@pytest.mark.parametrize("name", ["RidgeCV", "LassoCV"])
def test_metadata_that_nothing_asked_for_is_refused(routing, name):
    with pytest.raises(TypeError, match="groups"):
        getattr(ours, name)(cv=KFold(3)).fit(X, Y, groups=GROUPS)


@pytest.mark.parametrize(("name", "options"), [("RidgeCV", {}), ("LassoCV", TIGHT)])
def test_a_splitter_gets_its_groups_under_an_alias(routing, name, options):
    def make(module):
        splitter = GroupKFold(3).set_split_request(groups="firm")
        return getattr(module, name)(alphas=[0.01, 0.1, 30.0], cv=splitter, **options)

    assert_same_choice(make, sample_weight=W, firm=GROUPS)


@pytest.mark.parametrize("name", [name for name in ours.__all__ if name != "FormulaRegressor"])
def test_weights_are_routed_through_a_pipeline_and_an_outer_validation(routing, name):
    def scores(module):
        model = getattr(module, name)(**({"alpha": 0.1} if name in ("Lasso", "ElasticNet") else {}))
        model.set_params(**(TIGHT if "max_iter" in model.get_params() else {}))
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        steps = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        options = {"scoring": mean_error(sample_weight="cost"), "error_score": "raise"}
        metadata = {"sample_weight": W, "cost": COST, "groups": GROUPS}
        return cross_validate(steps, X, Y, cv=GroupKFold(2), params=metadata, **options)

    assert_allclose(scores(ours)["test_score"], scores(theirs)["test_score"], 1e-7)


def test_without_routing_a_scorer_that_takes_no_weights_is_warned_of_and_sees_the_frame():
    def on_positive_a(model, x, y):
        return -np.abs(model.predict(x) - y)[x["a"] > 0].mean()

    def make(module):
        return module.RidgeCV(ALPHAS, cv=3, scoring=on_positive_a)

    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.warns(UserWarning, match="does not support sample_weight") as caught:
        assert_same_choice(make, "best_score_", x=frame, sample_weight=W)
    assert len(caught) == 2


def test_without_routing_metadata_is_never_dropped_in_silence():
    with pytest.raises(ValueError, match="Nothing takes cost"):
        ours.RidgeCV().fit(X, Y, cost=COST)
