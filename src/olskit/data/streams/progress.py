"""A progress bar for long passes, shown only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# A pass that ends sooner needs no bar, and does not pay for importing one.
PATIENCE_SECONDS = 1.5


@contextmanager
def progress(rows: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the rows done so far, of about `rows` in all."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda done: None
        return
    due = time.monotonic() + PATIENCE_SECONDS
    bar = None

    def show(done: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due:
            bar = stack.enter_context(_bar(rows))
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield show


def _bar(rows: int | None) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    bar = Progress(
        "Reading",
        BarColumn(),
        "{task.completed:,} rows",
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=rows)
    return bar
