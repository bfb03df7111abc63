import numpy as np

import olskit as ok


def test_effects_of_a_long_chain_of_firms_are_absorbed_whole():
    rng, rows = np.random.default_rng(0), np.arange(90_000)
    data = {"worker": rows // 10, "year": rows % 10, "firm": rows % 8_501}
    effects = sum(rng.normal(size=codes.max() + 1)[codes] for codes in data.values())
    data |= {"x": rng.normal(size=len(rows)), "y": rng.normal(size=len(rows))}
    plain = ok.ols("y ~ x | worker + year + firm", data)
    moved = data | {"x": data["x"] + 5 * effects, "y": data["y"] - 9 * effects}
    fit = ok.ols("y ~ x | worker + year + firm", moved)
    np.testing.assert_allclose([*fit.coef, *fit.se], [*plain.coef, *plain.se], rtol=1e-9)
    assert np.abs(np.bincount(data["firm"], fit.residuals)).max() < 1e-7
