"""The saved models that a command line names. Windows' shells expand neither `*` nor `~`."""

import glob
import os

import olskit as ok


def load_any(given: str) -> "ok.Fit | ok.Fits":
    return ok.load(os.path.expanduser(given))  # type: ignore[no-any-return]


def load_model(given: str) -> "ok.Fit":
    model = load_any(given)
    if isinstance(model, ok.Fits):
        raise ok.OlskitError(
            f"{given} holds {len(model):,} fits, and this command takes one. Save each by itself, "
            "or use ok.load() in Python."
        )
    return model


def load_models(patterns: list[str]) -> list["ok.Fit"]:
    """A glob's matches in order of name. One that matches nothing is reported as a missing file."""
    paths: list[str] = []
    for pattern in map(os.path.expanduser, patterns):
        matches = [] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        paths += matches or [pattern]
    loaded = map(ok.load, paths)
    return [fit for one in loaded for fit in (one.values() if isinstance(one, ok.Fits) else [one])]
