"""Results that are a few named figures: plans and distances."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from momentbounds.core.bound import inputs_text
from momentbounds.core.render import printable
from momentbounds.core.rounding import figure
from momentbounds.guarantees.plan import Plan
from momentbounds.guarantees.variants import LABELS
from momentbounds.plots.layout import new_figure, note
from momentbounds.plots.style import BLUE, GREY, drawable, log_scale, log_span

_MOST_ROWS = 25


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
