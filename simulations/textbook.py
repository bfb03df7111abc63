"""What the audit says first of 25 classic models, beside the textbook's diagnosis.

    python simulations/textbook.py REFERENCE_DATA

A model counts if the audit's first finding with something to say is the textbook's fault, and its
first remedy is one that a statistician would accept. `ACCEPTED` is a model-labelled list.
"""

import argparse
import csv
import json
import re
import warnings
from pathlib import Path

import olskit as ok

RESISTANT = r"ok\.robust|drop_rows"
#: For each line of diagnoses.tsv, a pattern for the first remedy's code. "^$" accepts none at all.
ACCEPTED = (
    "^$",
    r"poly\(x2, 2\)",
    RESISTANT,
    "^$",
    RESISTANT,
    RESISTANT,
    RESISTANT,
    r"log\(brain\) ~ log\(body\)",
    RESISTANT,
    r"log\(cycles\) ~",
    r"^$|log\(dist\)|poly\(speed, 2\)",
    r"log\(mpg\)|wt:hp",
    r"ok\.ridge",
    r"ok\.ridge",
    r"time >=? 189[89]",
    r"log\(value\).*(month|C\(|floor)",
    r"ar=2",
    r"Subject",
    r'cluster="Subject"|\| Subject',
    r"log\(price\) ~ log\(carat\)",
    rf"log\(price\)|with_vcov|{RESISTANT}",
    r"ar=1",
    r"ok\.logit|binomial",
    r"poisson|negative_binomial",
    r"species",
)
#: The audit has keys of its own for some of what the table calls by a wider name.
ALSO = {"Nile.csv": "omitted", "AirPassengers.csv": "omitted"}


def first_word(audit):
    """The first finding that matters, or else the first that is handled and has a remedy."""
    grave = [finding for finding in audit if finding.status == "matters"]
    handled = [finding for finding in audit if finding.status == "handled" and finding.remedies]
    return next(iter(grave + handled), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = Path(parser.parse_args().folder, "textbook")
    warnings.simplefilter("ignore", ok.OlskitWarning)
    models = csv.DictReader((folder / "diagnoses.tsv").read_text().splitlines(), delimiter="\t")
    print("| Data | Textbook | First finding | First remedy | Counts |\n|---|---|---|---|---|")
    score = 0
    for model, accepted in zip(models, ACCEPTED, strict=True):
        fit = ok.ols(model["formula"], folder / model["file"], **json.loads(model["options"]))
        finding = first_word(fit.audit())
        key = finding.key if finding else "none"
        code = finding.remedies[0].code if finding and finding.remedies else ""
        faults = [*model["fault"].split(" or "), ALSO.get(model["file"])]
        score += (right := key in faults and bool(re.search(accepted, code)))
        print(
            f"| {model['file']} | {model['mend']} | {key} | `{code}` | {'yes' if right else 'no'} |"
        )
    print(f"\n{score} of {len(ACCEPTED)}")


if __name__ == "__main__":
    main()
