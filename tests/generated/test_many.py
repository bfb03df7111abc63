"""A generated case's rows, as one group among others, give the dense reference's answer."""

import numpy as np
import polars as pl
import pytest

from tests.generated.cases import draw
from tests.generated.model import Reference
from tests.generated.rows import frame_of
from tests.generated.sources import SOURCES
from tests.generated.test_generated import SEEDS
from tests.generated.trial import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::olskit.OlskitWarning")


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 8])
def test_a_group_matches_the_reference(seed, tmp_path):
    case = draw(seed)
    print(case)
    model, rows = case.model, case.rows()
    own = frame_of(rows, case.time or "years").with_columns(part=pl.lit("own"))
    other = own[::-1].with_columns(pl.col("x") * 3 + 1e4, part=pl.lit("other"))[:40]
    order = np.argsort(np.append(np.arange(len(own)), np.arange(len(other))), kind="stable")
    data = SOURCES[case.source].hold(pl.concat([own, other])[order], tmp_path)
    fits = model.estimator.call(model.formula, data, by="part", **model.options)
    tidy, glance = (pl.DataFrame(t).filter(part="own") for t in (fits.tidy(), fits.glance()))
    for name, expected in Reference(model, rows).answers().items():
        found = tidy[name] if name in tidy.columns else glance[name][0]
        tolerance = model.estimator.tolerance * (1000 if name == "p" else 1)
        assert_close(found, expected, tolerance, name)
        assert_close(getattr(fits["own"], name), expected, tolerance, name)
