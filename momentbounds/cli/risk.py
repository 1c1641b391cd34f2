"""The commands `audit` and `certify`."""

from typing import Annotated, Any

from typer import Argument, Exit

import momentbounds as mb
from momentbounds.cli.options import (
    DELTA,
    HTML,
    JSON,
    OUTPUT,
    PLOT,
    READING,
    SEED,
    SUPPORT,
    TABLE_FILE,
    Flag,
    M,
    emit,
    flags,
    page_saver,
    plot_saver,
    renamed,
)
from momentbounds.core.errors import InputError

_LOSS = Flag("--loss COLUMN", str, "Each row's loss.")
_LABEL = Flag("--label COLUMN", str, "The true values, in place of --loss.")
_PREDICTION = Flag(
    "--prediction COLUMN", str, "The model's values. The loss is 1 if they miss --label."
)
_ERROR_ABOVE = Flag("--error-above T", float, "For regression: only an error above T is a miss.")
_LOSS_RANGE = Flag("--loss-range LOW:HIGH", str, "The range that a loss can take. Default: 0:1.")
_TOLERANCE = Flag("--tolerance RISK", float, "Exit with 1 unless the risk is proved within it.")
_GROUP = Flag("--group COLUMN", str, "Treat groups, such as users or days, as independent units.")
_RANDOM = Flag("--random", bool, "Chance chose the labelled rows, whatever their order.")
_FOR_A_DRAW = {"seed", "group", "label", "loss", "prediction", "against"} | {
    flag.keyword for flag in READING
}


@flags(
    Flag("--draw N", int, "Write N rows in all (N groups with --group) to label, at random."),
    OUTPUT.adding("It is the CSV file to label. An earlier draw grows."),
    SEED,
    _LOSS.adding("It is blank until the row is labelled."),
    _LABEL.adding("--draw adds the column."),
    _PREDICTION,
    Flag("--against COLUMN", str, "Another model's predictions or losses, to compare with."),
    _ERROR_ABOVE,
    Flag(
        "--metric NAME",
        str,
        "mean (default); or mae or rmse, with --loss-range for an error's size.",
    ),
    _LOSS_RANGE,
    Flag("--binary", bool, "Only the two ends of --loss-range can occur."),
    _TOLERANCE,
    Flag("--slice-tolerance RISK", float, "The same for every slice of --by."),
    Flag("--least-recall SHARE", float, "The same for the recall of every class."),
    DELTA.adding("Default: 0.05."),
    Flag("--once", bool, "Tighter limits, for a single look planned in advance."),
    _RANDOM.adding("A draw needs no such promise."),
    _GROUP,
    Flag("--largest-group N", int, "The most rows that a group can have. A draw records it."),
    Flag("--by COLUMN", str, "Limits for each of its values, valid together."),
    Flag("--slices N", int, "How many values --by can take; tightens their limits."),
    PLOT,
    HTML,
    JSON,
    *READING,
)
def audit(
    file: Annotated[str, Argument(help=f"{TABLE_FILE} to draw from, or with labels.")],
    as_json: bool = False,
    **options: Any,
) -> None:
    """Decide from labels whether a model is good enough.

    First draw rows with --draw N -o FILE, and label them in order. Then audit that file, as often
    as you like. With --tolerance, only a pass exits with 0.
    """
    if (metric := options.get("metric")) in ("mae", "rmse") and "loss_range" not in options:
        raise InputError(f"`metric=` {metric} needs `loss_range=`, as in 0:60 for errors up to 60")
    if "draw" in options:
        emit(_draw(file, **options), as_json)
        return
    if "output" in options or "seed" in options:
        raise InputError("-o and `seed=` are for a draw; pass `draw=`, or leave them out")
    save_plot = plot_saver(options.pop("plot", None), file)
    save_page = page_saver(options.pop("html", None), f"Audit of {file}", file)
    losses, groups = options.pop("loss", None), options.pop("group", None)
    with renamed("losses", "loss"), renamed("groups", "group"):
        result = mb.audit(losses, table=file, groups=groups, **options)
    save_plot(result)
    save_page(result)
    emit(result, as_json)
    if result.verdict not in (None, "pass"):
        raise Exit(1)


def _draw(file: str, draw: int, output: str | None = None, **options: Any) -> "mb.Draw":
    if "label" in options and "loss" in options:
        raise InputError("a draw adds one empty column; name it with `label=` or `loss=`")
    # A draw exits with 0, which a script that passes --tolerance would take for a pass.
    if others := [name for name in options if name not in _FOR_A_DRAW]:
        raise InputError(f"`{others[0]}=` is for the labelled file; leave it out of a `draw=`")
    if output is None:
        raise InputError("`draw=` needs -o FILE, the file to label")
    options.setdefault("label", options.pop("loss", None))
    with renamed("count", "draw"):
        return mb.draw_rows(file, draw, output, **options)


@flags(
    _LOSS.adding("In the target it may be blank or absent."),
    _LABEL,
    _PREDICTION,
    _ERROR_ABOVE,
    _LOSS_RANGE,
    Flag("--epsilon NATS", float, "Assume at most this much shift beyond the moments. No default."),
    _TOLERANCE.adding("Without --epsilon, labelled rows decide."),
    Flag("--reference NAME", str, "source (default), or uniform for the thesis's own assumption."),
    SUPPORT.adding("Only numeric features count."),
    M.adding("Default: 5."),
    DELTA.adding("Default: 0.05."),
    SEED,
    _GROUP,
    _RANDOM,
    Flag(
        "--exclude A,B", list[str], "Columns that are no features, such as IDs and dates.", ",".join
    ),
    Flag("--keep-missing", bool, "Treat a missing feature as a value of its own."),
    PLOT,
    HTML,
    JSON,
    *READING,
)
def certify(
    source: Annotated[str, Argument(help=f"{TABLE_FILE} of held-out rows with losses.")],
    target: Annotated[
        str, Argument(help="The target's table, or its sketch made --like the source's.")
    ],
    loss: str | None = None,
    plot: str | None = None,
    html: str | None = None,
    as_json: bool = False,
    **options: Any,
) -> None:
    """Bound a model's risk on a target from its losses on a source.

    The bound rests on an assumption of size epsilon, which data can refute but never confirm.
    Every column without another role is a feature, unless --exclude or --columns rules it out.
    """
    save_plot = plot_saver(plot, source, target)
    save_page = page_saver(html, f"Certificate for {target}", source, target)
    with renamed("losses", "loss"):
        result = mb.certify(source, target, loss, **options)
    save_plot(result)
    save_page(result)
    emit(result, as_json)
    if result.certified is False:
        raise Exit(1)
