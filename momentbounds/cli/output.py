"""Printing a result."""

import json
import re
import shutil
import sys
from typing import Annotated

import typer

from momentbounds.core.render import WIDTH, to_text
from momentbounds.core.result import Result

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
LatexOption = Annotated[bool, typer.Option("--latex", help="Print LaTeX, ready for a paper.")]


def with_flags(text: str) -> str:
    """`text` with each option written as `some_name=` turned into --some-name."""
    return re.sub(r"`([a-z_0-9]+)=`", lambda match: "--" + match[1].replace("_", "-"), text)


def emit(result: Result, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
        return
    width = min(shutil.get_terminal_size().columns, WIDTH) if sys.stdout.isatty() else WIDTH
    print(with_flags(to_text(result.report(), width)))


def emit_latex(latex: str, as_json: bool) -> None:
    print(json.dumps({"latex": latex}) if as_json else latex)
