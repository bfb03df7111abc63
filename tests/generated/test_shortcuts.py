"""Each switch moves its short cut, so that comparing the paths compares two things."""

import numpy as np
import pytest

import olskit as ok
from tests.generated import shortcuts
from tests.generated.rows import draw_rows, frame_of


@pytest.mark.parametrize("name", shortcuts.SHORTCUTS)
def test_a_short_cut_is_taken_only_when_it_is_on(name):
    data = frame_of(draw_rows(np.random.default_rng(0)), "years")
    for on in (True, False):
        with shortcuts.watching() as taken, shortcuts.only([name] * on):
            ok.ols("y ~ x + g", data, vcov="CR1", cluster="firm")
        assert taken == ({name} if on else set())
