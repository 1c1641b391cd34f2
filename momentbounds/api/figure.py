"""The named figures."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from momentbounds.api.distance.entry import distance
from momentbounds.core.errors import InputError
from momentbounds.plots.layout import Panels
from momentbounds.plots.over_penalisation import Curve, plot_over_penalisation
from momentbounds.plots.relations import plot_relations
from momentbounds.plots.style import style
from momentbounds.symbolic.relations import RELATIONS


def _relations(ax: Axes | None, *, topics: tuple[str, ...], ours: bool = False) -> Panels:
    shown = [
        each
        for each in RELATIONS
        if (ours if each.origin == "ours" else each.topic in (None, *topics))
    ]
    return plot_relations(shown, ax)


def _over_penalisation(ax: Axes | None) -> Panels:
    """The example of the thesis's Section 4.6.1."""
    source = stats.beta(0.4, 0.4, loc=0.1, scale=0.8)
    normal, shifted = stats.norm(0.5, 0.27), stats.beta(0.4, 0.4, loc=0.12, scale=0.8)
    to_source = {
        f"polynomial, degree {degree}": partial(distance, metric="polynomial", degree=degree)
        for degree in (1, 2, 4)
    }
    for degree in (2, 4):
        to_source[f"MMD, kernel of degree {degree}"] = partial(
            distance, metric="mmd", kernel="polynomial", degree=degree
        )
    # A support of length 1 gives each order the weight 1.
    to_source["CMD, order 4"] = partial(distance, metric="cmd", m=4, support=(0, 1))
    distances = {
        name: (float(measure(source, normal)), float(measure(source, shifted)))
        for name, measure in to_source.items()
    }
    # Midpoints, since the Beta densities are infinite at their ends.
    inside = (np.arange(400) + 0.5) / 400

    def curve(label: str, law: Any) -> Curve:
        low, high = np.clip(law.support(), 0, 1)
        x = low + (high - low) * inside
        return Curve(label, x, law.pdf(x))

    targets = curve("normal", normal), curve("shifted Beta", shifted)
    return plot_over_penalisation(curve("source Beta", source), targets, distances, ax)


#: Each figure's variants. The first is the default.
_FIGURES: dict[str, dict[str, Callable[[Axes | None], Panels]]] = {
    "relations": {
        "ours": partial(_relations, topics=("moment", "zolotarev", "cmd"), ours=True),
        "classical": partial(_relations, topics=()),
        "moment": partial(_relations, topics=("moment", "zolotarev")),
        "cmd": partial(_relations, topics=("moment", "zolotarev", "cmd")),
    },
    "over-penalisation": {"thesis": _over_penalisation},
}


def figure(name: str, *, variant: str | None = None, ax: Axes | None = None) -> Panels:
    """Draw a named figure and return its axes, or a flat array of them if it has several panels.

    "relations" is the graph of inequalities between probability metrics. Its variants each add to
    the one before: "classical" (the thesis's Figure 2.1), "moment" (Figure 3.1), "cmd" (Figure
    4.2) and "ours", the default. It is laid out for axes about 11 inches wide.
    "over-penalisation" is the thesis's Figure 4.1, with the distances recomputed.

    Given `ax`, the main panel is drawn there. Otherwise the figure is new and unknown to pyplot:
    save it with `figure("relations").figure.savefig(path)`.
    """
    if name not in _FIGURES:
        raise InputError(f"there is no figure {name!r}; choose from {', '.join(_FIGURES)}")
    variants = _FIGURES[name]
    chosen = next(iter(variants)) if variant is None else variant
    if chosen not in variants:
        raise InputError(f"{name} has no `variant=` {variant!r}; choose from {', '.join(variants)}")
    if not isinstance(ax, Axes | None):
        raise InputError(f"`ax=` must be one Matplotlib Axes, not a {type(ax).__name__}")
    with style():
        return variants[chosen](ax)
