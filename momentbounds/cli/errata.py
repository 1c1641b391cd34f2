"""momentbounds errata"""

from typing import Annotated

from typer import Argument

from momentbounds.cli.output import JsonOption, emit


def errata(
    names: Annotated[list[str] | None, Argument(help="Only these findings, such as W1 G2.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the papers' errors, and recompute the evidence for each."""
    from momentbounds.errata.catalogue import recompute_errata

    emit(recompute_errata(*names or []), as_json)
