"""The `olskit` command. Only what a run needs is imported, since start-up is most of its time."""

import gc
import os
import signal
import sys


def main() -> None:
    """Run the command as the whole of a process."""
    # Imports make many objects that never die, and by default the collector keeps visiting them.
    gc.set_threshold(200_000)
    # By unwinding, rather than dying on the spot, a run removes its unfinished output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115  (None if it is closed)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)
    try:
        from olskit.cli.commands import app

        # On Windows click would expand *, ~ and %name% in every argument, formulas included.
        app(prog_name="olskit", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # which spares the collections of the interpreter's exit
