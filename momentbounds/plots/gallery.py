"""`figure`: the named figures, computed afresh from fixed seeds."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

import momentbounds as mb
from momentbounds.checks.checking import draw_pair
from momentbounds.checks.theorems import LABELS, population_findings
from momentbounds.core.errors import InputError
from momentbounds.core.output import check_destination, replacing
from momentbounds.core.validate import checked_options, one_of
from momentbounds.numeric.quadrature import gauss_rule
from momentbounds.plots.brackets import plot_narrowing
from momentbounds.plots.relations import Scene, plot_relations, scene_of, tikz
from momentbounds.plots.style import (
    BLUE,
    GREY,
    MARKERS,
    ORANGE,
    PALETTE,
    Panels,
    check_axes,
    figure_of,
    figure_path,
    legend_below,
    log_scale,
    make_readable,
    new_figure,
    one_or_array,
    power_ticks,
    save,
    series,
    style,
)
from momentbounds.symbolic.relations import METRICS, RELATIONS, Relation
from momentbounds.theory.chains import best_edges
from momentbounds.theory.learning_bound import VARIANTS

_CERTIFIED_ROWS = (3_000, 10_000, 30_000, 100_000, 300_000)
_PAIRS = 100
#: The topics that each of the thesis's own relation graphs adds to the classical one.
_TOPICS = {
    "classical": (),
    "moment": ("moment", "zolotarev"),
    "cmd": ("moment", "zolotarev", "cmd"),
}
#: The setting of the thesis's Section 4.4.1.
_M, _D, _DELTA = 5, 5, 0.2
_SOURCE_RISK = 0.05
_MOST_ROWS = 1e12
_FORMULAS = {
    "as_stated": "Theorem 3.2 as stated",
    "worked_example": "Theorem 3.2 with its example's constants",
    "sharper_repair": "Theorem 3.2 with the sharper repair",
    "s4": "S4",
}
#: Weight and shapes of each Beta density in the mixture whose fits are shown.
_TWO_PEAKS = ((Fraction(11, 20), 5, 14), (Fraction(7, 20), 14, 6), (Fraction(1, 10), 1, 1))


@checked_options
def figure(
    name: str,
    *,
    variant: str | None = None,
    metrics: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Panels:
    """Draw a named figure and return its axes, or a flat array of them if it has several panels.

    Jupyter shows the figure. Save it with `figure("relations").figure.savefig(path)`.

    Args:
        name: Which figure to draw.
            "relations" is the graph of inequalities between probability metrics. It is laid out
            for axes 6.5 inches wide.
            "rows-needed" sets rows against the slack for Theorem 3.2, S4 and runs of the
            certificate C1. It takes several seconds.
            "bound-vs-gap" sets bounds against measured gaps on random pairs, and takes as long.
            "maxent-fits" shows the fits of one density as m grows.
            "bracket-bands" shows the proved limits of a CDF narrowing as m grows.
            "over-penalisation" is the thesis's Figure 4.1, with the distances recomputed.
        variant: Only "relations" has variants. "ours", the default, has the best inequality of each
            arrow, for one column. "full" has every inequality, for d columns, and writes out the
            constants. The thesis's graphs are "classical" (Figure 2.1), "moment" (Figure 3.1) and
            "cmd" (Figure 4.2).
        metrics: For "relations", draw only these metrics, such as ["tv", "kl", "hellinger"].
        ax: Matplotlib axes to draw the main panel on. Without them the figure is new, and pyplot
            does not know of it.

    >>> figure("relations", variant="classical").has_data()
    True
    """
    chosen = _variant(name, variant, metrics)
    check_axes(ax)
    with style():
        axes = _FIGURES[name][chosen](ax) if metrics is None else _relations(chosen, ax, metrics)
    if ax is not None:
        make_readable(ax)
    return axes


def _variant(name: str, variant: str | None, metrics: Sequence[str] | None) -> str:
    if name not in _FIGURES:
        raise InputError(f"there is no figure {name!r}; choose from {', '.join(_FIGURES)}")
    variants = _FIGURES[name]
    chosen = next(iter(variants)) if variant is None else variant
    if chosen not in variants:
        raise InputError(f"{name} has no `variant=` {variant!r}; choose from {', '.join(variants)}")
    if metrics is not None and name != "relations":
        raise InputError(f"only relations takes `metrics=`; leave it out for {name}")
    return chosen


def write_figure(
    name: str, path: str | PathLike[str], variant: str | None, metrics: Sequence[str] | None
) -> None:
    """Write one figure in the format that the path's ending names."""
    chosen = _variant(name, variant, metrics)
    if Path(path).suffix.lower() != ".tex":
        figure_path(path)
        save(figure_of(figure(name, variant=variant, metrics=metrics)), path)
    elif name == "relations":
        check_destination(path)
        with style():
            picture = tikz(_relation_scene(chosen, metrics))
        with replacing(path) as file:
            file.write(picture.encode())
    else:
        raise InputError(f"only relations can be written as TikZ; draw {name} to a .pdf")


