"""What every result can do: list its blocks, print, render in Jupyter and turn into JSON."""

import dataclasses
import enum
import html
import io
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

WIDTH = 100
_VISIBLE_CONTROLS = {
    code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) != "\n"
}
_LEFT = "text-align:left"
# Figures stand on the right, and a browser would break 4e-13 at its hyphen.
_RIGHT = "text-align:right;white-space:nowrap"
#: Terminal notation, once escaped, as HTML. Keywords such as `delta` stay as users type them.
_NOTATION = {
    r"`(\w+=)`": r"<code>\1</code>",
    r" &lt;= |^&lt;= ": " &le; ",
    r" &gt;= |^&gt;= ": " &ge; ",
    r"\b(risk|[A-Z])_([A-Za-z])\b": r"\1<sub>\2</sub>",
    r"\|dmu\|_([12])": r"&Vert;&Delta;&mu;&Vert;<sub>\1</sub>",
    r"\blambda\*": "&lambda;*",
    r"\bsqrt\(eps\)": "&radic;&epsilon;",
    r"\beps\b": "&epsilon;",
    r"\b1 - delta\b": "1 &minus; &delta;",
    r"\^(\w+)\b(?![.(]\w)": r"<sup>\1</sup>",
    r"\^\(((?:[^()]|\([^()]*\))*)\)": r"<sup>\1</sup>",
}
_LONGEST_FIELD = 80


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    """Running text. Each line break starts a new item, wrapped on its own."""

    text: str


@dataclass(frozen=True)
class Remarks(Paragraph):
    """What the reader should know beside the figures, one remark a line. `to_dict` lists them."""


@dataclass(frozen=True)
class Table:
    """Rows of text. `align` has an "l" or "r" per column; by default all are "l".

    A row with a single cell is a subheading. An empty header is left out.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str = ""


@dataclass(frozen=True)
class Formula:
    """Mathematics: `text` in a terminal, `latex` typeset in a notebook.

    In a notebook, the rest of a report with a formula has its notation (<=, eps, m^2) shown as
    symbols. So text from users' data, such as column names, belongs in reports without one.
    """

    text: str
    latex: str


Block = Heading | Paragraph | Table | Formula


def remark_blocks(*remarks: str) -> list[Block]:
    """A block of these remarks, or no block if there are none."""
    return [Remarks("\n".join(remarks))] if remarks else []


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a column name cannot steer a terminal."""
    return text.translate(_VISIBLE_CONTROLS)


def to_text(blocks: Iterable[Block], width: int = WIDTH) -> str:
    return "\n\n".join(_block_text(block, width) for block in blocks)


def _block_text(block: Block, width: int) -> str:
    match block:
        case Table():
            return _table_text(block, width)
        case Formula():
            return textwrap.indent(_wrap(block.text, width - 4, hang="    "), "    ")
        case _:
            return _wrap(block.text, width, hang="  " if "\n" in block.text else "")


def _wrap(text: str, width: int, hang: str) -> str:
    wrapper = textwrap.TextWrapper(width, subsequent_indent=hang, break_on_hyphens=False)
    return "\n".join(wrapper.fill(line) for line in printable(text).split("\n"))


