"""A progress bar on standard error, for long work on a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from . import terminal

if TYPE_CHECKING:
    from ..analysis.results import Progress

_PATIENCE = 0.7


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator["Progress | None"]:
    """It appears once the work has taken a while, and is rubbed out afterwards."""
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich import progress

    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeRemainingColumn(),
        console=terminal.console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("running", total=None)
    timer = threading.Timer(_PATIENCE, bar.start)
    timer.start()
    try:
        yield lambda done, total: bar.update(
            task, completed=done, total=total, description=f"{done:,} of {total:,} runs"
        )
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