def write_figures(folder: str | PathLike[str]) -> list[Path]:
    """Write every variant of every figure as SVG, creating the folder, and return the paths."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the folder {folder}: {error.strerror}; name another"
        ) from None
    paths = []
    for name, variants in _FIGURES.items():
        for variant in variants:
            paths.append(
                Path(folder, f"{name}-{variant}.svg" if len(variants) > 1 else f"{name}.svg")
            )
            save(figure_of(figure(name, variant=variant)), paths[-1])
    return paths


def _relation_scene(variant: str, metrics: Sequence[str] | None) -> Scene:
    shown: Sequence[Relation] = RELATIONS
    if variant == "ours":
        shown = best_edges()
    elif variant != "full":
        shown = [e for e in shown if e.origin != "ours" and e.topic in (None, *_TOPICS[variant])]
    if metrics is None:
        chosen = {name for each in shown for name in (each.bounded, each.by)}
    elif isinstance(metrics, str) or not isinstance(metrics, Iterable):
        raise InputError("`metrics=` must be a list of names, such as ['tv', 'kl']")
    else:
        chosen = {one_of("metric", name, METRICS) for name in metrics}
    shown = [each for each in shown if {each.bounded, each.by} <= chosen]
    if not shown:
        raise InputError(f"no arrow of the {variant!r} graph joins two of these `metrics=`")
    return scene_of(shown, [name for name in METRICS if name in chosen], brief=variant == "ours")


def _relations(variant: str, ax: Axes | None, metrics: Sequence[str] | None = None) -> Axes:
    return plot_relations(_relation_scene(variant, metrics), ax)


def _rows_needed(ax: Axes | None) -> Axes:
    """Rows against the slack. A line is level where a condition on k asks for more rows."""
    ax = ax or new_figure(7.6, 5).add_subplot()
    least = mb.plan(m=_M, d=_D, delta=_DELTA, slack=0.999)
    for index, (key, label) in enumerate(_FORMULAS.items()):
        rows = np.ceil(np.geomspace(least[key].k or math.nan, _MOST_ROWS, 25))
        statement = VARIANTS[key]
        fixed = {name: x for name, x in least.setting.items() if name in statement.parameters}
        slacks = [statement.evaluate(**fixed, k=int(k)).slack or math.nan for k in rows]
        ax.plot([least.slack, *slacks], [rows[0], *rows], label=label, **series(index))
    label = f"C1, one run each: uniform rows, no shift,\none model with risk {_SOURCE_RISK}"
    slacks = list(map(_certified_slack, _CERTIFIED_ROWS))
    ax.plot(slacks, _CERTIFIED_ROWS, "ko", markersize=5, label=f"{label}, epsilon = 0")
    log_scale(ax, "xy")
    power_ticks(ax)
    ax.set_title(f"Rows needed at m = {_M}, d = {_D}, delta = {_DELTA}")
    ax.set(xlabel="slack: the part of the bound that shrinks with more rows", xlim=(0.002, 1))
    ax.set(ylabel="rows per sample", ylim=(1e3, _MOST_ROWS))
    ax.grid(color="0.92")
    legend_below(ax)
    return ax


def _certified_slack(k: int) -> float:
    """The bound of C1 at epsilon = 0, less the source risk, on k uniform rows."""
    source, target = np.random.default_rng(k).random((2, k, _D))
    losses = (np.arange(k) < _SOURCE_RISK * k).astype(float)
    run = mb.certify(
        source, target, losses, m=_M, delta=_DELTA, reference="uniform", support=(0, 1)
    )
    return run.upper_at(0) - run.source_risk


def _bound_vs_gap(ax: Axes | None) -> Axes:
    """Each statement's bound against its gap, where it applies to a pair of `sweep`."""
    ax = ax or new_figure(6.4, 5.6).add_subplot()
    drawn = (draw_pair(0, index, _M)[1] for index in range(_PAIRS))
    findings = [finding for pair in drawn for finding in population_findings(pair)]
    for index, name in enumerate(("theorem-3.1", "s6", "s11", "s12")):
        points = [
            (each.measured.value, each.bound)
            for each in findings
            if each.name == name and each.measured and each.verdict != "does not apply"
        ]
        (title, quantity), (x, y) = LABELS[name], np.array(points, dtype=float).reshape(-1, 2).T
        label = f"{title} ({quantity}): applies to {len(points)}"
        ax.plot(x, y, MARKERS[index], color=PALETTE[index], mfc="none", ms=5, label=label)
    log_scale(ax, "xy")
    power_ticks(ax)
    ends = ax.get_xlim()
    ax.plot(ends, ends, color=GREY, linewidth=1, label="bound = gap; below it, a violation")
    ax.set_title(f"{_PAIRS} random pairs of densities at m = {_M}")
    ax.set(xlabel="measured gap", ylabel="bound", xlim=ends)
    ax.grid(color="0.92")
    ax.legend(loc="lower right")
    return ax


def _beta_moment(a: int, b: int, order: int) -> Fraction:
    return math.prod((Fraction(a + i, a + b + i) for i in range(order)), start=Fraction(1))


