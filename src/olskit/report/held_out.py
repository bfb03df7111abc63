"""Held-out errors as rows of a table, and the notes that say how they were found."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from olskit.errors import counted, listing
from olskit.report.layouts import TableRows
from olskit.results.validation.held_out import HeldOut

TITLES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "log_loss": "log loss",
    "brier": "Brier score",
    "auc": "AUC",
    "calibration_gap": "calibration gap",
    "calibration_slope": "calibration slope",
}


def columns(held: HeldOut, labels: Sequence[str]) -> dict[str, Any]:
    """A row for each measure and model, with its difference from the first model."""
    measures = held.measures.values()
    return {
        "model": [*labels] * len(measures),
        "measure": [name for name in held.measures for _ in labels],
        "value": np.concatenate([m.value for m in measures]),
        "difference": np.concatenate([m.value - m.value[0] for m in measures]),
        "se": np.concatenate([m.se[0] for m in measures]),
    }


def rows(held: HeldOut, labels: Sequence[str], show: Callable[[float], str]) -> TableRows:
    """Calibration is judged against its ideal, and not against the first model."""
    found = [["Held-out rows", *[f"{held.tested.sum():,}"] * len(labels)]]
    for name, measure in held.measures.items():
        value = measure.value
        found.append([f"Held-out {TITLES[name]}", *map(show, value)])
        if len(labels) > 1 and not name.startswith("calibration"):
            found.append([f"  less that of {labels[0]}", "", *map(show, value[1:] - value[0])])
            found.append(["", "", *(f"({show(se)})" for se in measure.se[0, 1:])])
    return found


def notes(held: HeldOut, labels: Sequence[str]) -> list[str]:
    folds, how = held.folds, "on the test rows"
    if folds is not None:
        how = (
            f"from {counted(folds.count, 'fold')}"
            + {
                "rows": " of rows",
                "clusters": f" that keep each {folds.name} together",
                "time": f" in order of {folds.name}, each predicted from earlier periods alone",
            }[folds.kind]
        )
    found = [f"Held-out errors are for {held.response}, {how}. They compare across all the fits."]
    if len(labels) == 1:
        found = [f"Held-out errors are for {held.response}, {how}."]
    elif held.dependence:
        found[0] += f" Their standard errors allow for dependence by {listing(held.dependence)}."
    found += [
        f"A model cannot predict a {name} that it has not seen, so the folds do not keep those "
        f"apart. The errors are for new rows of a known {name}."
        for name in held.split
    ]
    if held.lost:
        found.append(
            f"Some model cannot predict {counted(held.lost, 'row')}, for a missing value, an "
            "unseen level or too short a past. No model is scored there."
        )
    if "log_loss" in held.measures:
        found.append(
            "The calibration gap is the share of events less the average prediction. The slope "
            "should be 1, and is below that if predictions are too confident."
        )
        certain = [
            label
            for label, predicted in zip(labels, held.predictions, strict=True)
            if (np.abs(predicted[held.tested] - 0.5) >= 0.5).any()
        ]
        if certain:
            found.append(
                f"Some predictions of {listing(certain)} are at or beyond 0 or 1. For the log loss "
                "and the slope they are moved just inside."
            )
    return found
