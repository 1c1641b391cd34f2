"""Checks, sweeps and worst cases."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from momentbounds.checks.checking import Check, Sweep, short
from momentbounds.checks.search import WorstCase
from momentbounds.checks.theorems import LABELS
from momentbounds.core.result import printable
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.metrics.discrete import Discrete
from momentbounds.plots.style import (
    BLUE,
    GREEN,
    GREY,
    MOST_PANELS,
    ORANGE,
    RED,
    Panels,
    drawable,
    grid_shape,
    log_scale,
    new_figure,
    one_or_array,
    panels,
)

# Formulas that do not apply can reach 1e300, which would squeeze everything else off the axis.
_FURTHEST = 1e12
_MOST_POINTS = 3000
_LONGEST_TITLE = 52


def plot_check(check: Check, ax: Axes | None) -> Panels:
    """Each column's densities above the bounds and gaps; on `ax`, only the latter."""
    axes: list[Axes] = []
    if ax is None:
        count = len(check._columns)
        rows = grid_shape(count)[0]
        figure = new_figure(10, 4.2 + 2.8 * rows)
        if count:
            halves = figure.add_gridspec(2, height_ratios=[2.8 * rows, 4.2])
            axes = panels(figure, count, halves[0])
            for index, panel in enumerate(axes):
                _draw_column(panel, check, index)
            figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
            if count > MOST_PANELS:
                axes[0].set_title(f"The first {MOST_PANELS} of {count} columns")
        ax = figure.add_subplot(halves[1].subgridspec(1, 1)[0]) if count else figure.add_subplot()
    _draw_gaps(ax, check)
    return one_or_array([*axes, ax])


def _draw_column(ax: Axes, check: Check, index: int) -> None:
    subject, table = check.subject, check._columns[index].fine
    low, high = subject.supports[index]
    x, (p, q) = low + (high - low) * table.rule.nodes, np.exp(table.logs) / (high - low)
    ax.plot(x, p, color=BLUE, label=f"source: {printable(subject.source)[:45]}")
    ax.plot(x, q, color=ORANGE, linestyle="--", label=f"target: {printable(subject.target)[:45]}")
    ax.fill_between(x, p, q, color=GREY, alpha=0.2, linewidth=0, label="gap")
    # A pole would set the scale, so leave out the highest twentieth of each density's mass.
    bulk = max(
        np.quantile(heights, 0.95, weights=masses, method="inverted_cdf")
        for heights, masses in zip((p, q), table.masses, strict=True)
    )
    ax.set(
        xlabel=printable(subject.columns[index]) + " (mapped)" * subject.mapped_units,
        ylabel=f"fitted density, m = {check.m}" if check.estimated else "density",
        xlim=(low, high),
        ylim=(0, min(1.08 * max(p.max(), q.max()), 2 * bulk)),
    )


def _draw_gaps(ax: Axes, check: Check) -> None:
    measured = "estimated from the fits" if check.estimated else "measured"
    for row, finding in enumerate(check._reported):
        applies = finding.verdict != "does not apply"
        colour = RED if finding.verdict == "violated" else GREEN if applies else GREY
        gap = finding.measured.lower if finding.measured else 0  # 0 if it is only noise
        bound = finding.bound if finding.bound and finding.bound < _FURTHEST else 0
        if gap and bound:
            ax.plot([gap, bound], [row, row], color=colour, linestyle="-" if applies else ":")
        if bound:
            label = "bound" if applies else "formula, not a bound here"
            face = colour if applies else "white"
            ax.plot(bound, row, "s", color=colour, markerfacecolor=face, markersize=8, label=label)
        if 0 < gap < math.inf:
            ax.plot(gap, row, "o", color="black", markersize=5, label=measured)
    _label_rows(ax, {each.name: each.verdict for each in check._reported})
    ax.set_title(f"Bounds and gaps at m = {check.m}")
    if handles := dict(zip(*reversed(ax.get_legend_handles_labels()), strict=True)):
        log_scale(ax)
        ax.legend(handles.values(), handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=3)


def plot_sweep(sweep: Sweep, ax: Axes | None) -> Axes:
    """The median and the largest ratio of each measured gap to its bound."""
    ax = ax or new_figure(9, 4).add_subplot()
    rows = range(len(sweep._reported))
    medians = [tally.median_ratio or math.nan for tally in sweep._reported]
    largest = [tally.largest_ratio or math.nan for tally in sweep._reported]
    ax.axvline(1, color=RED, linewidth=1)
    ax.hlines(rows, medians, largest, color=GREY, linewidth=1)
    ax.plot(medians, rows, "o", color=BLUE, label="median")
    ax.plot(largest, rows, "D", color=ORANGE, label="largest")
    notes = {
        t.name: f"{t.applied:,} pairs, up to {short(t.largest_ratio)}" for t in sweep._reported
    }
    _label_rows(ax, notes)
    log_scale(ax)
    ax.set_xlabel("measured gap / bound (above 1 is a violation)")
    ax.set_title(f"{sweep.pairs:,} random pairs at m = {sweep.m}")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    return ax


