import numpy as np
import pandas as pd
import pytest

import olskit as ok
from tests.oracles.stored import close
from tests.results.dated import FOLDER

pyreadstat = pytest.importorskip("pyreadstat")

DAYS = np.array([0.0, 1, 5, 20_000])
SINCE_1960 = DAYS + 3653
SPSS = (DAYS + 141_428) * 86_400
FORMATS = [
    *(("dta", shown, SINCE_1960) for shown in ("%td", "%tdnn/dd/CCYY", "%-tdMon_DD", "%dD_m_Y")),
    *(("dta", shown, SINCE_1960 * 86_400e3) for shown in ("%tc", "%tcDDmonCCYY_HH:MM")),
    ("dta", "%tC", SINCE_1960 * 86_400e3 + [0, 0, 0, 27_000]),
    *(("xpt", shown, SINCE_1960) for shown in ("DATE9.", "MONYY7.", "YYQ6.", "WORDDATE18.")),
    *(("xpt", shown, SINCE_1960 * 86_400) for shown in ("DATETIME20.", "DTDATE9.", "E8601DZ25.")),
    *(("sav", shown, SPSS) for shown in ("DATE11", "MOYR8", "DATETIME20")),
    ("xpt", "TIME8.", DAYS),  # a duration, in seconds
    ("dta", "%tm", DAYS),  # a count of months
]


@pytest.mark.parametrize(("suffix", "shown", "stored"), FORMATS)
def test_display_format_does_not_change_a_date(suffix, shown, stored, tmp_path):
    write, path = (
        getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}"),
        tmp_path / f"a.{suffix}",
    )
    write(
        pd.DataFrame({"y": [1.0, 3, 2, 5, 1], "t": [*stored, None]}),
        path,
        variable_format={"t": shown},
    )
    found = np.asarray(ok.ols("y ~ t", path, vcov="classical").design_matrix())[:, 1]
    np.testing.assert_array_equal(found, DAYS)


def stata(path, codes, labels):
    data = pd.DataFrame({"k": codes, "y": 10.0 * np.array(codes) + np.resize([1, -1], len(codes))})
    pyreadstat.write_dta(data, path, variable_value_labels={"k": labels} if labels else None)
    return path


LABELS = {1: "lo", 2: "mid", 3: "hi"}


@pytest.mark.parametrize("formula", ["y ~ C(k)", "y ~ 1 | k"])
@pytest.mark.parametrize("old", [LABELS, {1: "lo"}, None])
@pytest.mark.parametrize("new", [LABELS, {1: "bas", 3: "haut"}, {1: "lo"}, None])
def test_value_labels_match_by_code(formula, old, new, tmp_path):
    fit = ok.ols(formula, stata(tmp_path / "old.dta", [1, 1, 2, 2, 3, 3], old), vcov="classical")
    fit.save(tmp_path / "model.json")
    fit = ok.load(tmp_path / "model.json")
    close(fit.predict(stata(tmp_path / "new.dta", [3, 1], new)), [30, 10])
    close(fit.predict({"k": [2, 4]}, unseen="nan"), [20, np.nan])


def test_a_label_that_moved_to_another_code_is_refused(tmp_path):
    fit = ok.ols("y ~ C(k)", stata(tmp_path / "old.dta", [1, 1, 2, 2, 3, 3], LABELS))
    close(fit.predict({"k": ["hi"]}), [30])
    with pytest.raises(ok.OlskitError, match="'hi' had the code 3"):
        fit.predict(stata(tmp_path / "new.dta", [1, 3], {1: "hi", 3: "lo"}))


def test_format_1_model_still_reads_as_numbers_what_was_numbers_to_it(tmp_path):
    """This model was fitted by commit 438a94d, to the same file."""
    data = pd.DataFrame({"y": 1 + 2 * DAYS, "t": SINCE_1960})
    pyreadstat.write_dta(data, tmp_path / "a.dta", variable_format={"t": "%tdnn/dd/CCYY"})
    close(ok.load(FOLDER / "stata_days.v1.json").predict(tmp_path / "a.dta"), data.y)
