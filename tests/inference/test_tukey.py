"""The studentised range against SciPy's, and against t where there are two means."""

import numpy as np
import pytest
from scipy import stats

from olskit.inference.tukey import critical_tukey, tukey_p


@pytest.mark.parametrize("count", [3, 12, 200])
@pytest.mark.parametrize("df", [1.5, 4, 30, 2000, np.inf])
def test_p_values_and_critical_values_are_those_of_scipy(count, df):
    t = np.array([0.5, 2.5, 4.0, critical_tukey(0.95, count, np.array([df]))[0]])
    expected = stats.studentized_range.sf(t * np.sqrt(2), count, df)
    np.testing.assert_allclose(tukey_p(t, count, np.full(4, df)), expected, rtol=1e-6)
    np.testing.assert_allclose(expected[-1], 0.05, rtol=1e-6)


@pytest.mark.parametrize("df", [1, 7, 1e5])
def test_far_tails_keep_their_digits(df):
    t = np.array([0, 1, 8, 25])
    np.testing.assert_allclose(tukey_p(t, 2, np.full(4, df)), 2 * stats.t.sf(t, df), rtol=1e-6)


def test_interpolated_critical_values_are_right():
    df = np.geomspace(1.2, 1e5, 100)
    np.testing.assert_allclose(tukey_p(critical_tukey(0.9, 20, df), 20, df), 0.1, rtol=1e-6)
