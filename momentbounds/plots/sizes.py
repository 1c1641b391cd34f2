"""Results that are a few named sizes: a bound's terms, plans and distances."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from momentbounds.core.bound import Bound, Term, inputs_text
from momentbounds.core.render import printable
from momentbounds.core.rounding import figure
from momentbounds.learning_bound.evaluation import Evaluation
from momentbounds.learning_bound.plan import Plan
from momentbounds.learning_bound.variants import LABELS
from momentbounds.plots.style import (
    BLUE,
    GREY,
    MARKERS,
    PALETTE,
    drawable,
    legend_below,
    log_scale,
    log_span,
    new_figure,
    note,
)

_MOST_ROWS = 25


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
    """One band per term, in which each bound has a lane. All the bounds have the same terms."""
    names = [term.name for term in next(iter(bounds.values())).terms]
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
        for row, term in enumerate(bound.terms):
            if term.value and drawable(term.value):
                ax.hlines(row + lane, left, term.value, colour, ":" if face == "white" else "-")
                ax.plot(term.value, row + lane, label=f"_{label}: {term.name}", **look)
                weight = "bold" if term.value == largest else "normal"
                note(ax, term.value, row + lane, _written(term), weight=weight)
            elif len({_written(each.terms[row]) for each in bounds.values()}) > 1:
                note(ax, left, row + lane, f"{_written(term)} ({label})", color=GREY)
            elif index == 0:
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


def plot_sizes(sizes: Sequence[Size], ax: Axes | None, *, title: str, label: str) -> Axes:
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


def plot_plan(plan: Plan, ax: Axes | None) -> Axes:
    sizes = [
        Size(LABELS[key], size.k, "no k will do" if size.k is None else figure(size.k, "up", 3))
        for key, size in plan.variants.items()
    ]
    title = f"A slack of {figure(plan.slack, digits=15)} at {inputs_text(plan.setting)}"
    return plot_sizes(sizes, ax, title=title, label="least rows per sample")
