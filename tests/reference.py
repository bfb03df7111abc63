"""Public reference data, which is kept outside the project."""

import os
from pathlib import Path

from tests.backends import require

FOLDER = Path(os.environ.get("OLSKIT_REFERENCE_DATA", Path(__file__).parents[2] / "shared/data"))


def reference(name):
    """The path of a reference file. The test is skipped if the folder is absent."""
    require((FOLDER / name).exists(), f"{name} (set OLSKIT_REFERENCE_DATA to its folder)")
    return FOLDER / name
