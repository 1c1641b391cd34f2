"""Writes docs/statement-reference.md from the records. Run it after changing one."""

from pathlib import Path

import momentbounds as mb
from momentbounds.symbolic import typeset as description

PAGE = Path(__file__).parents[1] / "docs" / "statement-reference.md"


def _literal(text: str) -> str:
    for mark in "*|<_":
        text = text.replace(mark, "\\" + mark)
    return text


def _entry(record: mb.Statement) -> list[str]:
    rows = map(description.parameter_row, record.parameters.values())
    return [
        f"### `{record.name}`",
        _literal(description.heading(record)),
        "\n".join(["```text", *description.formula_lines(record), "```"]),
        "\n".join(
            [
                *(f"- `{name}`, {_literal(f'{what} ({values})')}" for name, what, values in rows),
                *(f"- {_literal(remark)}" for remark in description.remarks(record)),
            ]
        ),
    ]


def page() -> str:
    parts = [
        "# Reference of statements",
        "Generated from the records by `python scripts/statement_reference.py`. "
        "[Statements and errata](statements.md) says how to use them.",
    ]
    for subject, records in mb.statements().subjects.items():
        parts += [f"## {subject}", *(part for record in records for part in _entry(record))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
