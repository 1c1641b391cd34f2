"""An audit's limits as the labels accumulate, and those of its slices and classes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from momentbounds.audits.result import Audit, Limits, Slice
from momentbounds.certificates.result import confidence, short_name
from momentbounds.plots.style import (
    BLUE,
    GREEN,
    ORANGE,
    RED,
    Panels,
    legend_below,
    new_figure,
    one_or_array,
)

_MOST_SLICES = 24
_MOST_CLASSES = 12


def plot_audit(result: Audit, ax: Axes | None) -> Panels:
    """The limits beside the slices and the classes; on `ax`, only the limits."""
    if ax is not None:
        _draw_limits(ax, result)
        ax.legend(fontsize="small")
        return ax
    drawers = [_draw_limits]
    drawers += [_draw_slices] * bool(result.slices) + [_draw_classes] * bool(result.classes)
    figure = new_figure(2 + 4 * len(drawers), 4.8)
    axes = [figure.add_subplot(1, len(drawers), i + 1) for i in range(len(drawers))]
    for draw, panel in zip(drawers, axes, strict=True):
        draw(panel, result)
        legend_below(panel)
    return one_or_array(axes)


def _draw_limits(ax: Axes, result: Audit) -> None:
    counts, means, lowers, uppers = np.array(result.history()).T
    label = f"limits ({confidence(result.delta)} confidence each)"
    # The limits of one planned look hold nowhere else, and earlier ones ignore skipped rows.
    if result.once or result.skipped or result.withheld or len(counts) == 1:
        ax.vlines(counts[-1], result.lower, result.upper, color=BLUE, linewidth=3, label=label)
    else:
        ax.fill_between(counts, lowers, uppers, color=BLUE, alpha=0.2, linewidth=0, label=label)
        ax.plot(counts, np.array([lowers, uppers]).T, color=BLUE, linewidth=1)
    ax.plot(counts, means, "-o", markevery=[-1], color="black", linewidth=1.2, label="so far")
    if result.tolerance is not None:
        ax.axhline(result.tolerance, color=GREEN, linestyle="-.", linewidth=1.2, label="tolerance")
    low, high = result.loss_range
    if result.paired:  # A difference lies near 0, far from the ends of its range.
        shown = result.lower, result.upper, result.tolerance or 0.0
        low, high = 2 * min(shown) - max(shown), 2 * max(shown) - min(shown)
    reach = min(high - low, 2 * (max(result.upper, result.tolerance or low) - low))
    verdict = f": {result.verdict}" if result.verdict else ""
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(
        title=("One planned look" if result.once else "As the labels accumulate")
        + verdict
        + " (rows lack labels)" * bool(result.skipped),
        xlabel="labelled rows",
        ylabel=result.quantity,
        xlim=(0, 1.04 * counts[-1]),
        ylim=(low - 0.01 * reach, low + 1.02 * reach),
    )


def _draw_slices(ax: Axes, result: Audit) -> None:
    worst = sorted(result.slices, key=lambda part: (-part.lower, -part.mean))[:_MOST_SLICES]
    shown = [part for part in result.slices if part in worst]
    for failing, look in (
        (False, (BLUE, "o", "with limits")),
        (True, (RED, "X", "above the tolerance")),
    ):
        rows = [i for i, part in enumerate(shown) if (part.verdict == "fail") == failing]
        _intervals(ax, rows, [shown[i] for i in rows], *look)
    mark = result.tolerance if result.slice_tolerance is None else result.slice_tolerance
    if mark is not None:
        ax.axvline(mark, color=GREEN, linestyle="-.", linewidth=1.2, label="tolerance")
    _name_rows(ax, [(part.name, part.labelled) for part in shown])
    some = f"The worst {len(shown)} of {len(result.slices)} slices"
    title = some if len(shown) < len(result.slices) else "Slices"
    ax.set(title=f"{title}, valid together (labels in brackets)", xlabel=result.quantity)


def _draw_classes(ax: Axes, result: Audit) -> None:
    shown = sorted(result.classes, key=lambda one: (one.verdict != "fail", -one.labelled))
    shown = shown[:_MOST_CLASSES]
    for name, shift, colour, marker in (
        ("precision", -0.15, BLUE, "o"),
        ("recall", 0.15, ORANGE, "s"),
    ):
        rows = [i for i, one in enumerate(shown) if getattr(one, name).mean is not None]
        limits = [getattr(shown[i], name) for i in rows]
        _intervals(ax, [i + shift for i in rows], limits, colour, marker, name)
    if (least := result.least_recall) is not None:
        ax.axvline(least, color=GREEN, linestyle="-.", linewidth=1.2, label="least recall")
    _name_rows(ax, [(one.name, one.labelled) for one in shown])
    some = f"{len(shown)} of {len(result.classes)} classes"
    title = some if len(shown) < len(result.classes) else "Classes"
    ax.set(title=f"{title} (labels in brackets)", xlabel="share, with limits", xlim=(-0.02, 1.02))


def _intervals(
    ax: Axes,
    rows: Sequence[float],
    parts: Sequence[Slice | Limits],
    colour: str,
    marker: str,
    label: str,
) -> None:
    if parts:
        means, lowers, uppers = np.array([(p.mean, p.lower, p.upper) for p in parts]).T
        ax.hlines(rows, lowers, uppers, color=colour, linewidth=1.5)
        ax.plot(means, rows, marker, color=colour, label=label)


def _name_rows(ax: Axes, rows: Sequence[tuple[str, int]]) -> None:
    names = [f"{short_name(name)} ({count:,})" for name, count in rows]
    ax.set_yticks(range(len(rows)), names, parse_math=False)
    ax.set_ylim(len(rows) - 0.4, -0.6)
