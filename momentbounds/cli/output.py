"""Printing and drawing a result."""

import json
import re
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from momentbounds.core.errors import InputError
from momentbounds.core.output import check_destination, replacing
from momentbounds.core.render import WIDTH, printable, to_text
from momentbounds.core.report import Table
from momentbounds.core.result import Result

_LEAST_TEXT_WIDTH = 20
_LEAST_TABLE_WIDTH = 80  # a narrower table would split its numbers over two lines

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
HtmlOption = Annotated[
    str | None,
    typer.Option("--html", metavar="FILE", help="Write the report and its plot as one page."),
]
LatexOption = Annotated[bool, typer.Option("--latex", help="Print LaTeX, ready for a paper.")]


def with_flags(text: str) -> str:
    """`text` with each option written as `some_name=` turned into --some-name."""
    return re.sub(r"`([a-z_0-9]+)=`", lambda match: "--" + match[1].replace("_", "-"), text)


@contextmanager
def renamed(keyword: str, flag: str) -> Iterator[None]:
    """In an error, call a function's `keyword` by the command's name for it."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(f"`{keyword}=`", f"`{flag}=`")) from None


def emit(result: Result, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
        return
    width = min(shutil.get_terminal_size().columns, WIDTH) if sys.stdout.isatty() else WIDTH
    blocks = (
        to_text(
            [block],
            max(width, _LEAST_TABLE_WIDTH if isinstance(block, Table) else _LEAST_TEXT_WIDTH),
        )
        for block in result.report()
    )
    print(with_flags("\n\n".join(blocks)))


def emit_latex(latex: str, as_json: bool) -> None:
    print(json.dumps({"latex": latex}) if as_json else latex)


def _figure(result: object) -> Any:
    from momentbounds.plots import entry as drawing

    with warnings.catch_warnings(record=True) as remarks:
        axes = drawing.plot(result)
    for remark in remarks:
        print("note:", printable(str(remark.message)), file=sys.stderr)
    return drawing.figure_of(axes)


def plot_saver(path: str | None, *inputs: str | None) -> Callable[[object], None]:
    """A function that draws a result to `path`, if any. A bad path is refused before the work."""
    if path is None:
        return lambda result: None
    from momentbounds.plots import entry as drawing

    check_destination(drawing.figure_path(path), inputs)

    def save(result: object) -> None:
        drawing.save(_figure(result), path)

    return save


def page_saver(path: str | None, title: str, *inputs: str | None) -> Callable[[Result], None]:
    """Like `plot_saver`, for the report with its plot as one HTML file."""
    if path is None:
        return lambda result: None
    if not path.lower().endswith((".html", ".htm")):
        raise InputError(f"cannot write a page to {path!r}; end the name in .html")
    check_destination(path, inputs)

    def save(result: Result) -> None:
        from momentbounds.plots.page import page

        text = page(title, result.report(), _figure(result))
        with replacing(path) as file:
            file.write(with_flags(text).encode(errors="backslashreplace"))

    return save