def _label_rows(ax: Axes, notes: dict[str, str]) -> None:
    rows = range(len(notes))
    ax.set_yticks(rows, [": ".join(LABELS[name]) for name in notes])
    ax.set_ylim(len(notes) - 0.5, -0.5)
    ax.grid(axis="x", color="0.92")
    for row, note in zip(rows, notes.values(), strict=True):
        ax.text(1.01, row, note, transform=ax.get_yaxis_transform(), verticalalignment="center")


def plot_worst_case(found: WorstCase, ax: Axes | None) -> Panels:
    """The pair, the gap between its CDFs, and the bound's curve; on `ax`, only the last."""
    axes: list[Axes] = []
    if ax is None:
        figure = new_figure(10, 4.6)
        grid = figure.add_gridspec(2, 2, height_ratios=[3, 2])
        axes = [figure.add_subplot(grid[0, 0])]
        axes.append(figure.add_subplot(grid[1, 0], sharex=axes[0]))
        _draw_pair(axes[0], axes[1], found)
        ax = figure.add_subplot(grid[:, 1])
    _draw_reach(ax, found)
    return one_or_array([*axes, ax])


def _ends(side: Any) -> Any:
    if isinstance(side, Discrete):
        return side.points
    return side.support if isinstance(side, MaxEntDensity) else side.support()


def _draw_pair(ax: Axes, below: Axes, found: WorstCase) -> None:
    sides = found.p, found.q
    edges = [found._description[name].get("edges", ()) for name in ("p", "q")]
    marks = np.unique(np.concatenate([*map(_ends, sides), *edges]))
    beside = [np.nextafter(marks, way) for way in (-np.inf, np.inf)]
    x = np.unique(np.concatenate([np.linspace(marks[0], marks[-1], 600), marks, *beside]))
    cdfs = []
    for side, name, color, dashes in zip(sides, "pq", (BLUE, ORANGE), ("-", "--"), strict=True):
        if isinstance(side, Discrete):
            ax.vlines(side.points, 0, side.masses, color=color, linestyle=dashes)
            look: dict[str, Any] = (
                {"marker": "o", "mfc": "none", "ms": 9} if name == "p" else {"marker": "x"}
            )
            ax.plot(side.points, side.masses, linestyle="", color=color, label=name, **look)
            cdfs.append((x[:, None] >= side.points) @ side.masses)
        else:
            ax.plot(x[2:-2], side.pdf(x[2:-2]), color=color, linestyle=dashes, label=name)
            cdfs.append(side.cdf(x))
    peaks = sorted(np.max(line.get_ydata()) for line in ax.lines)
    if peaks[1] > 30 * peaks[0]:  # a spike would flatten the other density
        log_scale(ax, "y")
    else:
        ax.set_ylim(0, 1.08 * peaks[1])
    ax.set_title(f"The worst pair: {found.family}")
    ax.set_ylabel("mass" if isinstance(found.p, Discrete) else "density")
    ax.legend()
    # The worst pair is often so near-equal that only its difference can be seen.
    below.axhline(0, color=GREY, linewidth=0.6)
    below.plot(x, cdfs[0] - cdfs[1], color=GREEN)
    below.set(xlabel="x", ylabel="gap in the CDFs, p - q")


def _draw_reach(ax: Axes, found: WorstCase) -> None:
    points = np.array([row for row in found._reached if all(map(drawable, row))]).reshape(-1, 2)
    # Pairs with equal moments lie at 0, or at a rounding error: they go on the left edge.
    edge = max(min(points[:, 0], default=1.0), 1e-16) / 3
    known = found.known if drawable(found.known) and found.known > edge else edge
    shown = points[:: len(points) // _MOST_POINTS + 1]
    ax.scatter(
        np.maximum(shown[:, 0], edge),
        shown[:, 1],
        s=5,
        color=GREY,
        alpha=0.3,
        lw=0,
        label="pairs tried",
    )
    x = np.geomspace(edge, 1.2 * max(known, *points[:, 0], 3 * edge), 300)
    curve = [y if drawable(y) else np.nan for y in map(found._curve, x)]
    ax.plot(x, curve, color=BLUE, label="bound")
    label = f"worst pair: ratio {found.ratio:.4g}" + ", refuted" * found.refuted
    if known != found.known:
        label += f" (at {found.by} = {found.known:.2g})"
    if drawable(found.left):
        ax.plot(known, found.left, "*", color=RED, markersize=13, label=label)
    else:
        ax.plot([], [], "*", color=RED, label=f"{label}, off the scale")
    log_scale(ax, "xy")
    title = found.formula
    if len(title) > _LONGEST_TITLE:
        title = f"{found.bounded} in terms of {found.by}"
    ax.set(title=title, xlabel=found.by, ylabel=found.bounded)
    ax.legend(loc="best")
