"""The options and the output that commands share."""

import csv
import functools
import inspect
import json
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from momentbounds.core.errors import InputError
from momentbounds.core.output import check_destination, replacing
from momentbounds.core.result import WIDTH, Result, Table, printable, to_text
from momentbounds.tables.options import PipedTable, ReadKeywords, ReadOptions

__all__ = [
    "NUMBERS",
    "TABLE_FILE",
    "ReadKeywords",
    "SupportOption",
    "option",
    "parse_range",
    "parse_support",
    "with_reading",
]

TABLE_FILE = "A table file (CSV, TSV, gzip, Parquet, xlsx or npy; - for standard input)"
NUMBERS = re.compile(r"[-+.]*\d[-+./,\deE ]*")  # moments, typed where a file belongs

_TABLE_ARGUMENTS = ("source", "target", "file", "files")
_BINARY_STARTS = (b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\x93NUMPY")  # gzip, Parquet, xlsx, npy

SupportOption = Annotated[
    str | None,
    typer.Option(
        "--support",
        metavar="LOW:HIGH",
        help="The interval of the values, or one per column with commas between. "
        "For files the default is their minimum and maximum.",
    ),
]


def option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, rich_help_panel="Reading files", show_default=False
    )


_OPTIONS: dict[str, Any] = {
    "columns": Annotated[list[str] | None, _option("--columns", "A,B", "Use only these columns.")],
    "sheet": Annotated[str | None, _option("--sheet", "NAME", "The sheet of a workbook.")],
    "drop_missing": Annotated[
        bool, _option("--drop-missing", None, "Leave out rows with a missing value.")
    ],
    "encoding": Annotated[
        str, _option("--encoding", "NAME", "Such as cp1252 or utf-16. Default: utf-8.")
    ],
    "delimiter": Annotated[
        str | None, _option("--delimiter", "CHAR", "Field separator; 'tab' for a tab.")
    ],
    "decimal": Annotated[str | None, _option("--decimal", "CHAR", "Decimal mark: '.' or ','.")],
    "thousands": Annotated[str | None, _option("--thousands", "CHAR", "Thousands separator.")],
    "header": Annotated[
        bool | None, _option("--header/--no-header", None, "Whether the first row holds names.")
    ],
    "skip_rows": Annotated[int | None, _option("--skip-rows", "N", "Lines above the table.")],
}


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Offer a command's `**reading: Unpack[ReadKeywords]` as options, ready to pass to the api."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        if (lists := arguments["columns"]) is not None:
            rows = csv.reader("\n".join(lists).splitlines(), skipinitialspace=True)
            arguments["columns"] = [name for row in rows for name in row]
        if arguments["delimiter"] in ("tab", r"\t"):
            arguments["delimiter"] = "\t"
        with _piped_table(arguments) as tables:
            command(**arguments | tables)

    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [parameter for parameter in own if parameter.kind != parameter.VAR_KEYWORD] + [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=getattr(ReadOptions, name),
            annotation=kind,
        )
        for name, kind in _OPTIONS.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


@contextmanager
def _piped_table(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The argument that holds "-", if any, with standard input in its place.

    Tables are read more than once, and may not fit in memory, so the input goes to a file.
    """
    given = {key: arguments[key] for key in _TABLE_ARGUMENTS if arguments.get(key)}
    paths = {key: [value] if isinstance(value, str) else value for key, value in given.items()}
    piped = [key for key in paths for path in paths[key] if path == "-"]
    if not piped:
        yield {}
        return
    if len(piped) > 1:
        raise InputError("- is given twice, but standard input holds one table; name a file")
    if arguments.get("scheduler") is not None:
        raise InputError("a cluster cannot read standard input; name a file, or omit `scheduler=`")
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("- stands for standard input, but nothing is piped in; name a file")
    start = sys.stdin.buffer.read(8)
    if start.startswith(_BINARY_STARTS):
        raise InputError("standard input must be plain CSV or TSV; give other formats as files")
    with tempfile.TemporaryDirectory() as folder:
        table = PipedTable("standard input")
        table.copy = os.path.join(folder, "table")
        with open(table.copy, "wb") as copy:
            copy.write(start)
            shutil.copyfileobj(sys.stdin.buffer, copy)
        (key,) = piped
        replaced = [table if path == "-" else path for path in paths[key]]
        yield {key: table if given[key] == "-" else replaced}


def parse_support(text: str | None) -> tuple[float, float] | list[tuple[float, float]] | None:
    """Read "0:1" as one interval, and "0:1,-5:40" as one per column."""
    if text is None:
        return None
    try:
        ends = (interval.split(":") for interval in text.split(","))
        supports = [(float(low), float(high)) for low, high in ends]
    except ValueError:
        raise InputError(
            f"`support=` must be LOW:HIGH, or one per column as in 0:1,-5:40, not {text!r}"
        ) from None
    return supports[0] if len(supports) == 1 else supports


def parse_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"`loss_range=` must be LOW:HIGH, as in 0:5, not {text!r}") from None
    return low, high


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
    from momentbounds.plots import drawing

    with warnings.catch_warnings(record=True) as remarks:
        axes = drawing.plot(result)
    for remark in remarks:
        print("note:", printable(str(remark.message)), file=sys.stderr)
    return drawing.figure_of(axes)


def plot_saver(path: str | None, *inputs: str | None) -> Callable[[object], None]:
    """A function that draws a result to `path`, if any. A bad path is refused before the work."""
    if path is None:
        return lambda result: None
    from momentbounds.plots import drawing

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
        from momentbounds.plots.drawing import page

        text = page(title, result.report(), _figure(result))
        with replacing(path) as file:
            file.write(with_flags(text).encode(errors="backslashreplace"))

    return save
