"""The worst pair that a search found, and the bound above the points that it reached."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from momentbounds.maxent.density import MaxEntDensity
from momentbounds.metrics.discrete import Discrete
from momentbounds.plots.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    Panels,
    drawable,
    log_scale,
    new_figure,
    one_or_array,
)
from momentbounds.tightness.result import WorstCase

_MOST_POINTS = 3000
_LONGEST_TITLE = 60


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
        ax.set_ylim(bottom=0)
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
