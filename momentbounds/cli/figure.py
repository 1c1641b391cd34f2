"""The `figure` command."""

from typing import Annotated

import typer


def figure(
    name: Annotated[str, typer.Argument(help="Which figure: relations or over-penalisation.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="An .svg, .pdf or .png file.")
    ],
    variant: Annotated[
        str | None,
        typer.Option(help="For relations: classical, moment, cmd or ours (default)."),
    ] = None,
) -> None:
    """Draw one of the thesis's figures."""
    from momentbounds.api.figure import figure as draw
    from momentbounds.api.plot import figure_of, figure_path, save

    path = figure_path(output)
    save(figure_of(draw(name, variant=variant)), path)
