"""Results that are curves, contours or a few named sizes."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import sympy
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

import momentbounds as mb
from momentbounds.core.arrays import Floats
from momentbounds.core.bound import Bound, Term, inputs_text
from momentbounds.core.errors import InputError
from momentbounds.core.result import printable
from momentbounds.core.rounding import count_or_figure, figure
from momentbounds.maxent.density import MaxEntDensity, ProductDensity
from momentbounds.maxent.fit import MaxEntBatch
from momentbounds.maxent.joint_fit import JointDensity, Marginal, pair_density
from momentbounds.moments.sketch import MomentSketch
from momentbounds.plots.style import (
    BLUE,
    GREY,
    MARKERS,
    MOST_PANELS,
    ORANGE,
    PALETTE,
    Panels,
    drawable,
    grid_shape,
    legend_below,
    log_scale,
    log_span,
    new_figure,
    note,
    one_or_array,
    panels,
    series,
)
from momentbounds.symbolic.evaluation import BoundArray
from momentbounds.symbolic.parameters import x as known_distance
from momentbounds.theory.chains import Chain
from momentbounds.theory.learning_bound import LABELS, Evaluation
from momentbounds.theory.planning import OrderPlan, Plan

_MOST_ROWS = 25
_SHOWN = (1e-4, 1 - 1e-4)  # the quantiles at which an unbounded density's panel ends
_WIDE_RANGE = 50  # the ratio of its ends from which an axis is logarithmic
#: The share of the mass inside each contour, and how dark it is filled.
_SHADES = {0.99: 0.12, 0.9: 0.3, 0.75: 0.5, 0.5: 0.72, 0.25: 0.95}
_POINTS = 200
_LEAST_ORDERS_SHOWN = 12


def plot_evaluation(evaluation: Evaluation, ax: Axes | None) -> Axes:
    bounds = {LABELS[key]: bound for key, bound in evaluation.variants.items()}
    return _plot_terms(bounds, f"Theorem 3.2 at {inputs_text(evaluation.setting)}", ax)


def plot_bound(bound: Bound, ax: Axes | None) -> Axes:
    title = f"{bound.title} at {inputs_text(bound.inputs)}" if bound.inputs else bound.title
    return _plot_terms({bound.name: bound}, title, ax)


def _objection(bound: Bound) -> str | None:
    if bound.false_as_printed:
        return "false as printed"
    if not bound.applies:
        return "does not apply"
    return "unproved here" if any(each.unmet for each in bound.caveats) else None


def _standing(bound: Bound) -> str:
    pending = any(each.verdict == "open" for each in bound.conditions)
    words = "conditions still open" if pending else "applies"
    return _objection(bound) or ("vacuous" if bound.vacuous else words)


def _plot_terms(bounds: Mapping[str, Bound], title: str, ax: Axes | None) -> Axes:
    """One band per term, in which each bound that has the term has a lane."""
    names = [*dict.fromkeys(term.name for bound in bounds.values() for term in bound.terms)]
    ax = ax or new_figure(8, 1.7 + len(names) * (0.25 + 0.1 * len(bounds))).add_subplot()
    sizes = [t.value for b in bounds.values() for t in b.terms if t.value and drawable(t.value)]
    left, right = log_span(sizes or [1])
    log_scale(ax)
    ax.set(xlim=(left, right), ylim=(len(names) - 0.5, -0.5))
    ax.set_yticks(range(len(names)), names)
    ax.set_title(textwrap.fill(title, 85))
    ax.set_xlabel("size of the term (the largest known one in bold)")
    ax.tick_params(axis="y", length=0)
    if not sizes:
        ax.xaxis.set_visible(False)
    for row in range(0, len(names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)

    handles = []
    for index, (label, bound) in enumerate(bounds.items()):
        colour, lane = PALETTE[index], 0.9 * (index + 0.5) / len(bounds) - 0.45
        face = "white" if _objection(bound) else colour
        look: dict[str, Any] = {"marker": MARKERS[index], "color": colour, "mfc": face, "ls": ""}
        handles.append(Line2D([], [], label=f"{label}: {_standing(bound)}", **look))
        largest = max(term.value or 0 for term in bound.terms)
        for term in bound.terms:
            row = names.index(term.name)
            alike = [t for each in bounds.values() for t in each.terms if t.name == term.name]
            if term.value and drawable(term.value):
                ax.hlines(row + lane, left, term.value, colour, ":" if face == "white" else "-")
                ax.plot(term.value, row + lane, label=f"_{label}: {term.name}", **look)
                weight = "bold" if term.value == largest else "normal"
                note(ax, term.value, row + lane, _written(term), weight=weight)
            elif len(set(map(_written, alike))) > 1 or len(alike) == 1 < len(bounds):
                note(ax, left, row + lane, f"{_written(term)} ({label})", color=GREY)
            elif term is alike[0]:
                note(ax, left, row, _written(term), color=GREY)
    legend_below(ax, handles)
    return ax


def _written(term: Term) -> str:
    if term.value is not None:
        return figure(term.value, digits=3)
    scaled = term.coefficient is not None and term.coefficient != 1
    factor = f"{figure(term.coefficient or 0, digits=3)} " * scaled
    return f"not given: {factor}{textwrap.shorten(str(term.symbol), 70)}"


class Size(NamedTuple):
    name: str
    value: float | None
    text: str


def _plot_sizes(sizes: Sequence[Size], ax: Axes | None, *, title: str, label: str) -> Axes:
    """A row each on a logarithmic axis. A value that has no place there is only written."""
    shown = sizes[:_MOST_ROWS]
    if len(shown) < len(sizes):
        title += f", the first {len(shown)} of {len(sizes)}"
    ax = ax or new_figure(7.5, 1.3 + 0.28 * len(shown)).add_subplot()
    values = {row: x for row, (_, x, _) in enumerate(shown) if x and drawable(x)}
    left, right = log_span([*values.values()] or [1])
    log_scale(ax)
    ax.hlines([*values], left, [*values.values()], BLUE)
    ax.plot([*values.values()], [*values], "o", color=BLUE)
    for row, size in enumerate(shown):
        note(ax, values.get(row, left), row, size.text, color="black" if row in values else GREY)
    ax.set_yticks(range(len(shown)), [printable(s.name)[:30] for s in shown], parse_math=False)
    ax.set(xlim=(left, right), ylim=(len(shown) - 0.5, -0.5), xlabel=label)
    ax.set_title(textwrap.fill(printable(title), 78))
    ax.xaxis.set_visible(bool(values))
    return ax


def plot_distance(distance: mb.Distance, ax: Axes | None) -> Axes:
    values = distance.per_column or {"all columns": distance.value}
    largest_first = sorted(values.items(), key=lambda item: -item[1])
    sizes = [Size(name, value, f"{value:.3g}") for name, value in largest_first]
    return _plot_sizes(sizes, ax, title=f"{distance.metric} ({distance.kind})", label="distance")


def plot_distances(found: mb.Distances, ax: Axes | None) -> Axes:
    sizes = [
        Size(name, each.value, f"{each.value:.3g}" + " (estimated)" * (each.kind == "estimated"))
        for name, each in found.distances.items()
    ]
    sizes += [Size(name, None, "not computed") for name in found.skipped]
    title = f"From {found.source} to {found.target}"
    return _plot_sizes(sizes, ax, title=title, label="distance, each in its own units")


def plot_plan(plan: Plan, ax: Axes | None) -> Axes:
    """The least rows of each variant, against m if that was chosen."""
    title = f"A slack of {figure(plan.slack, digits=15)} at {inputs_text(plan.setting)}"
    found = {key: size for key, size in plan.variants.items() if size.k and drawable(size.k)}
    if not (found and plan._curves):
        sizes = [
            Size(LABELS[key], x.k, "no k will do" if x.k is None else figure(x.k, "up", 3))
            for key, x in plan.variants.items()
        ]
        return _plot_sizes(sizes, ax, title=title, label="least rows per sample")
    ax = ax or new_figure(7, 5).add_subplot()
    last = max(_LEAST_ORDERS_SHOWN, *(2 * (size.m or 0) for size in found.values()))
    for key, size in found.items():
        index, curve = [*LABELS].index(key), plan._curves[key]
        orders = [order for order in curve if order <= last and drawable(curve[order])]
        ax.plot(orders, [curve[order] for order in orders], **series(index))
        label = f"{LABELS[key]}: best at m = {size.m}, k = {count_or_figure(size.k or 0, 'up')}"
        if objection := size.bound and _objection(size.bound):
            label += f" ({objection})"
        ax.plot(size.m or 0, float(size.k or 0), MARKERS[index], color=PALETTE[index], label=label)
    return _against_order(ax, title, "least rows per sample, k")


def plot_order_plan(plan: OrderPlan, ax: Axes | None) -> Axes:
    ax = ax or new_figure(7, 4.4).add_subplot()
    last = max(_LEAST_ORDERS_SHOWN, 2 * (plan.m or max(plan._curve)))
    curve = {order: x for order, x in plan._curve.items() if order <= last and drawable(x)}
    assumed = " if tau = 0" * (plan.setting["d"] > 1 and "tau" not in plan.setting)
    ax.plot([*curve], [*curve.values()], ".-", color=BLUE, label=f"bound{assumed}")
    ax.axhline(plan.l1, color=GREY, linestyle="--", label=f"goal: {figure(plan.l1, digits=15)}")
    if plan.m is not None:
        ax.axvline(plan.m, color=ORANGE, label=f"least m: {plan.m}")
    return _against_order(ax, f"Equal moments at {inputs_text(plan.setting)}", "L1 distance")


def _against_order(ax: Axes, title: str, label: str) -> Axes:
    log_scale(ax, "y")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(title=textwrap.fill(title, 85), xlabel="number of moments, m", ylabel=label)
    ax.grid(color="0.92")
    legend_below(ax, columns=1)
    return ax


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
        return _plot_sizes(sizes, ax, title=title, label="at most")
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


def plot_table_fit(fit: mb.TableFit, ax: Axes | None) -> Panels:
    names = [name + " (mapped)" * fit.mapped_units for name in fit.sample.columns]
    if isinstance(fit.density, JointDensity):
        return plot_joint(fit.density, ax, names)
    return plot_density(fit.density, ax, names)


def plot_batch(batch: MaxEntBatch, ax: Axes | None) -> Axes:
    """The first few rows that have a fit."""
    rows = np.flatnonzero(batch.ok)[: len(PALETTE)].tolist()
    if not rows:
        raise InputError("no row of this batch has a fit to draw; print it instead")
    ax = ax or new_figure(6, 3.6).add_subplot()
    plot_density(ProductDensity(tuple(batch[row] for row in rows)), ax, [f"row {r}" for r in rows])
    ax.set_title(f"Maximum-entropy fits, {len(rows)} of {len(batch):,} rows")
    return ax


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
