"""A record in words: for a terminal, a notebook, JSON and the manual."""

from typing import Any

from momentbounds.core.report import Block, Formula, Heading, Paragraph, Table
from momentbounds.symbolic.legendre import notation
from momentbounds.symbolic.record import Record, Requirement
from momentbounds.symbolic.symbols import Parameter
from momentbounds.symbolic.typeset import plain_text, statement_latex


def heading(record: Record) -> str:
    label = " (FALSE AS PRINTED)" * record.false_as_printed
    return f"{record.title}{label}: {record.about}" if record.about else record.title + label


def inequality(record: Record) -> str:
    terms = " + ".join(map(plain_text, record.terms.values()))
    return f"{record.quantity.text} {record.quantity.relation} {terms}"


def _requirement(each: Requirement) -> str:
    return f"{plain_text(each.left)} {each.relation} {plain_text(each.right)}"


def formula_lines(record: Record) -> list[str]:
    return [
        inequality(record),
        *(f"if {_requirement(each)}" for each in record.conditions.values()),
        *(f"proved if {_requirement(each)}" for each in record.caveats.values()),
        *(f"where {c.text} = {plain_text(c.definition)}" for c in record.constants.values()),
        *(f"where {text}" for text, _ in notation(c.definition for c in record.constants.values())),
    ]


def parameter_row(parameter: Parameter) -> tuple[str, str, str]:
    shown = "" if parameter.text == parameter.name else f"{parameter.text}: "
    default = "" if parameter.default is None else f"; {parameter.default} by default"
    domain = f"{'a list, each ' * parameter.listed}{parameter.domain}{default}"
    return parameter.name, shown + parameter.meaning, domain


def remarks(record: Record) -> list[str]:
    lines = [f"Assumes: {assumption}" for assumption in record.assumptions]
    if record.erratum:
        lines.append(f"See erratum {record.erratum}.")
    return lines + [f"Source: {record.source}."] * bool(record.source)


def report(record: Record) -> list[Block]:
    return [
        Heading(heading(record)),
        Formula("\n".join(formula_lines(record)), statement_latex(record)),
        Table(
            ("Parameter", "meaning", "values"), [*map(parameter_row, record.parameters.values())]
        ),
        Paragraph("\n".join(remarks(record))),
    ]


def data(record: Record) -> dict[str, Any]:
    plain = ("name", "title", "about", "source", "erratum", "false_as_printed")
    return {name: getattr(record, name) for name in plain} | {
        "aliases": list(record.aliases),
        "formula": inequality(record),
        "latex": statement_latex(record),
        "terms": {name: plain_text(term) for name, term in record.terms.items()},
        "conditions": {name: _requirement(each) for name, each in record.conditions.items()},
        "caveats": {name: _requirement(each) for name, each in record.caveats.items()},
        "constants": {name: plain_text(c.definition) for name, c in record.constants.items()},
        "parameters": {
            name: {"meaning": meaning, "values": domain}
            for name, meaning, domain in map(parameter_row, record.parameters.values())
        },
        "assumptions": list(record.assumptions),
    }
