"""The options that every command with a table argument shares."""

import csv
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from momentbounds.core.errors import InputError
from momentbounds.tables.options import ReadKeywords, ReadOptions

__all__ = ["TABLE_FILE", "ReadKeywords", "SupportOption", "parse_support", "with_reading"]

TABLE_FILE = "A table file (CSV, TSV, gzip, Parquet, xlsx or npy)"

SupportOption = Annotated[
    str | None,
    typer.Option(
        "--support",
        metavar="LOW:HIGH",
        help="The interval of the values, or one per column with commas between. "
        "For files the default is their minimum and maximum.",
    ),
]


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
        command(**arguments)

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
