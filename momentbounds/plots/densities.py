"""Fitted densities."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from momentbounds.numeric.maxent.density import MaxEntDensity
from momentbounds.numeric.maxent.product import ProductDensity
from momentbounds.plots.layout import MOST_PANELS, figure_of, grid_shape, new_figure, panels


def plot_density(density: MaxEntDensity | ProductDensity, ax: Axes | None) -> Figure:
    """One panel per column, or all columns on `ax`."""
    marginals = density.marginals if isinstance(density, ProductDensity) else (density,)
    count = len(marginals)
    if ax is None:
        rows, columns = grid_shape(count)
        figure = new_figure(2 + 2.8 * columns, 3 * rows)
        shown = f", first {MOST_PANELS} of {count} columns" if count > MOST_PANELS else ""
        figure.suptitle(f"Maximum-entropy density, m = {marginals[0].m}{shown}")
    axes = panels(figure, count) if ax is None else [ax] * count
    for index, (panel, marginal) in enumerate(zip(axes, marginals, strict=False)):
        x = np.union1d(np.linspace(*marginal.support, 301), marginal.ppf(np.linspace(0, 1, 301)))
        name = f"column {index}" if count > 1 else "x"
        panel.plot(x, marginal.pdf(x), label=name)
        panel.set(xlabel=name if ax is None else "x", ylabel="density")
    for panel in axes:
        panel.set_ylim(bottom=0)
    if ax is not None and count > 1:
        ax.legend()
    return figure_of(axes[0])
