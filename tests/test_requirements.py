"""CI can only try the lowest version of a requirement that names one."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

TOOLS = ("dev", "bench")  # which no user installs


def test_every_dependency_and_extra_has_a_floor():
    root = next(p for p in Path(__file__).parents if (p / "pyproject.toml").exists())
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [
        lines for name, lines in project["optional-dependencies"].items() if name not in TOOLS
    ]
    wanted = [Requirement(line) for lines in [project["dependencies"], *extras] for line in lines]
    floorless = {r.name for r in wanted if not any(s.operator == ">=" for s in r.specifier)}
    assert floorless == {"olskit"}
