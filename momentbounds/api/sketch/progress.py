"""A progress bar for passes over tables, shown on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def row_progress(task: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each number of rows done. The bar goes to standard error."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda rows: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.completed:,} rows"),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        identifier = bar.add_task(task, total=total)
        yield lambda rows: bar.advance(identifier, rows)
