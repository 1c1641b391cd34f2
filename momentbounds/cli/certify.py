"""The `certify` command."""

from typing import Annotated, Unpack

import typer

import momentbounds as mb
from momentbounds.cli.output import HtmlOption, JsonOption, emit, page_saver, plot_saver, renamed
from momentbounds.cli.reading import (
    TABLE_FILE,
    ReadKeywords,
    option,
    parse_range,
    parse_support,
    with_reading,
)


@with_reading
def certify(
    source: Annotated[str, typer.Argument(help=f"{TABLE_FILE} of held-out rows with losses.")],
    target: Annotated[
        str, typer.Argument(help="The target's table, or its sketch made --like the source's.")
    ],
    loss: Annotated[
        str | None,
        option("--loss", "COLUMN", "Each row's loss. In the target it may be blank or absent."),
    ] = None,
    label: Annotated[
        str | None, option("--label", "COLUMN", "The true values, in place of --loss.")
    ] = None,
    prediction: Annotated[
        str | None,
        option("--prediction", "COLUMN", "The model's values. The loss is 1 if they miss --label."),
    ] = None,
    error_above: Annotated[
        float | None,
        option("--error-above", "T", "For regression: only an error above T is a miss."),
    ] = None,
    loss_range: Annotated[
        str, option("--loss-range", "LOW:HIGH", "The range that a loss can take. Default: 0:1.")
    ] = "0:1",
    epsilon: Annotated[
        float | None,
        option(
            "--epsilon",
            "NATS",
            "Assume at most this much shift beyond the moments. There is no default.",
        ),
    ] = None,
    tolerance: Annotated[
        float | None,
        option(
            "--tolerance",
            "RISK",
            "Exit with 1 unless the bound is within it. Without --epsilon, labelled rows decide.",
        ),
    ] = None,
    reference: Annotated[
        str,
        option(
            "--reference", "NAME", "source (default), or uniform for the thesis's own assumption."
        ),
    ] = "source",
    support: Annotated[
        str | None,
        option(
            "--support",
            "LOW:HIGH",
            "The features' range, or one per numeric feature with commas between.",
        ),
    ] = None,
    m: Annotated[int, typer.Option("--m", help="Moments to match per column.")] = 5,
    delta: Annotated[float, typer.Option(help="The chance that the bound may fail.")] = 0.05,
    seed: Annotated[int, typer.Option(help="Chooses how the rows are split.")] = 0,
    group: Annotated[
        str | None,
        option("--group", "COLUMN", "Treat groups, such as users or days, as independent units."),
    ] = None,
    random: Annotated[
        bool, typer.Option("--random", help="Chance chose the labelled rows, whatever their order.")
    ] = False,
    exclude: Annotated[
        list[str] | None,
        option("--exclude", "A,B", "Columns that are not features, such as IDs and dates."),
    ] = None,
    keep_missing: Annotated[
        bool, typer.Option("--keep-missing", help="Treat a missing feature as a value of its own.")
    ] = False,
    plot: Annotated[
        str | None, option("--plot", "FILE", "Draw the bound and the shifts, as PNG, SVG or PDF.")
    ] = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    **reading: Unpack[ReadKeywords],
) -> None:
    """Bound a model's risk on a target from its losses on a source.

    The bound rests on an assumption of size epsilon, which data can refute but never confirm.
    Every column without another role is a feature, unless --exclude or --columns rules it out.
    """
    supports, ends = parse_support(support), parse_range(loss_range)
    save_plot = plot_saver(plot, source, target)
    save_page = page_saver(html, f"Certificate for {target}", source, target)
    with renamed("losses", "loss"):
        result = mb.certify(
            source,
            target,
            loss,
            m=m,
            delta=delta,
            epsilon=epsilon,
            tolerance=tolerance,
            reference=reference,
            support=supports,
            seed=seed,
            loss_range=ends,
            label=label,
            prediction=prediction,
            error_above=error_above,
            group=group,
            random=random,
            exclude=",".join(exclude) if exclude else None,
            keep_missing=keep_missing,
            **reading,
        )
    save_plot(result)
    save_page(result)
    emit(result, as_json)
    if result.certified is False:
        raise typer.Exit(1)
