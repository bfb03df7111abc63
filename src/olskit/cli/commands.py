"""The commands. Each imports its machinery only once it runs."""

from contextlib import suppress
from typing import Annotated, Any, Literal

import click

import olskit as ok
from olskit.cli.declaring import command, examples
from olskit.cli.effects import EffectFlags
from olskit.cli.models import load_any, load_model, load_models
from olskit.cli.options import (
    ARGUMENTS,
    OUTPUT,
    READING,
    ROW_ORDER_FLAG,
    SCALE_HELP,
    Data,
    Formula,
    Json,
    Level,
    ModelFlags,
    Output,
    Save,
    ScanFlags,
    Text,
    Texts,
    given_flags,
    items,
)
from olskit.cli.resampling import ResamplingFlags
from olskit.cli.tables import TableFlags
from olskit.cli.terminal import FINDING, complain, reported, show, show_json
from olskit.errors import check_level, listing, unknown_name
from olskit.options import ORDER, ROWS, Flag

STATUSES = ("matters", "minor", "inconclusive", "handled", "ok", "not_checked")


@click.group(
    epilog=examples(
        "olskit fit homes.csv 'log(price) ~ sqft + district' --save homes.json",
        "olskit audit homes.csv 'log(price) ~ sqft + district' --report homes.html",
        "olskit predict homes.json listings.csv --interval prediction -o prices.csv",
    )
    + "\n\nExit status: 0, 1 for --fail-on, 2 for bad input.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(ok.__version__, message="olskit %(version)s")
def app() -> None:
    """Linear regression that is right, fast, and honest about its assumptions."""


@command(
    app,
    "olskit fit homes.csv 'log(price) ~ sqft + poly(age, 2) + district'",
    "olskit fit panel.parquet 'y ~ x | firm + year' --cluster firm --json",
    "olskit fit states.csv 'y ~ law | state + year' --bootstrap 'law = 0' --placebo law",
    "olskit fit wages.dta 'log(wage) ~ exper | educ ~ nearc4'",
    "olskit fit sales.csv 'sales ~ price' --time month --ar 1",
    "olskit fit sales.csv 'c(sales, visits) ~ price' --by store -o slopes.csv",
    "olskit fit 'parts/*.parquet' 'y ~ .' --ridge loo --save model.json",
    "cut -f 2-5 homes.tsv | olskit fit - 'price ~ .'",
)
def fit(
    data: Data,
    formula: Formula,
    model: ModelFlags,
    resampling: ResamplingFlags,
    reading: ScanFlags,
    as_json: Json = False,
    save: Save = None,
    output: Annotated[
        Text,
        Flag(OUTPUT, "-o --output FILE", "Write the coefficients: CSV, TSV, Parquet, XLSX or -."),
    ] = None,
    level: Level = 0.95,
) -> None:
    """Fit a model and print its summary."""
    with reported() as warned:
        from olskit.cli.files import check_outputs
        from olskit.cli.fitting import fit_model, only_fit
        from olskit.data.output.writing import write_frames

        check_level(level)
        _check_one_prints(as_json, output)
        check_outputs([data, model.sigma], {"--save": save, "-o": _file(output)})
        if resampling.asked and output == "-":
            raise ok.OlskitError("A resampling test and -o - would both print. Give -o a file.")
        result = fit_model(data, formula, resampling.left_for_model(model), reading)
        if isinstance(result, ok.Fit):
            summary: Any = result.summary(level)
        else:
            from olskit.cli.many import overview

            summary = overview(result, level)
        tests = {}
        if resampling.asked:
            tests = resampling.run(only_fit(result, "A resampling test"), model.seed, level)
        if output is not None:
            write_frames([result.tidy(level)], output)
        if save is not None:
            result.save(save)
        if as_json:
            show_json(result.to_dict() | {name: test.to_dict() for name, test in tests.items()})
        elif output != "-":
            show("\n\n".join(map(str, [summary, *tests.values()])))
            if isinstance(result, ok.Fit):  # its summary holds every warning among its notes
                warned.clear()


@command(
    app,
    "olskit audit homes.csv 'price ~ sqft + age' --report homes.html",
    "olskit audit sales.csv 'sales ~ price + promo' --time month --focus price",
    "olskit audit homes.csv 'price ~ sqft + age' --mend --save homes.json",
    "olskit audit trial.csv 'y ~ treated + age' --json --fail-on matters",
)
def audit(
    data: Data,
    formula: Formula,
    model: ModelFlags,
    reading: ScanFlags,
    focus: Annotated[
        Texts, Flag("Audit", "--focus TERMS", "Judge by the harm to these coefficients alone.")
    ] = None,
    fail_on: Annotated[
        Texts,
        Flag(
            "Audit",
            "--fail-on STATUSES",
            f"Exit with 1 if a finding has one of these: {', '.join(STATUSES)}.",
            *STATUSES,
        ),
    ] = None,
    mend: Annotated[
        bool,
        Flag(
            "Audit", "--mend", "Take the remedies that prove themselves, and go on with that fit."
        ),
    ] = False,
    as_json: Json = False,
    report: Annotated[
        Text, Flag(OUTPUT, "--report FILE", "Write one self-contained HTML page, with plots.")
    ] = None,
    save: Save = None,
) -> None:
    """Say which assumption breaks, its cost, and its mend."""
    with reported():
        from olskit.cli.files import check_outputs
        from olskit.cli.fitting import fit_model, only_fit
        from olskit.cli.remedies import mended_audit, report_with_commands, with_commands

        failing, terms = items(fail_on), items(focus)
        for status in failing:
            if status not in STATUSES:
                raise unknown_name("--fail-on status", status, STATUSES)
        check_outputs([data, model.sigma], {"--save": save, "--report": report})
        result = only_fit(fit_model(data, formula, model, reading), "audit")
        found, mended = result.audit(terms or None), list[str]()
        if mend:
            found, mended = mended_audit(found, data, model, reading)
            result = found.fit
        if report is not None:
            report_with_commands(found, report, data, model, reading)
        if save is not None:
            result.save(save)
        if as_json:
            show_json(found.to_dict())
        else:
            show("\n\n".join([*mended, with_commands(found, data, model, reading)]))
        failed = [f"{f.key} ({f.status})" for f in found.findings if f.status in failing]
    if failed:
        complain("failed", f"{listing(failed)}.")
        raise SystemExit(FINDING)


@command(
    app,
    "olskit effects homes.csv 'log(price) ~ ns(sqft, 4) * district' --scale original",
    "olskit effects trial.csv 'y ~ arm + age' --means arm --pairwise",
    "olskit effects listings.csv homes.json --variables sqft --within district",
)
def effects(
    data: Data,
    formula: Annotated[
        str, Flag(ARGUMENTS, "FORMULA", "As for fit; or a saved model, to average over DATA.")
    ],
    asked: EffectFlags,
    model: ModelFlags,
    reading: ScanFlags,
    as_json: Json = False,
    output: Annotated[
        Text, Flag(OUTPUT, "-o --output FILE", "Write the table: CSV, TSV, Parquet, XLSX or -.")
    ] = None,
    level: Level = 0.95,
) -> None:
    """Give each variable's average effect, in the response's units."""
    with reported():
        from olskit.cli.files import check_outputs, data_of
        from olskit.cli.fitting import fit_model, only_fit
        from olskit.data.output.writing import write_frames
        from olskit.report.effects import table_data, table_text
        from olskit.results.tables import frame

        check_level(level)
        asked.question()
        _check_one_prints(as_json, output)
        saved = formula if formula.lower().endswith(".json") else None
        check_outputs([data, saved, model.sigma], {"-o": _file(output)})
        if saved and given_flags(model):
            raise ok.OlskitError("A saved model is fitted already, so leave out the fit's flags.")
        result = (
            load_model(saved)
            if saved
            else only_fit(fit_model(data, formula, model, reading), "effects")
        )
        title, columns = asked.answer(result, data_of(data, reading) if saved else None, level)
        if output is not None:
            write_frames([frame(columns, pandas=False)], output)
        if as_json:
            show_json(table_data(title, columns))
        elif output != "-":
            show(table_text(title, columns))
            if not saved and (said := asked.sentences(result, level)):
                show("\n" + said)


@command(
    app,
    "olskit rolling returns.csv 'stock ~ market' --window 250 --time date --unit ticker",
    "olskit rolling sales.csv 'sales ~ price' --window expanding --row-order -o slopes.parquet",
)
def rolling(
    data: Data,
    formula: Formula,
    *,
    window: Annotated[Text, Flag(ORDER, "--window N", "A number of periods, or expanding.")] = None,
    time: Annotated[Text, Flag(ORDER, "--time COLUMN", "Periods or dates.")] = None,
    row_order: Annotated[bool, ROW_ORDER_FLAG] = False,
    unit: Annotated[Text, Flag(ORDER, "--unit COLUMN", "Which series of a panel it is.")] = None,
    min_rows: Annotated[
        int | None, Flag(ROWS, "--min-rows N", "Fit any window with this many rows.")
    ] = None,
    weights: Annotated[Text, Flag(ROWS, "--weights COLUMN", "Precisions: 1/variance.")] = None,
    output: Output = None,
    reading: ScanFlags,
) -> None:
    """Fit the window that ends at each row of DATA."""
    with reported():
        from olskit.cli.files import check_outputs, data_of
        from olskit.cli.fitting import time_of
        from olskit.cli.many import rolled_frames
        from olskit.data.output.writing import write_frames

        check_outputs([data], {"-o": _file(output)})
        order = {"time": time_of(time, row_order), "unit": unit}
        options = order | {"min_rows": min_rows, "weights": weights}
        write_frames(rolled_frames(formula, data_of(data, reading), window, options), output)


@command(
    app,
    "olskit predict homes.json listings.csv --keep id",
    "olskit predict homes.json listings.csv --scale original --interval prediction",
    "olskit predict model.json 'new/*.parquet' --unseen nan -o scores.parquet",
)
def predict(
    model: Annotated[str, Flag(ARGUMENTS, "MODEL", "A file that --save or Fit.save wrote.")],
    data: Data,
    *,
    output: Output = None,
    interval: Annotated[
        Literal["confidence", "prediction", None],
        Flag(OUTPUT, "--interval KIND", "confidence or prediction: adds se, lower and upper."),
    ] = None,
    level: Level = 0.95,
    scale: Annotated[
        Literal["response", "original", "link"], Flag(OUTPUT, "--scale NAME", SCALE_HELP)
    ] = "response",
    keep: Annotated[
        Texts, Flag(OUTPUT, "--keep COLUMNS", "Copy these columns of DATA, such as an ID.")
    ] = None,
    unseen: Annotated[
        Literal["error", "nan"],
        Flag(ROWS, "--unseen WHAT", "For a level new to the model: error (default) or nan."),
    ] = "error",
    weights: Annotated[
        Text, Flag(ROWS, "--weights COLUMN", "The new rows' precisions, or one number for all.")
    ] = None,
    time: Annotated[Text, Flag(ORDER, "--time COLUMN", "Default: as in the fit.")] = None,
    row_order: Annotated[
        bool, Flag(ORDER, "--row-order", "The rows are the periods that follow the fit's.")
    ] = False,
    unit: Annotated[Text, Flag(ORDER, "--unit COLUMN", "Default: as in the fit.")] = None,
    reading: ScanFlags,
) -> None:
    """Predict from a saved model: one row for each row of DATA."""
    with reported():
        from olskit.cli.files import check_outputs, data_of
        from olskit.cli.fitting import time_of
        from olskit.cli.predicting import meaning, predicted_frames
        from olskit.data.output.writing import write_frames
        from olskit.linalg.threads import serial_blas

        check_outputs([model, data], {"-o": _file(output)})
        saved, new = load_any(model), data_of(data, reading)
        given: dict[str, Any] = {"weights": weights, "time": time_of(time, row_order), "unit": unit}
        with suppress(ValueError):
            given["weights"] = float(weights or "")
        kept = list(dict.fromkeys(items(keep)))
        options = {"interval": interval, "level": level, "scale": scale, "unseen": unseen}
        with serial_blas():
            write_frames(predicted_frames(saved, new, kept, given, options), output)
        if said := meaning(saved, scale):
            complain("note", said)


@command(
    app,
    "olskit compare ols.json iv.json --names OLS,IV --format latex > table.tex",
    "olskit compare a.json b.json --keep educ --label educ=Schooling --star-levels .1,.05,.01",
    "olskit compare levels.json logs.json --test later.csv",
)
def compare(
    models: Annotated[
        list[str],
        Flag(ARGUMENTS, "MODEL...", "Files that --save or Fit.save wrote."),
    ],
    *,
    names: Annotated[Texts, Flag(OUTPUT, "--names NAMES", "A heading for each model.")] = None,
    form: Annotated[
        Literal["text", "markdown", "html", "latex"],
        Flag(OUTPUT, "--format NAME", "text (default), markdown, html or latex."),
    ] = "text",
    paper: TableFlags,
    test: Annotated[
        Text, Flag(READING, "--test DATA", "Add each model's error on these rows, in y's units.")
    ] = None,
    reading: ScanFlags,
) -> None:
    """Show saved models side by side."""
    with reported():
        from olskit.cli.files import data_of

        rows = None if test is None else data_of(test, reading)
        table = ok.compare(
            *load_models(models), names=items(names) or None, test=rows, **paper.options()
        )
        print(getattr(table, f"to_{form}")())


@command(app, "olskit describe homes.csv", "olskit describe book.xlsx --sheet Sales")
def describe(data: Data, reading: ScanFlags) -> None:
    """Show each column as a formula would read it."""
    with reported():
        from olskit.cli.files import data_of
        from olskit.data.describing import profiles
        from olskit.data.opening import open_table
        from olskit.report.columns import columns_text

        table = open_table(data_of(data, reading))
        show(columns_text(profiles(table), table.notes))


@command(
    app,
    "olskit completion bash > ~/.local/share/bash-completion/completions/olskit",
    "olskit completion fish > ~/.config/fish/completions/olskit.fish",
)
def completion(
    shell: Annotated[
        Literal["bash", "zsh", "fish"],
        Flag(ARGUMENTS, "SHELL", "bash, zsh or fish."),
    ],
) -> None:
    """Print the script that gives a shell tab completion."""
    from click.shell_completion import shell_complete

    shell_complete(app, {}, "olskit", "_OLSKIT_COMPLETE", f"{shell}_source")


def _file(output: str | None) -> str | None:
    return None if output == "-" else output


def _check_one_prints(as_json: bool, output: str | None) -> None:
    if as_json and output == "-":
        raise ok.OlskitError("--json and -o - would both print. Give -o a file.")
