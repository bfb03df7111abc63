"""Small inputs on which other tools go wrong, with answers computed at 80 digits."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import olskit as ok

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))
# What each case's error or note must mention.
WORDS = {
    "sum_of_columns": ["total = x + b"],
    "leverage_one_hc3": ["row 1 has leverage 1", "`only`"],
    "negative_weight": ["negative", "`w`", "row 4"],
    "stray_text": ["`x`", "'?'", "row 5", "C(x)"],
    "log_zero": ["log(x)", "-inf", "row 3"],
    "singleton_fe": ["12 singleton rows"],
    "fe_absorbed_regressor": ["size is absorbed by the fixed effects"],
    "three_clusters": ["3 clusters can test at most 2"],
    "one_cluster": ["at least 2 clusters"],
    "twoway_negative": ["`x`", "two-way variance is negative"],
    "constant_y": ["`y` is constant"],
    "saturated": ["no residual degrees of freedom"],
    "p_gt_n": ["7 coefficients", "4 rows", "not identified"],
    "level_named_NA": ["NA", "region"],
}


def close(found, expected):
    expected = np.array(expected, dtype=float)
    np.testing.assert_allclose(np.array(found, dtype=float), expected, rtol=1e-9, atol=0)


def run(case):
    data = FOLDER / case["file"]
    if "pandas" in case:
        data = pd.read_csv(data, dtype=case["pandas"].get("dtypes"))
        for name, levels in case["pandas"].get("levels", {}).items():
            data[name] = pd.Categorical(data[name], levels)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ok.OlskitWarning)
        return getattr(ok, case["call"])(case["formula"], data, **case["options"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_hard_case_has_its_exact_answer(case):
    if "error" in case["expect"]:
        with pytest.raises(ok.OlskitError) as caught:
            run(case)
        assert all(word in str(caught.value) for word in WORDS[case["name"]])
        return
    fit = run(case)
    for key, expected in case["expect"].items():
        if key in ("coef", "se", "p"):
            close([getattr(fit, key)[name] for name in expected], list(expected.values()))
        elif key == "aliased":
            assert list(fit.aliased) == expected
            assert np.isnan(fit.coef[expected]).all()
        elif key == "note":
            assert all(word in " ".join(fit.notes) for word in WORDS[case["name"]])
        elif key == "predict":
            new = pd.DataFrame(expected["rows"])
            close(fit.predict(new, unseen="nan"), expected["values"])
            with pytest.raises(ok.OlskitError, match="did not see"):
                fit.predict(new)
        elif key == "influence":
            table = fit.influence()
            for column, values in expected.items():
                close(table[column], values)
        elif key == "anova":
            table = fit.anova(type=expected["type"])
            found = dict(zip(table["term"], table["sum_sq"], strict=True))
            close([found[term] for term in expected["sum_sq"]], list(expected["sum_sq"].values()))
        else:
            close(getattr(fit, key), expected)
    assert fit.method in str(fit)
