"""The commands `audit` and `certify`."""

from typing import Annotated, Any, Unpack

import typer

import momentbounds as mb
from momentbounds.cli.options import (
    TABLE_FILE,
    HtmlOption,
    JsonOption,
    ReadKeywords,
    emit,
    option,
    page_saver,
    parse_range,
    parse_support,
    plot_saver,
    renamed,
    with_reading,
)
from momentbounds.core.errors import InputError


@with_reading
def audit(
    file: Annotated[str, typer.Argument(help=f"{TABLE_FILE} to draw from, or with labels.")],
    draw: Annotated[
        int | None,
        option("--draw", "N", "Write N rows in all (N groups with --group) to label, at random."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The CSV file to label. An earlier draw grows."
        ),
    ] = None,
    seed: Annotated[
        int | None, option("--seed", "N", "Chooses the order of a draw. Default: 0.")
    ] = None,
    loss: Annotated[
        str | None, option("--loss", "COLUMN", "Each row's loss, blank until it is labelled.")
    ] = None,
    label: Annotated[
        str | None,
        option("--label", "COLUMN", "The true values, in place of --loss. --draw adds the column."),
    ] = None,
    prediction: Annotated[
        str | None,
        option("--prediction", "COLUMN", "The model's values. The loss is 1 if they miss --label."),
    ] = None,
    against: Annotated[
        str | None,
        option("--against", "COLUMN", "Another model's predictions or losses, to compare with."),
    ] = None,
    error_above: Annotated[
        float | None,
        option("--error-above", "T", "For regression: only an error above T is a miss."),
    ] = None,
    metric: Annotated[
        str | None,
        option("--metric", "NAME", "mean (default); or mae or rmse, with --loss-range."),
    ] = None,
    loss_range: Annotated[
        str | None,
        option("--loss-range", "LOW:HIGH", "What a loss or an error's size can be. Default: 0:1."),
    ] = None,
    binary: Annotated[
        bool, typer.Option("--binary", help="Only the two ends of --loss-range can occur.")
    ] = False,
    tolerance: Annotated[
        float | None,
        option("--tolerance", "RISK", "Exit with 1 unless the risk is proved within it."),
    ] = None,
    slice_tolerance: Annotated[
        float | None, option("--slice-tolerance", "RISK", "The same for every slice of --by.")
    ] = None,
    least_recall: Annotated[
        float | None, option("--least-recall", "SHARE", "The same for the recall of every class.")
    ] = None,
    delta: Annotated[
        float | None, option("--delta", "P", "The chance that a limit is wrong. Default: 0.05.")
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Tighter limits, for a single look planned in advance.")
    ] = False,
    random: Annotated[
        bool, typer.Option("--random", help="Chance chose the labelled rows, though not by --draw.")
    ] = False,
    group: Annotated[
        str | None,
        option("--group", "COLUMN", "Treat groups, such as users or days, as independent units."),
    ] = None,
    largest_group: Annotated[
        int | None,
        option("--largest-group", "N", "The most rows that a group can have. A draw records it."),
    ] = None,
    by: Annotated[
        str | None, option("--by", "COLUMN", "Limits for each of its values, valid together.")
    ] = None,
    slices: Annotated[
        int | None, option("--slices", "N", "How many values --by can take; tightens their limits.")
    ] = None,
    plot: Annotated[
        str | None, option("--plot", "FILE", "Draw the limits and the slices, as PNG, SVG or PDF.")
    ] = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    **reading: Unpack[ReadKeywords],
) -> None:
    """Decide from labels whether a model is good enough.

    First draw rows with --draw N -o FILE, and label them in order. Then audit that file, as often
    as you like. With --tolerance, only a pass exits with 0.
    """
    if metric in ("mae", "rmse") and loss_range is None:
        raise InputError(f"`metric=` {metric} needs `loss_range=`, as in 0:60 for errors up to 60")
    asked = {
        "error_above": error_above,
        "metric": metric,
        "loss_range": None if loss_range is None else parse_range(loss_range),
        "binary": binary or None,
        "tolerance": tolerance,
        "slice_tolerance": slice_tolerance,
        "least_recall": least_recall,
        "delta": delta,
        "once": once or None,
        "random": random or None,
        "largest_group": largest_group,
        "by": by,
        "slices": slices,
    }
    options: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    models: dict[str, Any] = {"prediction": prediction, "against": against}
    if draw is not None:
        if label is not None and loss is not None:
            raise InputError("a draw adds one empty column; name it with `label=` or `loss=`")
        # A draw exits with 0, which a script that passes --tolerance would take for a pass.
        if others := [*options, *["plot"] * bool(plot), *["html"] * bool(html)]:
            raise InputError(f"`{others[0]}=` is for the labelled file; leave it out of a `draw=`")
        if output is None:
            raise InputError("`draw=` needs -o FILE, the file to label")
        with renamed("count", "draw"):
            drawn = mb.draw_rows(
                file,
                draw,
                output,
                seed=seed or 0,
                group=group,
                label=label or loss,
                **models,
                **reading,
            )
        emit(drawn, as_json)
        return
    if output is not None or seed is not None:
        raise InputError("-o and `seed=` are for a draw; pass `draw=`, or leave them out")
    save_plot, save_page = plot_saver(plot, file), page_saver(html, f"Audit of {file}", file)
    with renamed("losses", "loss"), renamed("groups", "group"):
        result = mb.audit(
            loss, table=file, label=label, groups=group, **models, **options, **reading
        )
    save_plot(result)
    save_page(result)
    emit(result, as_json)
    if result.verdict not in (None, "pass"):
        raise typer.Exit(1)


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
