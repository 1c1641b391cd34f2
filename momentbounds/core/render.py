"""Reports as terminal text and as notebook HTML."""

import html
import io
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence

from momentbounds.core.report import Block, Formula, Heading, Paragraph, Table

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
