"""Every kind of fit can be shown in every form."""

import json
import re

import pytest

import olskit as ok
from tests import kinds

pytestmark = pytest.mark.parametrize("kind", kinds.KINDS)


def test_the_summary_prints_every_coefficient_to_the_digits_shown(kind):
    fit = kinds.fit(kind)
    for name, coef, *_ in fit.summary().table[1:]:
        if name in fit.names and name not in fit.aliased:
            assert float(coef.replace(",", "")) == pytest.approx(fit.coef[name], rel=1e-3, abs=1e-3)
    for text in (str(fit), fit._repr_html_()):
        assert not re.search(r"\b(nan|inf|None)\b", text)
    assert all(name in str(fit) for name in fit.names[:5])


def test_the_tables_and_the_json_hold_the_coefficients(kind):
    fit = kinds.fit(kind)
    described = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert list(described["coef"]) == fit.names and len(fit.tidy()) == len(fit.names)
    assert all(described["coef"][n] == fit.coef[n] for n in fit.names if n not in fit.aliased)


def test_it_can_stand_beside_another_fit(kind):
    fit = kinds.fit(kind)
    text = str(ok.compare(kinds.fit("ols"), fit))
    assert all(name in text for name in fit.names[:5]) and str(fit.nobs) in text
    assert not re.search(r"\b(nan|inf|None)\b", text)
