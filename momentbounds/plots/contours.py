"""A joint density as contours, one panel per pair of columns."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from momentbounds.core.render import printable
from momentbounds.maxent.joint.density import JointDensity, pair_density
from momentbounds.maxent.joint.marginal import Marginal
from momentbounds.numeric.floats import Floats
from momentbounds.plots.style import BLUE, Panels, legend_below, new_figure, one_or_array, panels

#: The share of the mass inside each contour, and how dark it is filled.
_SHADES = {0.99: 0.12, 0.9: 0.3, 0.75: 0.5, 0.5: 0.72, 0.25: 0.95}
_POINTS = 200


def plot_joint(joint: JointDensity, ax: Axes | None, names: Sequence[str] = ()) -> Panels:
    """Every pair of columns, or on `ax` the first."""
    d = len(joint.support)
    labels = list(map(printable, names)) or [f"column {k}" for k in range(d)]
    pairs = list(combinations(range(d), 2))
    explained = f"cross moments explain {round(joint.explained, 8):.3g} nats"
    title = f"Maximum-entropy density, total degree {joint.m}: {explained}"
    if ax is None:
        figure = new_figure(3.5 + 2.4 * len(pairs), 5 if d == 2 else 4)
        figure.suptitle(title, fontsize=10)
    axes = panels(figure, len(pairs)) if ax is None else [ax]
    grids = list(map(_grid, joint.marginals))
    colours = [to_rgba(BLUE, shade) for shade in _SHADES.values()]
    for panel, (i, j) in zip(axes, pairs, strict=False):
        density = pair_density(joint, {i: grids[i], j: grids[j]})
        levels = _levels(density, np.outer(np.gradient(grids[i]), np.gradient(grids[j])))
        panel.contourf(grids[i], grids[j], density.T, levels, colors=colours)
        panel.set(xlabel=labels[i], ylabel=labels[j])
        panel.locator_params(nbins=5)
    handles = [Patch(color=c, label=f"{s:.0%}") for c, s in zip(colours, _SHADES, strict=True)]
    heading = "smallest region with this share of the mass"
    if ax is None:
        figure.legend(handles=handles[::-1], title=heading, loc="outside lower center", ncols=5)
    else:
        legend_below(ax, handles[::-1], columns=5)
        ax.set_title(f"Shares of the mass; {explained}")
    return ax or one_or_array(axes)


def _grid(marginal: Marginal) -> Floats:
    """Where the mass is, with more points where there is more of it."""
    low, high = marginal.ppf([1e-4, 1 - 1e-4])
    room = (high - low) / 5
    ends = max(low - room, marginal.support[0]), min(high + room, marginal.support[1])
    quantiles = marginal.ppf((np.arange(_POINTS) + 0.5) / _POINTS)
    return np.union1d(np.linspace(*ends, _POINTS), quantiles)


def _levels(density: Floats, areas: Floats) -> Floats:
    order = np.argsort(-density, axis=None)
    held = np.cumsum((density * areas).flat[order])
    levels = density.flat[order[np.searchsorted(held, held[-1] * np.array(list(_SHADES)))]]
    # Levels must rise even where the density is flat, and a flat one gets the darkest shade.
    return np.append(levels * (1 - 1e-9 * np.arange(len(levels), 0, -1)), 2 * density.max())
