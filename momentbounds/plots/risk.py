"""Audits and certificates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from momentbounds.core.rounding import beside, confidence, in_full
from momentbounds.plots.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    Panels,
    legend_below,
    new_figure,
    one_or_array,
)
from momentbounds.risk.audit_result import Audit, Limits, Slice
from momentbounds.risk.certificates.result import (
    Certificate,
    estimate_is_unreliable,
    risk,
    short_name,
)

_MOST_SLICES = 24
_MOST_CLASSES = 12
_MOST_COLUMNS = 12
_LEAST_REACH = 0.3
_FURTHEST = 1e6
_LEAST_WIDTH = 4  # times the noise
_POINTS = 120


def plot_audit(result: Audit, ax: Axes | None) -> Panels:
    """The limits beside the slices and the classes; on `ax`, only the limits."""
    drawers = [_draw_limits]
    drawers += [_draw_slices] * bool(result.slices) + [_draw_classes] * bool(result.classes)
    return _side_by_side(result, drawers, ax)


def plot_certificate(result: Certificate, ax: Axes | None) -> Panels:
    """The bound beside the columns' shifts; on `ax`, only the bound."""
    return _side_by_side(result, [_draw_bound] + [_draw_shifts] * bool(result.shifts), ax)


def _side_by_side(
    result: Any, drawers: Sequence[Callable[[Axes, Any], None]], ax: Axes | None
) -> Panels:
    if ax is not None:
        drawers[0](ax, result)
        ax.legend(fontsize="small")
        return ax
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


def _draw_bound(ax: Axes, result: Certificate) -> None:
    floor, (low, high) = result.epsilon_floor, result.loss_range
    reach = min(_FURTHEST, max(_LEAST_REACH, 1.5 * floor, 1.5 * (result.epsilon or 0)))
    # The bound starts like a square root, so the points crowd near 0.
    epsilons = np.union1d(reach * np.linspace(0, 1, _POINTS) ** 2, min(floor, reach))
    bounds = np.array([result.upper_at(epsilon) for epsilon in epsilons.tolist()])
    standing = epsilons >= floor
    label = f"bound ({confidence(result.delta)} confidence)"
    ax.plot(epsilons[standing], bounds[standing], color=BLUE, linewidth=2, label=label)
    if floor:
        ax.plot(epsilons[epsilons <= floor], bounds[epsilons <= floor], ":", color=BLUE)
        label = f"refuted: below {beside(floor, 'down', result.epsilon)}"
        ax.axvspan(0, min(floor, reach), color=RED, alpha=0.15, linewidth=0, label=label)
    doubt = "unreliable" if estimate_is_unreliable(result) else "no guarantee"
    levels = [
        (result.source_risk, "source risk", GREY, "-"),
        (result.estimate, f"estimate ({doubt})", ORANGE, "--"),
        (result.labelled_upper, "bound from labelled rows", PINK, ":"),
        (result.labelled_mean, "mean of labelled rows", PINK, "-"),
        (result.tolerance, "tolerance", GREEN, "-."),
    ]
    for level, name, colour, dashes in levels:
        if level is not None:
            ax.axhline(level, color=colour, linestyle=dashes, linewidth=1.2, label=name)
    if result.epsilon is not None and result.upper is not None:
        outcome = "refuted" if result.refuted else f"at most {risk(result, result.upper, 'up')}"
        marker, label = (
            "X" if result.refuted else "o",
            f"epsilon {in_full(result.epsilon)}: {outcome}",
        )
        ax.plot(result.epsilon, result.upper, marker, color="black", label=label, zorder=3)
    top = max(bounds[-1], result.upper or low, *(level or low for level, *_ in levels))
    ax.set(
        title=f"Nothing can be certified: the bound is {in_full(high)}"
        if result.reason
        else "The bound, if epsilon is as assumed",
        xlabel="epsilon in nats: data can refute it, never confirm it",
        ylabel="target risk",
        xlim=(0, reach),
        ylim=(low, low + 1.06 * (top - low)),
    )


def _draw_shifts(ax: Axes, result: Certificate) -> None:
    shifts = result.shifts[:_MOST_COLUMNS]
    rows = np.arange(len(shifts))
    after = [column.remaining for column in shifts if column.remaining is not None]
    offset = 0.19 if after else 0.0
    before = [column.shift for column in shifts]
    ax.barh(rows - offset, before, 0.38, color=BLUE, label="before weighting" if after else "shift")
    if after:
        ax.barh(rows + offset, after, 0.38, color=ORANGE, hatch="///", label="after weighting")
    noise = [column.noise for column in shifts]
    ax.vlines(noise, rows - 0.42, rows + 0.42, color="black", linewidth=1, label="sampling noise")
    ax.set_yticks(rows, [short_name(column.column) for column in shifts], parse_math=False)
    # Without a least width, bars of mere noise would fill the panel.
    ax.set_xlim(0, 1.05 * max(*before, *after, _LEAST_WIDTH * max(noise)))
    some = f", the largest {len(shifts)} of {len(result.shifts)}"
    ax.set(
        title="Shift per column" + some * (len(shifts) < len(result.shifts)),
        xlabel="distance between the moments (an estimate)",
        ylim=(max(len(shifts), 4) - 0.4, -0.6),
    )
