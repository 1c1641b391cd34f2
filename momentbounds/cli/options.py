"""The flags and the output that commands share.

A command lists its flags under `@flags`, and receives only those that were given. So it can pass
them straight to its public function, where the defaults and the checks are.
"""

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
from dataclasses import dataclass, replace
from typing import Annotated, Any

import typer

from momentbounds.core.errors import InputError
from momentbounds.core.output import check_destination, replacing
from momentbounds.core.result import WIDTH, Result, Table, printable, to_text
from momentbounds.tables.options import PipedTable

TABLE_FILE = "A table file (CSV, TSV, gzip, Parquet, xlsx or npy; - for standard input)"
NUMBERS = re.compile(r"[-+.]*\d[-+./,\deE ]*")  # moments, typed where a file belongs

_TABLE_ARGUMENTS = ("source", "target", "file", "files")
_BINARY_STARTS = (b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\x93NUMPY")  # gzip, Parquet, xlsx, npy
_LEAST_TEXT_WIDTH = 20
_LEAST_TABLE_WIDTH = 80  # a narrower table would split its numbers over two lines

Command = Callable[..., None]


@dataclass(frozen=True)
class Flag:
    """`usage` is as the help shows it: "--output -o FILE". `parse` converts the value."""

    usage: str
    kind: Any
    help: str
    parse: Callable[[Any], Any] = lambda value: value

    @property
    def keyword(self) -> str:
        name = re.split("[ /]", self.usage)[0].removeprefix("--").replace("-", "_")
        return "as_json" if name == "json" else name

    def option(self) -> Any:
        names = self.usage.split()
        metavar = None if self.kind is bool else names.pop()
        return typer.Option(*names, metavar=metavar, help=self.help, show_default=False)

    def adding(self, text: str) -> "Flag":
        """The same flag, with more help for one command."""
        return replace(self, help=f"{self.help} {text}")


def flags(*declared: Flag) -> Callable[[Command], Command]:
    """Offer these flags after a command's own `Annotated` parameters.

    A flag is required if the command has a parameter of its name without a default.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            for flag in declared:
                if (value := arguments.pop(flag.keyword, None)) is not None:
                    arguments[flag.keyword] = flag.parse(value)
            with _piped_table(arguments) as tables:
                command(**arguments | tables)

        own = dict(inspect.signature(command, eval_str=True).parameters)
        offered = []
        for flag in declared:
            required = (
                flag.keyword in own and own.pop(flag.keyword).default is inspect.Parameter.empty
            )
            offered.append(
                inspect.Parameter(
                    flag.keyword,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=inspect.Parameter.empty if required else None,
                    annotation=Annotated[flag.kind | None, flag.option()],
                )
            )
        parameters = [each for each in own.values() if each.kind != each.VAR_KEYWORD] + offered
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _column_names(lists: list[str]) -> list[str]:
    rows = csv.reader("\n".join(lists).splitlines(), skipinitialspace=True)
    return [name for row in rows for name in row]


def _intervals(text: str) -> Any:
    from momentbounds.moments.known import Support

    found = [(each.low, each.high) for each in Support.per_column(text, text.count(",") + 1)]
    return found[0] if len(found) == 1 else found


def interval(text: str, option: str = "support") -> tuple[float, float]:
    from momentbounds.moments.known import Support  # It loads NumPy, which --help does not need.

    return Support.read(text, option).floats


M = Flag("--m N", int, "Highest moment order.")
D = Flag("--d N", int, "Number of columns.")
K = Flag("--k ROWS", float, "Rows in each sample, such as 6.3e9.")
DELTA = Flag("--delta P", float, "The chance that a bound fails.")
EPSILON = Flag("--epsilon NATS", float, "Limit on each entropy gap.")
C = Flag("--c X", float, "Limit on sup|log p|.")
C_R = Flag("--c-r X", float, "Limit on the L2 norm of the r-th derivative of log p.")
D_R = Flag("--d-r X", float, "Limit on the L2 norm of the r-th derivative of p itself.")
R = Flag("--r N", int, "Order of that derivative. Default: m.")
TAU = Flag("--tau NATS", float, "Limit on the columns' dependence; 0 if they are independent.")
SEED = Flag("--seed N", int, "The same seed gives the same random choices. Default: 0.")
SUPPORT = Flag(
    "--support LOW:HIGH",
    str,
    "The interval of the values, or one per column with commas between.",
    _intervals,
)
OUTPUT = Flag("--output -o FILE", str, "Where to write.")
PLOT = Flag("--plot FILE", str, "Draw the result to a .png, .svg or .pdf file.")
HTML = Flag("--html FILE", str, "Write the report and its plot as one page.")
LATEX = Flag("--latex", bool, "Print LaTeX, ready for a paper.")
JSON = Flag("--json", bool, "Print one JSON value and nothing else.")
READING = (
    Flag("--columns A,B", list[str], "Use only these columns.", _column_names),
    Flag("--sheet NAME", str, "The sheet of a workbook."),
    Flag("--drop-missing", bool, "Leave out rows with a missing value."),
    Flag("--encoding NAME", str, "Such as cp1252 or utf-16. Default: utf-8."),
    Flag(
        "--delimiter CHAR",
        str,
        "Field separator; 'tab' for a tab.",
        lambda mark: "\t" if mark in ("tab", r"\t") else mark,
    ),
    Flag("--decimal CHAR", str, "Decimal mark: '.' or ','."),
    Flag("--thousands CHAR", str, "Thousands separator."),
    Flag("--header/--no-header", bool, "Whether the first row holds names."),
    Flag("--skip-rows N", int, "Lines above the table."),
)
#: What `chain` and `worst-case` may assume of the space and of the two distributions.
ASSUMPTIONS = (
    Flag("--support LOW:HIGH", str, "Every column lies in this interval.", interval),
    D.adding("With --support the default is 1."),
    Flag("--line", bool, "The space is the real line."),
    Flag("--diameter X", float, "Diameter of the space."),
    Flag("--min-distance X", float, "The space is finite, with points at least this far apart."),
    Flag("--countable", bool, "The space is countable."),
    Flag("--dominated", bool, "p is dominated by q."),
    Flag("--density-bound X", float, "Limit on the density q."),
    M,
    Flag("--in-class", bool, "p and q meet (A1)-(A4)."),
    EPSILON,
    C,
    C_R,
    D_R.adding("It is for S12."),
    R,
    TAU,
    Flag("--c-z X", float, "A value for Theorem 2.5's unknown C_Z."),
    Flag("--via SOURCE", str, "Only chains that use this source, such as 'Corollary 4.1'."),
)


@contextmanager
def _piped_table(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The argument that holds "-", if any, with standard input in its place.

    Tables are read more than once, and may not fit in memory, so the input goes to a file.
    """
    given = {key: arguments[key] for key in _TABLE_ARGUMENTS if arguments.get(key)}
    paths = {key: value if isinstance(value, list) else [value] for key, value in given.items()}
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
    from momentbounds.plots import drawing, style

    with warnings.catch_warnings(record=True) as remarks:
        axes = drawing.plot(result)
    for remark in remarks:
        print("note:", printable(str(remark.message)), file=sys.stderr)
    return style.figure_of(axes)


def plot_saver(path: str | None, *inputs: str | None) -> Callable[[object], None]:
    """A function that draws a result to `path`, if any. A bad path is refused before the work."""
    if path is None:
        return lambda result: None
    from momentbounds.plots import style

    check_destination(style.figure_path(path), inputs)
    return lambda result: style.save(_figure(result), path)


def page_saver(path: str | None, title: str, *inputs: str | None) -> Callable[[Result], None]:
    """Like `plot_saver`, for the report with its plot as one HTML file."""
    if path is None:
        return lambda result: None
    if not path.lower().endswith((".html", ".htm")):
        raise InputError(f"cannot write a page to {path!r}; end the name in .html")
    check_destination(path, inputs)

    def save(result: Result) -> None:
        from momentbounds.plots.drawing import page

        text = page(title, result.full_report(), _figure(result))
        with replacing(path) as file:
            file.write(with_flags(text).encode(errors="backslashreplace"))

    return save
