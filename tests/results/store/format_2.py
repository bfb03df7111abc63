"""The files kept in format_2/, which stand for those that users have saved.

`python -m tests.results.store.format_2` adds a file, with its answers, for each kind of fit that
shows something that no kept file does. Until format 2 is released, `--replace` starts afresh.
"""

import json
import shutil
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import olskit as ok
from tests import kinds
from tests.results import kept

FOLDER = Path(__file__).with_name("format_2")


def _with_far_row():
    data = kinds.faulty()
    return data.with_columns(z=pl.when(pl.int_range(len(data)) == 2).then(400).otherwise("z"))


def _with_empty_level():
    data = kinds.faulty()
    return data.with_columns(y=pl.when(pl.col("g") == data["g"][0]).then(0).otherwise("y"))


def _with_new_rows(kind, make_data=kinds.faulty):
    return lambda: kind.fit(make_data()), lambda: kind.new_rows(make_data())


#: A file's name → how to fit it, and how to make its new rows.
CASES = {
    **{
        f"kept_{name}": (partial(kept.fitted, name), lambda case=case: case[-1])
        for name, case in kept.KEPT.items()
    },
    **{name.replace(" ", "_"): _with_new_rows(kind) for name, kind in kinds.KINDS.items()},
    "logged": _with_new_rows(kinds.Kind(ok.ols, "log(y) ~ a + g")),
    "far_row": _with_new_rows(kinds.Kind(ok.gls, "y ~ a", {"variance": "z"}), _with_far_row),
    "separated": _with_new_rows(kinds.Kind(ok.poisson, "floor(y) ~ a + g"), _with_empty_level),
    "groups": _with_new_rows(kinds.Kind(ok.ols, "y ~ a", {"by": "g"})),
    "tied": _with_new_rows(kinds.Kind(ok.ols, "y ~ bs(a, 16)", {"cluster": "g"})),
}


def names():
    return sorted(path.name.removesuffix(".v2.json") for path in FOLDER.glob("*.v2.json"))


def answers(fit, name):
    """As JSON's values. An interval that the model refuses is left out."""
    new, found = CASES[name][1](), {"results": fit.to_dict()}
    for interval in (None, "confidence", "prediction"):
        try:
            values = np.asarray(fit.predict(new, interval, unseen="nan"), float)[:8]
        except ok.OlskitError:
            continue
        found[interval or "mean"] = np.where(np.isfinite(values), values, None).tolist()
    if name == "logged":
        found["original"] = np.asarray(fit.predict(new, "confidence", scale="original"))[
            :8
        ].tolist()
    return json.loads(json.dumps(found))


def shown(saved):
    """The records in a file, their fields that hold something, and its ways of packing."""
    if isinstance(saved, list):
        return set().union(*map(shown, saved))
    if not isinstance(saved, dict):
        return set()
    record = saved.get("type")
    own = {(record, field) for field, value in saved.items() if value}
    own |= {(record, str(saved[field])) for field in ("kind", "dtype", "rest") if field in saved}
    return own | shown(list(saved.values()))


def shown_in(name):
    return shown(json.loads((FOLDER / f"{name}.v2.json").read_text()))


def main():
    if "--replace" in sys.argv:
        shutil.rmtree(FOLDER)
    FOLDER.mkdir(exist_ok=True)
    seen = set().union(*map(shown_in, names()))
    for name, (make_fit, _) in CASES.items():
        if name in names():
            continue
        fit, path = make_fit(), FOLDER / f"{name}.v2.json"
        fit.save(path)
        if shown_in(name) <= seen:
            path.unlink()
            continue
        seen |= shown_in(name)
        (FOLDER / f"{name}.answers.json").write_text(json.dumps(answers(fit, name)) + "\n")
        print(f"Added {name}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ok.OlskitWarning)
    main()
