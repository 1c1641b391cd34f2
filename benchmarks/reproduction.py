"""What the scripts that rerun a published table share: arguments, progress and printing."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from rich.console import Console
from rich.progress import track

Step = TypeVar("Step")


def argument_parser(
    description: str | None, *, seeds: int, data: bool = True
) -> argparse.ArgumentParser:
    """A parser of the data folder and `--seeds`, to which a script may add its own options."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if data:
        parser.add_argument("data", type=_folder, help="the folder that holds the data sets")
    parser.add_argument(
        "--seeds", type=_count, default=seeds, help=f"how many seeds to run (default {seeds})"
    )
    return parser


def progress(steps: Iterable[Step], description: str) -> Iterable[Step]:
    """The steps, with a bar on stderr so that stdout holds only the tables."""
    return track(list(steps), description=description, console=Console(stderr=True))


def mean_and_spread(values: ArrayLike, *, digits: int = 1) -> str:
    """Mean ± sample standard deviation over seeds; one seed has no spread to show."""
    runs = np.asarray(values, dtype=float)
    spread = f" ± {runs.std(ddof=1):.{digits}f}" if runs.size > 1 else ""
    return f"{runs.mean():.{digits}f}{spread}"


def beside(values: ArrayLike, published: float, *, digits: int = 1) -> str:
    """Our mean and spread, then the published figure in brackets."""
    return f"{mean_and_spread(values, digits=digits)} ({published:.{digits}f})"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print an aligned Markdown table: labels in the first column, figures in the others."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    print(f"\n{title}\n")
    for label, *figures in cells:
        padded = [label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
        print(f"| {' | '.join(padded)} |", flush=True)


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of at least 1")
    return int(text)
