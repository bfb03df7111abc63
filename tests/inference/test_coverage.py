"""Short runs of the simulations. With 150 draws, 88% is four standard errors below 95%."""

import pytest

from simulations.efficiency import SETTINGS, efficiency
from simulations.interval_coverage import coverage

DRAWS, FLOOR = 150, 0.88


@pytest.mark.parametrize(
    "setting", ["Unequal variances, 500 rows", "100 clusters of 10 rows", "AR(1), 1,000 periods"]
)
def test_robust_intervals_cover_where_classical_ones_do_not(setting):
    classical, *robust = coverage(setting, DRAWS).values()
    assert min(robust) > max(FLOOR, classical)


@pytest.mark.parametrize("setting", SETTINGS)
def test_wls_and_gls_beat_ols_and_cover(setting):
    _, *others = efficiency(setting, DRAWS).values()
    assert all(ratio < 0.7 and covered > FLOOR for ratio, covered in others)