def _maxent_fits(ax: Axes | None) -> Panels:
    """A mixture of Beta densities with its fits and, in a new figure, its entropy gaps."""
    x, weights = gauss_rule(200)
    density = np.sum([float(w) * stats.beta.pdf(x, a, b) for w, a, b in _TWO_PEAKS], axis=0)
    moments = [sum(w * _beta_moment(a, b, j) for w, a, b in _TWO_PEAKS) for j in range(1, 11)]
    fits: dict[int, Any] = {m: mb.fit_maxent(moments[:m]) for m in range(1, len(moments) + 1)}
    axes = [ax] if ax else list(new_figure(8.4, 3.4).subplots(1, 2, width_ratios=(5, 3)))
    axes[0].fill_between(x, density, color="0.87", linewidth=0, label="true density")
    for index, m in enumerate((2, 4, 8)):
        axes[0].plot(x, fits[m].pdf(x), label=f"m = {m}", **series(index))
    axes[0].set(title="Maximum-entropy fits to m moments", xlabel="x", ylabel="density")
    axes[0].set(xlim=(0, 1), ylim=(0, None))
    axes[0].legend(loc="upper right", ncols=2)
    if ax is None:
        gaps = [weights @ (density * (np.log(density) - fit.logpdf(x))) for fit in fits.values()]
        axes[1].plot([*fits], gaps, "o-", color=BLUE)
        log_scale(axes[1], "y")
        axes[1].set(title="What the moments leave out", xlabel="m", xticks=[*fits])
        axes[1].set_ylabel("entropy gap in nats")
    return one_or_array(axes)


def _bracket_bands(ax: Axes | None) -> Axes:
    moments = [_beta_moment(2, 5, j) for j in range(1, 25)]
    classes = [mb.MomentClass(moments[:m], support=(0, 1)) for m in (2, 5, 10, 24)]
    return plot_narrowing(classes, stats.beta(2, 5), "Beta(2, 5)", ax)


def _over_penalisation(ax: Axes | None) -> Panels:
    """The source and the targets of the thesis's Section 4.6.1 and, in a new figure, a table."""
    source = stats.beta(0.4, 0.4, loc=0.1, scale=0.8)
    targets = {"normal": stats.norm(0.5, 0.27), "shifted Beta": stats.beta(0.4, 0.4, 0.12, 0.8)}
    axes = [ax] if ax else list(new_figure(8.4, 3.2).subplots(1, 2, width_ratios=(5, 4)))
    looks: list[dict[str, Any]] = [{"color": "k", "ls": "--", "lw": 1.2, "zorder": 3}]
    looks += {"color": ORANGE, "ls": "-."}, {"color": BLUE}
    for (label, law), look in zip([("source Beta", source), *targets.items()], looks, strict=True):
        low, high = np.clip(law.support(), 0, 1)
        x = low + (high - low) * ((np.arange(400) + 0.5) / 400)  # The ends are poles.
        axes[0].plot(x, law.pdf(x), label=label, **look)
    axes[0].set(xlim=(0, 1), ylim=(0, 3), xlabel="x", ylabel="density")
    axes[0].set_title("A source and two targets")
    axes[0].legend(loc="upper center")
    if ax is None:
        _tabulate_distances(axes[1], source, targets)
    return one_or_array(axes)


def _tabulate_distances(ax: Axes, source: Any, targets: dict[str, Any]) -> None:
    metrics: dict[str, dict[str, Any]] = {}
    for n in 1, 2, 4:
        metrics[f"polynomial, degree {n}"] = {"metric": "polynomial", "degree": n}
    for n in 2, 4:
        metrics[f"MMD, kernel of degree {n}"] = {
            "metric": "mmd",
            "kernel": "polynomial",
            "degree": n,
        }
    metrics["CMD, order 4"] = {"metric": "cmd", "m": 4, "support": (0, 1)}  # Each weight is 1.
    ax.set(xlim=(0, 1), ylim=(len(metrics) + 0.5, -0.5))
    ax.set_axis_off()
    ax.set_title("Distance to the source (nearer in bold)")
    ax.axhline(0.5, color=GREY, linewidth=0.6)
    columns = 0.72, 1.0
    for x, label in zip(columns, targets, strict=True):
        ax.text(x, 0, label, ha="right", va="center")
    for row, (name, options) in enumerate(metrics.items(), start=1):
        ax.text(0, row, name, va="center")
        pair = [float(mb.distance(source, target, **options)) for target in targets.values()]
        for x, value in zip(columns, pair, strict=True):
            weight = "bold" if value < max(pair) else "normal"
            ax.text(x, row, f"{value:.6f}", ha="right", va="center", weight=weight)


#: Each figure's variants. The first is the default.
_FIGURES: dict[str, dict[str, Callable[[Axes | None], Panels]]] = {
    "relations": {name: partial(_relations, name) for name in ("ours", *_TOPICS, "full")},
    "rows-needed": {"default": _rows_needed},
    "bound-vs-gap": {"default": _bound_vs_gap},
    "maxent-fits": {"default": _maxent_fits},
    "bracket-bands": {"default": _bracket_bands},
    "over-penalisation": {"default": _over_penalisation},
}
