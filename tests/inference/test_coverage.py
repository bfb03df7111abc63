"""Short runs of the simulations. With 150 draws, 88% is four standard errors below 95%."""

import pytest

from simulations.efficiency import SETTINGS, efficiency
from simulations.interval_coverage import DESIGNS, coverage

DRAWS, FLOOR = 150, 0.88


@pytest.mark.parametrize("name", ["3 treated rows of 300", "50 clusters, log-normal x"])
def test_default_intervals_cover_where_hc1_does_not(name):
    (design,) = (design for design in DESIGNS if design.name == name)
    found = coverage(design, DRAWS)
    assert found["Default"] > FLOOR > found["HC1"]


@pytest.mark.parametrize("setting", SETTINGS)
def test_wls_and_gls_beat_ols_and_cover(setting):
    _, *others = efficiency(setting, DRAWS).values()
    assert all(ratio < 0.7 and covered > FLOOR for ratio, covered in others)
