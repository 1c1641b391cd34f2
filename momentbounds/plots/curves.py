"""Results that are curves: a swept statement, a chain of inequalities and a sketch's moments."""

import textwrap

import numpy as np
import sympy
from matplotlib.axes import Axes

from momentbounds.core.errors import InputError
from momentbounds.core.render import printable
from momentbounds.core.rounding import figure
from momentbounds.guarantees.chain.result import Chain
from momentbounds.numeric.sketch import MomentSketch
from momentbounds.plots.layout import legend_below, new_figure
from momentbounds.plots.sizes import Size, plot_sizes
from momentbounds.plots.style import BLUE, GREY, MARKERS, PALETTE, log_scale, series
from momentbounds.symbolic.bound_array import BoundArray
from momentbounds.symbolic.parameters import x as known_distance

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
