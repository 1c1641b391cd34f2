"""The `figure` command."""

from typing import Annotated

import typer

from momentbounds.core.errors import InputError


def figure(
    name: Annotated[
        str,
        typer.Argument(
            help="Which figure: relations, rows-needed, bound-vs-gap, maxent-fits, "
            "bracket-bands, over-penalisation or all."
        ),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="PATH", help="An .svg, .pdf or .png file; for all, a folder."
        ),
    ],
    variant: Annotated[
        str | None,
        typer.Option(help="For relations: classical, moment, cmd or ours (default)."),
    ] = None,
) -> None:
    """Draw figures of the bounds, the fits and the metrics."""
    from momentbounds.plots.entry import figure_of, figure_path, save
    from momentbounds.plots.named import figure as draw
    from momentbounds.plots.named import write_figures

    if name != "all":
        path = figure_path(output)
        save(figure_of(draw(name, variant=variant)), path)
    elif variant is None:
        typer.echo("\n".join(map(str, write_figures(output))))
    else:
        raise InputError("all draws every variant; leave out `variant=`")
