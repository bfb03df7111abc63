"""The audit of Engel's food spending, as one picture and as a page.

python examples/engel_audit.py [--figures FOLDER] [--report OUT.html]
"""

import argparse
from pathlib import Path

import olskit as ok

ENGEL = Path(__file__).with_name("engel.csv")
PICTURED = ("homoscedasticity", "influence", "normality")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--figures", type=Path, metavar="FOLDER")
    parser.add_argument("--report", type=Path, metavar="OUT.html")
    options = parser.parse_args(arguments)
    audit = ok.ols("foodexp ~ income", ENGEL).audit()
    print(audit)
    if options.figures:
        options.figures.mkdir(parents=True, exist_ok=True)
        figure = audit.plot(*PICTURED, figsize=(12, 3.7))
        figure.savefig(options.figures / "engel-audit.png", dpi=150)
    if options.report:
        audit.report(options.report)
    return audit


if __name__ == "__main__":
    main()
