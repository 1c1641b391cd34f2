"""Fitted densities."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from momentbounds.core.errors import InputError
from momentbounds.core.render import printable
from momentbounds.numeric.maxent.batch import MaxEntBatch
from momentbounds.numeric.maxent.density import MaxEntDensity
from momentbounds.numeric.maxent.product import ProductDensity
from momentbounds.plots.layout import (
    MOST_PANELS,
    Panels,
    grid_shape,
    new_figure,
    one_or_array,
    panels,
)
from momentbounds.plots.style import PALETTE, series


def plot_density(
    density: MaxEntDensity | ProductDensity, ax: Axes | None, names: Sequence[str] = ()
) -> Panels:
    """One panel per column, or all columns on `ax`."""
    marginals = density.marginals if isinstance(density, ProductDensity) else (density,)
    count = len(marginals)
    if ax is None:
        rows, columns = grid_shape(count)
        figure = new_figure(2 + 2.8 * columns, 3 * rows)
        shown = f", first {MOST_PANELS} of {count} columns" if count > MOST_PANELS else ""
        figure.suptitle(f"Maximum-entropy density, m = {marginals[0].m}{shown}")
    axes = panels(figure, count) if ax is None else [ax] * count
    lines = []
    for index, (panel, marginal) in enumerate(zip(axes, marginals, strict=False)):
        x = np.union1d(np.linspace(*marginal.support, 301), marginal.ppf(np.linspace(0, 1, 301)))
        name = printable(names[index]) if names else f"column {index}" if count > 1 else "x"
        lines += panel.plot(x, marginal.pdf(x), label=name, **series(index if ax else 0))
        panel.set(xlabel=name if ax is None or count == 1 else "x", ylabel="density")
    for panel in axes:
        panel.set_ylim(bottom=0)
    if ax is not None and count > 1:
        # An automatic legend would leave out names that start with an underscore.
        ax.legend(lines, [str(line.get_label()) for line in lines])
    return ax or one_or_array(axes)


def plot_batch(batch: MaxEntBatch, ax: Axes | None) -> Axes:
    """The first few rows that have a fit."""
    rows = np.flatnonzero(batch.ok)[: len(PALETTE)].tolist()
    if not rows:
        raise InputError("no row of this batch has a fit to draw; print it instead")
    ax = ax or new_figure(6, 3.6).add_subplot()
    plot_density(ProductDensity(tuple(batch[row] for row in rows)), ax, [f"row {r}" for r in rows])
    ax.set_title(f"Maximum-entropy fits, {len(rows)} of {len(batch):,} rows")
    return ax
