"""The blocks that a report is made of. Their text is always plain, never markup."""

from collections.abc import Sequence
from dataclasses import dataclass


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
