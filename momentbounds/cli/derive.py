"""momentbounds derive"""

from typing import Annotated

from typer import Argument, Exit, Option

from momentbounds.cli.output import JsonOption, LatexOption, emit, emit_latex


def derive(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="legendre-sums, constant-c, sample-size, levy-chain or cmd-constant.",
        ),
    ],
    m: Annotated[int | None, Option("--m", help="Work out the results at this order.")] = None,
    latex: LatexOption = False,
    as_json: JsonOption = False,
) -> None:
    """Derive one of the thesis's constants, step by step. Exits with 1 if a check fails."""
    from momentbounds.derivations.entry import derive

    derived = derive(name, m=m)
    if latex:
        emit_latex(derived.latex(), as_json)
    else:
        emit(derived, as_json)
    if not derived.verified:
        raise Exit(1)
