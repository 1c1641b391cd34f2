"""A certificate's bound against epsilon, and the shift of each column."""

import numpy as np
from matplotlib.axes import Axes

from momentbounds.certificates.result import (
    Certificate,
    beside,
    confidence,
    estimate_is_unreliable,
    given,
    risk,
    short_name,
)
from momentbounds.plots.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    Panels,
    new_figure,
    one_or_array,
)

_MOST_COLUMNS = 12
_LEAST_REACH = 0.3
_FURTHEST = 1e6
_LEAST_WIDTH = 4  # times the noise
_POINTS = 120


def plot_certificate(result: Certificate, ax: Axes | None) -> Panels:
    """The bound beside the columns' shifts; on `ax`, only the bound."""
    if ax is not None:
        _draw_bound(ax, result)
        ax.legend(fontsize="small")
        return ax
    figure = new_figure(10 if result.shifts else 6, 4.8)
    axes = [figure.add_subplot(1, 1 + bool(result.shifts), 1)]
    _draw_bound(axes[0], result)
    if result.shifts:
        axes.append(figure.add_subplot(1, 2, 2))
        _draw_shifts(axes[1], result)
    for panel in axes:
        panel.legend(loc="upper left", bbox_to_anchor=(0, -0.15), ncols=2, borderaxespad=0)
    return one_or_array(axes)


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
            f"epsilon {given(result.epsilon)}: {outcome}",
        )
        ax.plot(result.epsilon, result.upper, marker, color="black", label=label, zorder=3)
    top = max(bounds[-1], result.upper or low, *(level or low for level, *_ in levels))
    ax.set(
        title=f"Nothing can be certified: the bound is {given(high)}"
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
