"""The `show` and `errata` commands."""

import re
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from momentbounds.cli.output import JsonOption, LatexOption, emit, emit_latex
from momentbounds.core.errors import InputError
from momentbounds.core.render import to_text
from momentbounds.core.report import Paragraph
from momentbounds.core.result import Result
from momentbounds.core.validate import one_of

if TYPE_CHECKING:
    from momentbounds.symbolic.statement import Statement


def show(
    name: Annotated[str | None, Argument(help="A statement, such as theorem-2.7.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Give a parameter. Write a list as 1,2,3."),
    ] = None,
    unknown: Annotated[
        str | None, Option("--solve", metavar="NAME", help="Find the parameter that meets a goal.")
    ] = None,
    target: Annotated[float | None, Option(help="The goal for the whole bound.")] = None,
    slack: Annotated[float | None, Option(help="Or the goal for its sampling terms.")] = None,
    latex: LatexOption = False,
    as_json: JsonOption = False,
    best: Annotated[
        str | None, Option(metavar="NAME", help="Find the parameter that makes the bound tightest.")
    ] = None,
    goal: Annotated[
        str | None, Option(help="With --best: compare the value (the default) or the slack.")
    ] = None,
    within: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="With --best: search only this range.")
    ] = None,
) -> None:
    """List, show, evaluate, invert or minimise statements."""
    if best is not None and unknown is not None:
        raise InputError("give `solve=` or `best=`, not both")
    if best is None and (goal, within) != (None, None):
        raise InputError("`goal=` and `within=` need `best=`, the parameter to choose")
    if name is None and (assignments or unknown or best or latex):
        raise InputError("name a statement first; `momentbounds show` lists them")
    if unknown is None and (target, slack) != (None, None):
        raise InputError("a goal needs `solve=`, the parameter to find")
    from momentbounds.symbolic.catalogue import related, statement, statements
    from momentbounds.symbolic.description import heading, remarks

    if name is None:
        emit(statements(), as_json)
        return
    record = statement(name)
    values = _values(assignments or [], record)
    result: Result
    try:
        if unknown is not None:
            solution = record.solve(unknown.replace("-", "_"), target=target, slack=slack, **values)
            result, bound = solution, solution.bound
        elif best is not None:
            search: dict[str, Any] = {"goal": goal or "value", "within": _range(within)}
            optimum = record.best(best.replace("-", "_"), **search, **values)
            result, bound = optimum, optimum.bound
        elif values:
            result = bound = record.evaluate(**values)
        else:
            result, bound = record, None
    except InputError as error:
        # A statement's parameters are not flags of their own.
        message = re.sub(r"`(?!target=|slack=|within=|goal=)(\w+)=`", r"--set \1", str(error))
        raise InputError(message) from None
    if latex:
        forms = [record.latex()] if bound is None else [record.latex(), bound.latex]
        notes = [heading(record), *remarks(record)]
        lines = [*(f"% {note}" for note in notes), *(f"\\[\n{form}\n\\]" for form in forms)]
        emit_latex("\n".join(lines), as_json)
    else:
        emit(result, as_json)
        if result is record and not as_json and (others := related(record)):
            print(to_text([Paragraph(f"See also: {', '.join(others)}.")]))


def _range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"`within=` takes LOW:HIGH, not {text!r}") from None
    return low, high


def _values(assignments: list[str], record: "Statement") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        name = one_of(
            f"parameter of {record.name}:", name.strip().replace("-", "_"), record.parameters
        )
        try:
            entries = text.split(",") if record.parameters[name].listed else [text]
            numbers = [Fraction(entry) if "/" in entry else float(entry) for entry in entries]
        except (ValueError, ZeroDivisionError):
            raise InputError(f"`set=` takes {name}=NUMBER, not {assignment!r}") from None
        if name in values:
            raise InputError(f"{name} is set twice; keep one")
        values[name] = numbers if record.parameters[name].listed else numbers[0]
    return values


def errata(
    names: Annotated[list[str] | None, Argument(help="Only these findings, such as W1 G2.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the papers' errors, and recompute the evidence for each."""
    from momentbounds.errata.catalogue import recompute_errata

    emit(recompute_errata(*names or []), as_json)
