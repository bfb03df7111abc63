"""The saved models that a command line names. Windows' shells expand neither `*` nor `~`."""

import glob
import os

import olskit as ok


def load_model(given: str) -> "ok.Fit":
    return ok.load(os.path.expanduser(given))


def load_models(patterns: list[str]) -> list["ok.Fit"]:
    """A glob's matches in order of name. One that matches nothing is reported as a missing file."""
    paths: list[str] = []
    for pattern in map(os.path.expanduser, patterns):
        matches = [] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        paths += matches or [pattern]
    return list(map(ok.load, paths))
