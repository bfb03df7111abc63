import shlex

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from olskit.cli.commands import app


@pytest.fixture
def panel(tmp_path, monkeypatch):
    """A small panel, saved as data.csv in the working folder."""
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 60))
    frame = pl.DataFrame(
        {
            "id": [f"{row:03}" for row in range(60)],
            "firm": np.repeat(list("abcdef"), 10),
            "year": np.tile(np.arange(2000, 2010), 6),
            "x": x,
            "z": z,
            "d": z + rng.normal(size=60),
            "w": rng.uniform(1, 3, 60),
            "n": rng.integers(1, 4, 60),
            "y": 1 + 2 * x - z + noise,
        }
    )
    monkeypatch.chdir(tmp_path)
    frame.write_csv("data.csv")
    return frame


@pytest.fixture
def olskit(panel):
    """Run a command line in this process, and check its exit status."""

    def run(line, status=0, stdin=None):
        result = CliRunner().invoke(app, shlex.split(line), input=stdin, prog_name="olskit")
        assert result.exit_code == status, result.output
        assert status != 2 or (result.stderr and not result.stdout)
        return result

    return run
