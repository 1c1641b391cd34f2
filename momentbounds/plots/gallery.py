"""Draws the named figures that compare curves. figure_data.py computes their numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from momentbounds.plots.style import (
    BLUE,
    GREY,
    MARKERS,
    ORANGE,
    PALETTE,
    Panels,
    legend_below,
    log_scale,
    new_figure,
    one_or_array,
    power_ticks,
    series,
)


@dataclass(frozen=True)
class Curve:
    label: str
    x: ArrayLike
    y: ArrayLike


def plot_rows_needed(formulas: Sequence[Curve], runs: Curve, setting: str, ax: Axes | None) -> Axes:
    """Rows against the slack: formulas as lines, and runs on data as points."""
    ax = ax or new_figure(7.6, 5).add_subplot()
    for index, curve in enumerate(formulas):
        ax.plot(curve.x, curve.y, label=curve.label, **series(index))
    ax.plot(runs.x, runs.y, "ko", markersize=5, label=runs.label)
    log_scale(ax, "xy")
    power_ticks(ax)
    ax.set(title=f"Rows needed at {setting}", xlim=(0.002, 1), ylim=(1e3, 1e12))
    ax.set(xlabel="slack: the part of the bound that shrinks with more rows")
    ax.set_ylabel("rows per sample")
    ax.grid(color="0.92")
    legend_below(ax)
    return ax


def plot_bound_vs_gap(statements: Sequence[Curve], title: str, ax: Axes | None) -> Axes:
    """Each statement's bounds against the gaps that they bound."""
    ax = ax or new_figure(6.4, 5.6).add_subplot()
    for cloud, marker, colour in zip(statements, MARKERS, PALETTE, strict=False):
        ax.plot(cloud.x, cloud.y, marker, color=colour, mfc="none", ms=5, label=cloud.label)
    log_scale(ax, "xy")
    power_ticks(ax)
    ends = ax.get_xlim()
    ax.plot(ends, ends, color=GREY, linewidth=1, label="bound = gap; below it, a violation")
    ax.set(title=title, xlabel="measured gap", ylabel="bound", xlim=ends)
    ax.grid(color="0.92")
    ax.legend(loc="lower right")
    return ax


def plot_maxent_fits(
    truth: Curve, fits: Sequence[Curve], gaps: Mapping[int, float], ax: Axes | None
) -> Panels:
    """A density with its fits and, in a new figure, the entropy gap at each order."""
    axes = [ax] if ax else list(new_figure(8.4, 3.4).subplots(1, 2, width_ratios=(5, 3)))
    axes[0].fill_between(truth.x, truth.y, color="0.87", linewidth=0, label=truth.label)
    for index, fit in enumerate(fits):
        axes[0].plot(fit.x, fit.y, label=fit.label, **series(index))
    axes[0].set(title="Maximum-entropy fits to m moments", xlabel="x", ylabel="density")
    axes[0].set(xlim=(0, 1), ylim=(0, None))
    axes[0].legend(loc="upper right", ncols=2)
    if ax is None:
        axes[1].plot([*gaps], [*gaps.values()], "o-", color=BLUE)
        log_scale(axes[1], "y")
        axes[1].set(title="What the moments leave out", xlabel="m", xticks=[*gaps])
        axes[1].set_ylabel("entropy gap in nats")
    return one_or_array(axes)


def plot_over_penalisation(
    source: Curve,
    targets: tuple[Curve, Curve],
    distances: Mapping[str, tuple[float, float]],
    ax: Axes | None = None,
) -> Panels:
    """Draw the densities and, in a new figure, a table of each target's distance to the source."""
    axes = [ax] if ax else list(new_figure(8.4, 3.2).subplots(1, 2, width_ratios=(5, 4)))
    densities = axes[0]
    densities.plot(source.x, source.y, "k--", linewidth=1.2, label=source.label, zorder=3)
    for target, colour, dashes in zip(targets, (ORANGE, BLUE), ("-.", "-"), strict=True):
        densities.plot(target.x, target.y, dashes, color=colour, label=target.label)
    densities.set(xlim=(0, 1), ylim=(0, 3), xlabel="x", ylabel="density")
    densities.set_title("A source and two targets")
    densities.legend(loc="upper center")
    if ax is None:
        _tabulate(axes[1], targets, distances)
    return one_or_array(axes)


def _tabulate(
    ax: Axes, targets: tuple[Curve, Curve], distances: Mapping[str, tuple[float, float]]
) -> None:
    ax.set(xlim=(0, 1), ylim=(len(distances) + 0.5, -0.5))
    ax.set_axis_off()
    ax.set_title("Distance to the source (nearer in bold)")
    ax.axhline(0.5, color=GREY, linewidth=0.6)
    for row, name in enumerate(distances, start=1):
        ax.text(0, row, name, va="center")
    for column, x in enumerate((0.72, 1.0)):
        ax.text(x, 0, targets[column].label, ha="right", va="center")
        for row, pair in enumerate(distances.values(), start=1):
            weight = "bold" if pair[column] < pair[1 - column] else "normal"
            ax.text(x, row, f"{pair[column]:.6f}", ha="right", va="center", weight=weight)
