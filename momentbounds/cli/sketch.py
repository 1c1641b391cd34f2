"""The sketch command."""

from typing import Annotated, Unpack

import typer

from momentbounds.cli.output import JsonOption, emit
from momentbounds.cli.reading import ReadKeywords, parse_support, with_reading
from momentbounds.core.render import printable
from momentbounds.tables.options import ReadOptions


@with_reading
def sketch(
    files: Annotated[list[str], typer.Argument(help="Tables to summarise, or sketches to merge.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT", help="Save the sketch, as JSON."),
    ] = None,
    m: Annotated[int | None, typer.Option(help="Keep moments to order 2m. Default: 5.")] = None,
    support: Annotated[
        str | None,
        typer.Option(
            metavar="LOW:HIGH",
            help="Map this interval linearly, or one per column with commas between. "
            "Default: a first pass fits a quantile map.",
        ),
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="SKETCH", help="Reuse this sketch's map, columns and m.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Chooses the pilot rows of a quantile map.")] = 0,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Let this Dask cluster's workers read the files."),
    ] = None,
    as_json: JsonOption = False,
    **reading: Unpack[ReadKeywords],
) -> None:
    """Save tables' moments in a small file, or merge such files."""
    supports = parse_support(support)

    from momentbounds.moments.entry import sketch_with_notes
    from momentbounds.moments.sketch_file import check_output

    if output is not None:
        check_output(output, like, files)
    options = ReadOptions(**reading)
    result, _ = sketch_with_notes(files, m, supports, like, seed, scheduler, options)
    if output is not None:
        result.save(output)
    emit(result, as_json)
    if not as_json:
        saved = "Nothing was saved: add -o OUT." if output is None else f"Saved {output}."
        print("", printable(saved), sep="\n")
