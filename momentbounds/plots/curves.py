"""Results that are curves: swept statements, chains of inequalities and fitted densities."""

import textwrap
from collections.abc import Sequence

import numpy as np
import sympy
from matplotlib.axes import Axes

from momentbounds.chains.result import Chain
from momentbounds.core.errors import InputError
from momentbounds.core.render import printable
from momentbounds.core.rounding import figure
from momentbounds.maxent.batch import MaxEntBatch
from momentbounds.maxent.density import MaxEntDensity
from momentbounds.maxent.product import ProductDensity
from momentbounds.moments.sketch import MomentSketch
from momentbounds.plots.sizes import Size, plot_sizes
from momentbounds.plots.style import (
    BLUE,
    GREY,
    MARKERS,
    MOST_PANELS,
    PALETTE,
    Panels,
    grid_shape,
    legend_below,
    log_scale,
    new_figure,
    one_or_array,
    panels,
    series,
)
from momentbounds.symbolic.bound_array import BoundArray
from momentbounds.symbolic.parameters import x as known_distance

_SHOWN = (1e-4, 1 - 1e-4)  # the quantiles at which an unbounded density's panel ends
_WIDE_RANGE = 50  # the ratio of its ends from which an axis is logarithmic


def plot_bound_array(bounds: BoundArray, ax: Axes | None) -> Axes:
    """The value and the known terms against the one input that was swept."""
    if len(bounds.inputs) != 1 or not bounds.value.size:
        raise InputError("a plot needs a sweep over exactly one input; print this one instead")
    ((name, inputs),) = bounds.inputs.items()
    order = np.argsort(inputs, axis=None)
    x, applies = inputs.flat[order], bounds.applies.flat[order]
    ax = ax or new_figure(7, 4.4).add_subplot()
    if not np.isnan(bounds.value).all():
        ax.plot(x, bounds.value.flat[order], "k.-", linewidth=2, label="value to quote")
    for index, (term, values) in enumerate(bounds.terms.items()):
        missing = " (not given)" * bool(np.isnan(values).all())
        ax.plot(x, values.flat[order], label=term + missing, **series(index))
    if not applies.all():
        strip, label = ax.get_xaxis_transform(), "does not apply"
        ax.plot(x[~applies], 0.02 + 0 * x[~applies], "x", color=GREY, transform=strip, label=label)
    heights = np.array([bounds.value, *bounds.terms.values()])
    for axis, values in ("x", x), ("y", heights[np.isfinite(heights) & (heights != 0)]):
        if values.size and 0 < _WIDE_RANGE * values.min() < values.max():
            log_scale(ax, axis)
    ax.set(title=f"{bounds.name}, term by term", xlabel=name, ylabel="size")
    legend_below(ax, columns=3)
    return ax


def plot_chain(chain: Chain, ax: Axes | None) -> Axes:
    """The bound after each step if the chain has a value, and otherwise its formula."""
    if chain.value is not None:
        limits = [(chain.by, chain.given), *((step.bounded, step.value) for step in chain.steps)]
        sizes = [Size(name, x, "" if x is None else figure(x, "up", 3)) for name, x in limits]
        title = f"From {chain.by} to {chain.bounded}, step by step" + " (vacuous)" * chain.vacuous
        return plot_sizes(sizes, ax, title=title, label="at most")
    formula = chain.expression
    if not chain.applies or formula is None or formula.free_symbols != {known_distance}:
        raise InputError("this chain has no numbers to draw; give it a `value=`, or print it")
    x = np.geomspace(1e-6, 1, 61)
    ax = ax or new_figure(6, 4).add_subplot()
    ax.plot(x, [float(formula.xreplace({known_distance: sympy.Float(at)})) for at in x], color=BLUE)
    log_scale(ax, "xy")
    needs = f", only where these hold: {'; '.join(chain.conditions)}" * bool(chain.conditions)
    ax.set(title=textwrap.fill(f"{chain.formula}{needs}", 65), xlabel=chain.by)
    ax.set_ylabel(f"formula for {chain.bounded}")
    return ax


def plot_sketch(sketch: MomentSketch, ax: Axes | None) -> Axes:
    """The Legendre moments of the columns that are furthest from uniform on the map."""
    moments = sketch.legendre
    shown = np.argsort(-np.linalg.norm(moments, axis=1), kind="stable")[: len(PALETTE)]
    ax = ax or new_figure(7, 4).add_subplot()
    ax.axhline(0, color=GREY, linewidth=0.6)
    orders, lines = np.arange(1, moments.shape[1] + 1), []
    for index, column in enumerate(shown):
        lines += ax.plot(orders, moments[column], marker=MARKERS[index], **series(index))
    ax.legend(lines, [printable(sketch.columns[column])[:30] for column in shown], ncols=2)
    some = f", the {len(shown)} least uniform of {len(moments)} columns"
    ax.set_title(f"A sketch of {sketch.rows:,} rows" + some * (len(shown) < len(moments)))
    ax.set(xlabel="order", ylabel="Legendre moment (0 if uniform on the map)", xticks=orders)
    return ax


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
        low, high = marginal.ppf(_SHOWN) if np.isinf(marginal.support).any() else marginal.support
        quantiles = np.clip(marginal.ppf(np.linspace(0, 1, 301)), low, high)
        x = np.union1d(np.linspace(low, high, 301), quantiles)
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
