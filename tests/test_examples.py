"""Each example runs, saves its figure, and teaches what it says it does."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from examples import california, engel_audit, gauss_markov, three_routes
from tests.reference import reference

SAMPLES = 200


def run(example, figure, folders, *arguments):
    folder = folders.mktemp("figures")
    found = example.main([*arguments, "--figures", str(folder)])
    assert (folder / figure).read_bytes().startswith(b"\x89PNG")
    return found


@pytest.fixture(scope="module")
def housing(tmp_path_factory):
    path = str(reference("california/california.csv"))
    return run(california, "california.png", tmp_path_factory, path, "--resamples", "25")


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    return run(three_routes, "three-routes.png", tmp_path_factory)


@pytest.fixture(scope="module")
def theorem(tmp_path_factory):
    return run(gauss_markov, "gauss-markov.png", tmp_path_factory, "--samples", str(SAMPLES))


def test_housing_residuals_fan_out(housing):
    low, middle, high = housing["spread"]
    assert low < middle < high > 1.4 * low


def test_a_near_copy_inflates_its_own_pair_alone(housing):
    before, after = housing["fit"].vif(), housing["inflated"].vif()
    assert max(before.values()) < 10
    assert min(after.pop("MedInc"), after.pop("MedInc2")) > 1e7
    assert after == pytest.approx({term: before[term] for term in after}, rel=0.01)


def test_the_coefficient_explodes_across_resamples_and_ridge_steadies_it(housing):
    plain, copied, ridge = (draws.std() for draws in housing["draws"].values())
    assert copied > 300 * plain
    assert ridge < 2 * plain


def test_ridge_halves_the_effect_and_only_the_sum_is_identified(housing):
    plain, _, ridge = housing["draws"].values()
    assert ridge.mean() == pytest.approx(plain.mean() / 2, rel=0.1)
    assert_allclose(housing["combined"], [plain, plain], atol=0.002)


def test_without_a_path_the_housing_data_comes_from_scikit_learn(monkeypatch):
    from sklearn.utils import Bunch

    found = Bunch(feature_names=["MedInc", "HouseAge"], data=np.eye(2), target=np.array([3.0, 4.0]))
    monkeypatch.setattr("sklearn.datasets.fetch_california_housing", lambda: found)
    assert california.load().row(1, named=True) == {"MedInc": 0, "HouseAge": 1, "MedHouseVal": 4}


def test_the_routes_agree_and_then_part(routes):
    normal, qr, svd, auto = routes["digits"].values()
    assert min(normal[0], qr[0], svd[0], auto[0]) > 14
    assert not normal[5] > min(qr[5], svd[5]) - 3
    assert np.isnan(normal[10]) and min(qr[10], svd[10]) > 5
    assert auto[:11].min() > 11


def test_three_points_give_nine_sevenths_by_projection(routes):
    line, x = routes["line"], np.array([1, 2, 3])
    assert line.coef["x"] == pytest.approx(9 / 7, rel=1e-14)
    assert_allclose(line.projection.to_dense(), np.outer(x, x) / 14)
    assert line.residuals @ x == pytest.approx(0, abs=1e-13)


def test_a_duplicate_is_aliased_or_shares_the_slope(routes):
    assert_allclose(np.asarray(routes["aliased"].coef), [9 / 7, np.nan])
    assert_allclose(np.asarray(routes["shortest"].coef), [9 / 14, 9 / 14])


def bias(estimates):
    """In standard errors of the simulation."""
    return abs(estimates.mean() - gauss_markov.SLOPE) / estimates.std() * SAMPLES**0.5


def test_ols_is_unbiased_with_the_textbook_variance_and_beats_a_rival(theorem):
    draws = theorem["draws"]["All five hold"]
    assert max(bias(draws.slopes), bias(draws.rival)) < 3
    assert draws.slopes.std() == pytest.approx(theorem["theory"], rel=3 / (2 * SAMPLES) ** 0.5)
    assert draws.rival.std() > 1.05 * draws.slopes.std()
    assert draws.covered.mean() > 0.9


@pytest.mark.parametrize("world", ["Not linear", "Not exogenous"])
def test_a_wrong_mean_biases_the_estimate(theorem, world):
    draws = theorem["draws"][world]
    assert bias(draws.slopes) > 20 and bias(draws.rival) < 3


def test_collinearity_widens_intervals_but_leaves_them_honest(theorem):
    draws = theorem["draws"]["Nearly collinear"]
    assert bias(draws.slopes) < 3 and draws.covered.mean() > 0.9
    assert draws.slopes.std() > 4 * theorem["theory"]


@pytest.mark.parametrize("world", ["Unequal variances", "Correlated errors"])
def test_non_spherical_errors_spoil_the_interval_and_not_the_estimate(theorem, world):
    draws = theorem["draws"][world]
    assert bias(draws.slopes) < 3 and draws.covered.mean() < 0.9
    assert draws.se.mean() < 0.8 * draws.slopes.std()
    assert draws.rival.std() < draws.slopes.std()


def test_noise_columns_raise_r2_and_not_adjusted_r2(theorem):
    _, r2, adjusted = theorem["junk"]
    assert (np.diff(r2) > 0).all() and r2[-1] > r2[0] + 0.25
    assert np.ptp(adjusted) < 0.05


def test_engels_households_spend_less_alike_as_they_grow_richer(tmp_path_factory):
    audit = run(engel_audit, "engel-audit.png", tmp_path_factory)
    assert audit["homoscedasticity"].status in ("matters", "handled")
    assert 137 in audit["influence"].rows


def test_california_says_what_it_lacks(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    for arguments in [], [str(tmp_path / "absent.csv")]:
        with pytest.raises(SystemExit, match="2"):
            california.main(arguments)
        assert "could not get the data" in capsys.readouterr().err
