"""No answer may depend on whether a loop has been compiled yet."""

import numpy as np
import pytest

import olskit as ok
from olskit.linalg import compiled, loops

RNG = np.random.default_rng(0)
X, GROUP = RNG.normal(size=(3001, 5)), RNG.integers(0, 40, 3001)
DATA = {"y": RNG.normal(size=3001), "x": X[:, 0], "g": GROUP, "h": GROUP[::-1], "w": X[:, 1] ** 2}
GAPPED = np.where(RNG.random(X.shape) < 0.01, np.nan, X)
TALL = RNG.normal(size=(20_001, 5))
FITS = {
    "tall": lambda: ok.ols(TALL[:, 1:], TALL[:, 0]),
    "missing": lambda: ok.ols(GAPPED, DATA["y"], weights=DATA["w"], vcov="HC2"),
    "clustered": lambda: ok.ols(X, DATA["y"], cluster=GROUP),
    "float32": lambda: ok.ols(X.astype(np.float32), DATA["y"]),
    "factor": lambda: ok.ols("y ~ x + C(g)", DATA, weights="w"),
    "absorbed": lambda: ok.ols("y ~ x | g + h", DATA, weights="w"),
}


@pytest.mark.parametrize("name", FITS)
def test_compiled_loops_give_the_same_bits_as_their_stand_ins(name, monkeypatch):
    answers = []
    for patience in (np.inf, -1):
        monkeypatch.setattr(compiled, "PATIENCE", patience)
        answers.append(FITS[name]().to_dict())
    assert answers[0] == answers[1]


@pytest.mark.parametrize("code", [-1, 2])
def test_a_code_out_of_range_is_never_written_to(code):
    with pytest.raises(IndexError):
        loops.add_rows(np.zeros((2, 1)), np.array([code]), np.ones((1, 1)))
