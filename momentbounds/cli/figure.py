"""The `figure` command."""

from typing import Annotated

import typer

from momentbounds.core.errors import InputError
from momentbounds.core.render import printable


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
            "--output",
            "-o",
            metavar="PATH",
            help="An .svg, .pdf or .png file; for relations also .tex (TikZ); for all, a folder.",
        ),
    ],
    variant: Annotated[
        str | None,
        typer.Option(help="For relations: classical, moment, cmd or ours (default)."),
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="For relations: only these metrics, such as tv,kl."),
    ] = None,
) -> None:
    """Draw figures of the bounds, the fits and the metrics."""
    from momentbounds.plots.named import write_figure, write_figures

    if name != "all":
        chosen = None if metrics is None else [each.strip() for each in metrics.split(",")]
        write_figure(name, output, variant, chosen)
        typer.echo(f"Saved {printable(output)}.")
    elif variant is None and metrics is None:
        typer.echo("\n".join(map(str, write_figures(output))))
    else:
        raise InputError("all draws every variant in full; leave out `variant=` and `metrics=`")
