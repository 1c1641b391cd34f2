"""Reports as terminal text and as notebook HTML."""

import html
import io
import textwrap
from collections.abc import Iterable

from momentbounds.core.report import Block, Formula, Heading, Paragraph, Table

WIDTH = 100
_VISIBLE_CONTROLS = {
    code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) != "\n"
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


def to_html(blocks: Iterable[Block]) -> str:
    return "<div>\n" + "\n".join(map(_block_html, blocks)) + "\n</div>"


def _block_html(block: Block) -> str:
    match block:
        case Heading():
            return f"<h4>{_escape(block.text)}</h4>"
        case Paragraph():
            return f"<p>{_escape(block.text)}</p>"
        case Formula():
            return f"<p>$${html.escape(block.latex, quote=False)}$$</p>"
        case Table():
            return _table_html(block)


def _table_html(table: Table) -> str:
    def cells(tag: str, row: Iterable[str]) -> str:
        return "".join(
            f'<{tag} style="text-align:{"right" if table.align[i : i + 1] == "r" else "left"}">'
            f"{_escape(cell)}</{tag}>"
            for i, cell in enumerate(row)
        )

    head = f"<thead><tr>{cells('th', table.header)}</tr></thead>" if table.header else ""
    body = "".join(f"<tr>{cells('td' if len(row) > 1 else 'th', row)}</tr>" for row in table.rows)
    return f"<table>{head}<tbody>{body}</tbody></table>"


def _escape(text: str) -> str:
    # MathJax does not match delimiters across elements, so spans keep users' text from it.
    escaped = html.escape(text).replace("\n", "<br>")
    return escaped.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
