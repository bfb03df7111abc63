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


@pytest.mark.parametrize(
    "cells",
    [
        ["$1.2M", "$900K", "$3B"],
        ["$900", "$450", "-$3 million"],
        ["€1,2 Mio", "€2 Mio", "n/a"],
        ["1,2 Mio. €", "3 Mio. €"],
        ["900k", "1.2M", "3M"],
    ],
)
def test_abbreviated_amounts_are_refused(cells):
    with pytest.raises(OlskitError, match=r"shortened amounts.*C\(`net x`\)"):
        check(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["5K", "10K"],
        ["1B", "2B", "SS"],
        ["<$10K", "$10K-$20K", "$20K+"],
        ["$1M", "a", "b"],
        ["$5 off", "$9 off"],
    ],
)
def test_names_and_bands_pass(cells):
    check(cells)