def _table_text(table: Table, width: int) -> str:
    # Rich is imported here because it costs a tenth of a quick command's time.
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    rule_under_header = box.Box("    \n    \n -  \n" + "    \n" * 5, ascii=True)
    grid = RichTable(
        box=rule_under_header,
        show_header=bool(table.header),
        show_edge=False,
        padding=(0, 1, 0, 0),
        pad_edge=False,
    )
    for index in range(max(map(len, [table.header, *table.rows]))):
        grid.add_column(
            Text(printable(table.header[index]) if table.header else ""),
            justify="right" if table.align[index : index + 1] == "r" else "left",
            overflow="fold",
        )
    indent = " " * any(len(row) == 1 for row in table.rows)
    for first, *rest in table.rows:
        cells = [indent + first, *rest] if rest else [first]
        grid.add_row(*(Text(printable(cell)) for cell in cells))
    page = io.StringIO()
    Console(file=page, width=width, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def to_html(blocks: Sequence[Block]) -> str:
    mathematical = any(isinstance(block, Formula) for block in blocks)
    markup = _with_notation if mathematical else _escape
    return "<div>\n" + "\n".join(_block_html(block, markup) for block in blocks) + "\n</div>"


def _block_html(block: Block, markup: Callable[[str], str]) -> str:
    match block:
        case Heading():
            return f'<h4 style="line-height:1.3">{markup(block.text)}</h4>'
        case Paragraph():
            *lines, last = map(markup, block.text.split("\n"))
            items = "".join(f'<p style="margin-bottom:0.4em">{line}</p>' for line in lines)
            return f"{items}<p>{last}</p>"
        case Formula():
            return _scrolling(f"<p>$${html.escape(block.latex, quote=False)}$$</p>")
        case Table():
            return _scrolling(_table_html(block, markup))


def _scrolling(content: str) -> str:
    return f'<div style="overflow-x:auto">{content}</div>'


def _table_html(table: Table, markup: Callable[[str], str]) -> str:
    columns = max(map(len, [table.header, *table.rows]))

    def line(tag: str, row: Sequence[str]) -> str:
        if len(row) == 1:
            return f'<tr><th colspan="{columns}" style="{_LEFT}">{markup(row[0])}</th></tr>'
        styles = (_RIGHT if side == "r" else _LEFT for side in table.align.ljust(columns))
        cells = zip(styles, map(markup, row), strict=False)
        return "<tr>" + "".join(f'<{tag} style="{s}">{text}</{tag}>' for s, text in cells) + "</tr>"

    head = f"<thead>{line('th', table.header)}</thead>" if table.header else ""
    return f"<table>{head}<tbody>{''.join(line('td', row) for row in table.rows)}</tbody></table>"


def _escape(text: str) -> str:
    # MathJax does not match delimiters across elements, so spans keep users' text from it.
    escaped = html.escape(text).replace("\n", "<br>")
    return escaped.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _with_notation(text: str) -> str:
    text = _escape(text)
    for pattern, symbol in _NOTATION.items():
        text = re.sub(pattern, symbol, text)
    return text


class Result:
    """Base of the frozen dataclasses that public functions return."""

    #: Properties that `to_dict` lists after the fields.
    _derived: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # `dataclass` writes its own repr, pages long, unless the class itself has one.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]
        # IPython prefers a class's own repr to a report that it inherits.
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    def __repr__(self) -> str:
        shown = {name: repr(getattr(self, name)) for name in _public_fields(self)}
        parts = (f"{k}={v if len(v) <= _LONGEST_FIELD else '...'}" for k, v in shown.items())
        return f"{type(self).__name__}({', '.join(parts)})"

    def report(self) -> list[Block]:
        """The blocks of the printed form."""
        raise NotImplementedError

    def full_report(self) -> list[Block]:
        """The blocks of a page or a notebook, which has room for more."""
        return self.report()

    @property
    def remarks(self) -> tuple[str, ...]:
        """What the report says beside its figures: caveats, and options that had no effect."""
        blocks = (block for block in self.report() if isinstance(block, Remarks))
        return tuple(line for block in blocks for line in block.text.split("\n"))

    def to_dict(self) -> dict[str, Any]:
        """The public fields and `remarks` as strict JSON. Infinity is "inf", and NaN is None."""
        return fields_data(self) | {"remarks": list(self.remarks)}

    def __str__(self) -> str:
        return to_text(self.report())

    def _repr_html_(self) -> str:
        return to_html(self.full_report())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _public_fields(record: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(record) if not field.name.startswith("_")]


def fields_data(record: Any) -> dict[str, Any]:
    names = [*_public_fields(record), *getattr(record, "_derived", ())]
    return {name: json_data(getattr(record, name)) for name in names}


def json_data(value: Any) -> Any:
    """`value` in the types that strict JSON has."""
    if isinstance(value, enum.Enum):
        return json_data(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return float(value) if math.isfinite(value) else str(float(value))
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if dataclasses.is_dataclass(value):
        return fields_data(value)
    if isinstance(value, Mapping):
        return {str(key): json_data(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return json_data(value.tolist())
    if isinstance(value, list | tuple):
        return [json_data(item) for item in value]
    return str(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def first_few(items: Sequence[str], most: int = 12) -> str:
    """Up to `most` items, and a count of the others."""
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")
