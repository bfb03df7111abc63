import pytest

from olskit.data.memory.columns import to_column
from olskit.data.memory.stray import check_stray_text
from olskit.errors import OlskitError


def check(cells):
    check_stray_text("net x", to_column("net x", cells), lambda row: f"row {row + 1}")


def test_a_stray_cell_is_named_with_its_row():
    with pytest.raises(OlskitError, match=r"'\?' in row 3.*na_values=\['\?'\].*C\(`net x`\)"):
        check(["1.5", None, "?", "2", "-3e2"])


def test_fractions_stored_as_text_are_refused():
    with pytest.raises(OlskitError, match="stored as text"):
        check(["1.5", "2"])


@pytest.mark.parametrize("cells", [["a", "b", "3"], ["4", "6", "8"], ["nan", "inf", "a"]])
def test_labels_pass(cells):
    check(cells)
