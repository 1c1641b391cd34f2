"""A progress bar on standard error, for work that turns out to be long."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.7
_terminal = threading.Lock()  # Only the outermost piece of work draws.


@contextmanager
def progress_bar(
    task: str, total: int | None = None, unit: str = "", *, shown: bool = True
) -> Iterator[Callable[..., None]]:
    """Gives a function to call with each amount done, and with a new `description=` if any.

    The bar shows only in a terminal, and goes when the work ends.
    """
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    if not (shown and is_terminal and _terminal.acquire(blocking=False)):
        yield lambda *_, **__: None
        return
    try:
        from rich import progress as bars
        from rich.console import Console

        bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn(f"{{task.completed:,}} {unit}" * bool(unit)),
            bars.TimeElapsedColumn(),
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=False,
        )
        job, timer = bar.add_task(task, total=total), threading.Timer(_QUIET_SECONDS, bar.start)
        timer.start()
        try:
            yield lambda done=1, **changes: bar.update(job, advance=done, **changes)
        finally:
            timer.cancel()
            timer.join()
            if bar.live.is_started:
                bar.stop()
    finally:
        _terminal.release()
