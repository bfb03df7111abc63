"""One run of a case, in which every number is checked against the reference and written down."""

import tempfile
from pathlib import Path

import numpy as np

from tests.generated.model import Reference
from tests.generated.rows import frame_of


def assert_close(found, expected, tolerance, what):
    """NaN must be just where it is expected. A number near zero is judged beside the others."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    assert found.shape == expected.shape, f"{what}: {found} for {expected}"
    planted = np.isnan(expected)
    assert (np.isnan(found) == planted).all(), f"{what}: NaN differs in {found} and {expected}"
    floor = tolerance * np.abs(expected[~planted]).max(initial=0) / 10
    np.testing.assert_allclose(
        found[~planted], expected[~planted], tolerance, floor, equal_nan=False, err_msg=what
    )


class Trial:
    def __init__(self, case, source, folder):
        self.case, self.source, self.folder = case, source, folder
        self.model, self.rows = case.model, case.rows()
        self.rng = np.random.default_rng([case.seed, 2])
        #: What olskit said, to be compared between paths: name → numbers, or words.
        self.seen = {}

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def hold(self, rows):
        return self.source.hold(frame_of(rows, self.case.time or "years"), self.new_folder())

    def check(self, what, found, expected, looser=1):
        assert_close(found, expected, self.model.estimator.tolerance * looser, what)
        self.seen[what] = np.asarray(found, float)

    def check_fit(self, what, fit, model, used=None):
        """`fit` must be `model` fitted to these rows. Gives the reference."""
        reference = Reference(model, self.rows, used)
        answers = reference.answers()
        for name, expected in answers.items():
            # A p-value's relative error is about t² times that of t.
            self.check(f"{what}: {name}", getattr(fit, name), expected, 1000 if name == "p" else 1)
        if np.isnan(answers.get("se", 0)).any():
            assert fit.notes, f"{what}: NaN without a note"
        return reference
